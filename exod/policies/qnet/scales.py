"""Scales of states and rewards, found from the memory.

Ranges only grow: a good policy keeps the plant in a small region, but must still recognise the
rest. A second, narrow scale follows that region, since precision there decides the final reward.
"""

from typing import Annotated, Any, NamedTuple

import numpy as np

from exod.numeric.arrays import Floats, Records, Singles, record
from exod.numeric.compile import lean_kernel
from exod.numeric.network import Network, layers
from exod.numeric.scales import Scales, scaled, trimmed_range, winsorised
from exod.plant.transitions import TERMINATED
from exod.policies.memory import ReplayMemory

SURVEYED = 4096  # samples
SPAN = 3.0  # of a column's range, once scaled
CLIP = 6.0
MAX_DOMINANCE = 2.0  # of one input's weights over the median input's
MAX_REWARD = 20.0  # once scaled

REWARD_SCALE = record(
    best=np.float64,
    worst=np.float64,
    unit=np.float64,
    spread=np.float64,
    episodes_end=np.bool_,
)


class NetworkScales(NamedTuple):
    state: Scales  # the wide scale, which follows from the next two
    low: Floats
    high: Floats
    focus: Floats  # the narrow scale of the observation
    focus_width: Floats
    step: Floats  # the size of an observed value's change
    noise: Floats  # the share of that which the world model cannot predict
    reward: Annotated[Records, REWARD_SCALE]  # (1,)


def new_scales(obs_dim: int, state_dim: int) -> NetworkScales:
    return NetworkScales(
        state=Scales(np.zeros(state_dim), np.zeros(state_dim)),
        low=np.full(state_dim, np.inf),
        high=np.full(state_dim, -np.inf),
        focus=np.zeros(obs_dim),
        focus_width=np.zeros(obs_dim),
        step=np.zeros(obs_dim),
        noise=np.zeros(obs_dim),
        reward=np.array([(-np.inf, np.inf, 1.0, 0.0, False)], REWARD_SCALE),
    )


def survey_states(scales: NetworkScales, memory: ReplayMemory) -> None:
    rows, obs_dim = memory.latest(SURVEYED), len(scales.step)
    after, trimmed = memory.rows.next_state[rows], 2 + len(rows) // 100
    low, high = trimmed_range(after, trimmed)
    scales.low[:], scales.high[:] = np.minimum(scales.low, low), np.maximum(scales.high, high)
    span = scales.high - scales.low
    scales.state.centre[:] = scales.low + span / 2
    scales.state.gain[:] = np.divide(SPAN, span, out=np.zeros_like(span), where=span > 1e-150)

    steps = after[:, :obs_dim] - memory.rows.state[rows, :obs_dim]
    size = np.sqrt((winsorised(steps, trimmed) ** 2).mean(axis=0))
    # The world model predicts in this unit, so it changes only when it is far too small.
    known = scales.step
    known[:] = np.where(size > 3 * known, np.maximum(size, 0.01 * span[:obs_dim]), known)


def survey_rewards(scales: NetworkScales, memory: ReplayMemory, discount: float) -> None:
    """A reward counts once its like has been seen three times, so that a glitch does not."""
    rows, reward = memory.latest(SURVEYED), scales.reward[0]
    seen, terminal = memory.rows.facts["reward"][rows], memory.flagged(rows, TERMINATED)
    low, high = trimmed_range(seen, 2)
    reward["worst"], reward["best"] = min(reward["worst"], low), max(reward["best"], high)
    # Measured from the best reward, an ending forfeits that reward for ever.
    forfeit = terminal * reward["best"] * discount / (1 - discount)
    spread = (np.clip(seen, low, high) - forfeit).std() if high > low or forfeit.any() else 0.0
    if spread > 1.5 * reward["spread"]:
        reward["spread"] = spread
    reward["unit"] = reward["spread"] or np.ptp(seen) / 4 or abs(high) or 1.0
    reward["episodes_end"] |= terminal.any()


def refocus(scales: NetworkScales, memory: ReplayMemory, share: float) -> None:
    """Move the narrow scale by `share` of the way to the quartiles of recent observations."""
    focus, width = scales.focus, scales.focus_width
    recent = np.sort(memory.rows.next_state[memory.latest(1000)[::4], : len(focus)], axis=0)
    lower, median, upper = recent[len(recent) * np.arange(1, 4) // 4]
    span = (scales.high - scales.low)[: len(focus)]
    focus += share * (median - focus)
    width += share * (np.maximum(upper - lower, span / 60) - width)


def rescale_inputs(network: Network, start: int, weight: float, old: Scales, new: Scales) -> None:
    """Change the first layer so that the network computes the same under new scales.

    The scaled state enters at input `start`, times `weight`. A range that keeps growing would
    make its weights drown out all others, so past a point the function is allowed to flatten.
    """
    ratio = np.divide(old.gain, new.gain, out=np.ones_like(new.gain), where=new.gain > 0)
    shift = weight * (new.centre - old.centre) * new.gain
    rows = slice(start, start + len(ratio))
    for vector in (network.weights, network.target, network.average):
        view = layers(vector, network.sizes)
        sizes = np.linalg.norm(view.first, axis=1)
        room = MAX_DOMINANCE * np.median(sizes) / (sizes[rows] + 1e-9)
        view.first[rows] *= np.minimum(ratio, np.maximum(room, 1.0))[:, None]
        view.first_bias[:] += shift @ view.first[rows]


@lean_kernel
def scale_state(state: Floats, scales: Scales, out: Singles) -> None:
    for part in range(len(state)):
        out[part] = scaled(scales, part, state[part], CLIP)


@lean_kernel
def value_inputs(state: Floats, scales: NetworkScales, out: Singles) -> None:
    """The state on its wide scale, then the observation on its narrow one, squashed."""
    scale_state(state, scales.state, out)
    for part in range(len(scales.focus)):
        offset = state[part] - scales.focus[part]
        out[len(state) + part] = 2.0 * offset / (scales.focus_width[part] + abs(offset) + 1e-300)


@lean_kernel
def scale_reward(reward: float, scale: Any) -> float:
    return min(max((reward - scale.best) / scale.unit, -MAX_REWARD), MAX_REWARD)
