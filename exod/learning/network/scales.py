"""Scales of states and rewards, found from the memory.

Ranges only grow: a good policy keeps the plant in a small region, but must still recognise the
rest. A second, narrow scale follows that region, since precision there decides the final reward.
"""

from typing import NamedTuple

import numpy as np

from exod.learning.memory import REWARD, Memory
from exod.learning.network.mlp import AVERAGE, TARGET, WEIGHTS, Network, layers
from exod.numeric.arrays import Floats, Singles
from exod.numeric.compile import lean_kernel
from exod.numeric.transitions import TERMINATED

SURVEYED = 4096  # samples
SPAN = 3.0  # of a column's range, once scaled
CLIP = 6.0
MAX_DOMINANCE = 2.0  # of one input's weights over the median input's
MAX_REWARD = 20.0  # once scaled

# Rows of `Scales.state`.
LOW, HIGH, CENTRE, GAIN = range(4)
# Rows of `Scales.obs`: the narrow scale, the size of a step, and the share of it that is noise.
FOCUS, FOCUS_WIDTH, STEP, NOISE = range(4)
# Entries of `Scales.reward`.
BEST, WORST, UNIT, SPREAD, EPISODES_END = range(5)


class Scales(NamedTuple):
    state: Floats  # (4, state_dim)
    obs: Floats  # (4, obs_dim)
    reward: Floats


def new_scales(obs_dim: int, state_dim: int) -> Scales:
    scales = Scales(np.zeros((4, state_dim)), np.zeros((4, obs_dim)), np.zeros(5))
    scales.state[LOW], scales.state[HIGH] = np.inf, -np.inf
    scales.reward[[BEST, WORST, UNIT]] = -np.inf, np.inf, 1.0
    return scales


def inner_range(values: Floats, trimmed: int) -> tuple[Floats, Floats]:
    """The range of each column, without its `trimmed` lowest and highest values."""
    last = len(values) - 1 - trimmed
    ordered = np.partition(values, (trimmed, last), axis=0)
    return ordered[trimmed], ordered[last]


def survey_states(scales: Scales, memory: Memory) -> None:
    rows, obs_dim, state = memory.latest(SURVEYED), scales.obs.shape[1], scales.state
    after, trimmed = memory.rows.next_state[rows], 2 + len(rows) // 100
    low, high = inner_range(after, trimmed)
    state[LOW], state[HIGH] = np.minimum(state[LOW], low), np.maximum(state[HIGH], high)
    span = state[HIGH] - state[LOW]
    state[CENTRE] = state[LOW] + span / 2
    state[GAIN] = np.divide(SPAN, span, out=np.zeros_like(span), where=span > 1e-150)
    steps = after[:, :obs_dim] - memory.rows.state[rows, :obs_dim]
    size = np.sqrt((np.clip(steps, *inner_range(steps, trimmed)) ** 2).mean(axis=0))
    # The world model predicts in this unit, so it changes only when it is far too small.
    known = scales.obs[STEP]
    scales.obs[STEP] = np.where(size > 3 * known, np.maximum(size, 0.01 * span[:obs_dim]), known)


def survey_rewards(scales: Scales, memory: Memory, discount: float) -> None:
    """A reward counts once its like has been seen three times, so that a glitch does not."""
    rows, reward = memory.latest(SURVEYED), scales.reward
    seen, terminal = memory.rows.facts[rows, REWARD], memory.flagged(rows, TERMINATED)
    low, high = inner_range(seen, 2)
    reward[WORST], reward[BEST] = min(reward[WORST], low), max(reward[BEST], high)
    # Measured from the best reward, an ending forfeits that reward for ever.
    forfeit = terminal * reward[BEST] * discount / (1 - discount)
    spread = (np.clip(seen, low, high) - forfeit).std() if high > low or forfeit.any() else 0.0
    if spread > 1.5 * reward[SPREAD]:
        reward[SPREAD] = spread
    reward[UNIT] = reward[SPREAD] or np.ptp(seen) / 4 or abs(high) or 1.0
    reward[EPISODES_END] = reward[EPISODES_END] or terminal.any()


def refocus(scales: Scales, memory: Memory, share: float) -> None:
    """Move the narrow scale by `share` of the way to the quartiles of recent observations."""
    obs = scales.obs
    recent = np.sort(memory.rows.next_state[memory.latest(1000)[::4], : obs.shape[1]], axis=0)
    lower, median, upper = recent[len(recent) * np.arange(1, 4) // 4]
    span = (scales.state[HIGH] - scales.state[LOW])[: obs.shape[1]]
    obs[FOCUS] += share * (median - obs[FOCUS])
    obs[FOCUS_WIDTH] += share * (np.maximum(upper - lower, span / 60) - obs[FOCUS_WIDTH])


def absorb(network: Network, start: int, weight: float, old: Floats, new: Floats) -> None:
    """Change the first layer so that the network computes the same under a new `Scales.state`.

    The scaled state enters at input `start`, times `weight`. A range that keeps growing would
    make its weights drown out all others, so past a point the function is allowed to flatten.
    """
    ratio = np.divide(old[GAIN], new[GAIN], out=np.ones(new.shape[1]), where=new[GAIN] > 0)
    shift = weight * (new[CENTRE] - old[CENTRE]) * new[GAIN]
    rows = slice(start, start + len(ratio))
    for vector in (WEIGHTS, TARGET, AVERAGE):
        view = layers(network.vectors[vector], network.sizes)
        sizes = np.linalg.norm(view.first, axis=1)
        room = MAX_DOMINANCE * np.median(sizes) / (sizes[rows] + 1e-9)
        view.first[rows] *= np.minimum(ratio, np.maximum(room, 1.0))[:, None]
        view.first_bias[:] += shift @ view.first[rows]


@lean_kernel
def scale_state(state: Floats, scales: Floats, out: Singles) -> None:
    for part in range(len(state)):
        scaled = (state[part] - scales[CENTRE, part]) * scales[GAIN, part]
        out[part] = min(max(scaled, -CLIP), CLIP)


@lean_kernel
def value_inputs(state: Floats, wide: Floats, narrow: Floats, out: Singles) -> None:
    """The state on its wide scale, then the observation on its narrow one, squashed."""
    scale_state(state, wide, out)
    for part in range(narrow.shape[1]):
        offset = state[part] - narrow[FOCUS, part]
        out[len(state) + part] = 2.0 * offset / (narrow[FOCUS_WIDTH, part] + abs(offset) + 1e-300)


@lean_kernel
def scale_reward(reward: float, scales: Floats) -> float:
    return min(max((reward - scales[BEST]) / scales[UNIT], -MAX_REWARD), MAX_REWARD)
