"""Scales of states and rewards, found from the memory.

Ranges only grow: a good policy keeps the plant in a small region, but must still recognise the
rest. A second, narrow scale follows that region, since precision there decides the final reward.
"""

from typing import Annotated, Any, NamedTuple

import numpy as np

from exod.numeric.arrays import Bools, Floats, Records, Singles, record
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
# A value is wild if it is this many widths outside the range that holds all but such a share at
# each end. A reward stops being so once its like has come on so many separate occasions.
WILD_WIDTHS, WILD_SHARE, RECURRENT = 20.0, 0.05, 8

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


class Survey(NamedTuple):
    found_wild: bool
    shrunk: bool  # some range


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


def wild(values: Floats, known_width: Floats | float) -> Bools:
    """Nothing is wild in a column that has next to no width."""
    low, high = trimmed_range(values, int(WILD_SHARE * len(values)))
    reach = WILD_WIDTHS * np.maximum(high - low, known_width)
    return np.asarray(((values < low - reach) | (values > high + reach)) & (high > low))


def survey_states(scales: NetworkScales, memory: ReplayMemory) -> Survey:
    rows, obs_dim = memory.latest(SURVEYED), len(scales.step)
    before, after = memory.rows.state[rows], memory.rows.next_state[rows]
    # While every sample is in view, a range can be seen to have rested on wild values.
    known = np.maximum(scales.high - scales.low, 0.0)[:obs_dim] * (memory.count > len(rows))
    spoilt = (wild(before[:, :obs_dim], known) | wild(after[:, :obs_dim], known)).any(axis=1)
    spoilt &= spoilt.mean() < 0.5
    before, after, trimmed = before[~spoilt], after[~spoilt], 2 + len(rows) // 100
    low, high = trimmed_range(after, trimmed)
    shrunk = (scales.high - scales.low > WILD_WIDTHS * (high - low)) & (high > low)
    shrunk &= spoilt.any() and memory.count == len(rows)
    scales.low[shrunk], scales.high[shrunk], scales.step[shrunk[:obs_dim]] = np.inf, -np.inf, 0.0
    scales.low[:], scales.high[:] = np.minimum(scales.low, low), np.maximum(scales.high, high)
    span = scales.high - scales.low
    scales.state.centre[:] = scales.low + span / 2
    scales.state.gain[:] = np.divide(SPAN, span, out=np.zeros_like(span), where=span > 1e-150)

    steps = (after - before)[:, :obs_dim]
    size = np.sqrt((winsorised(steps, trimmed) ** 2).mean(axis=0))
    # The world model predicts in this unit, so it changes only when it is far too small.
    known = scales.step
    known[:] = np.where(size > 3 * known, np.maximum(size, 0.01 * span[:obs_dim]), known)
    return Survey(bool(spoilt.any()), bool(shrunk.any()))


def survey_rewards(scales: NetworkScales, memory: ReplayMemory, discount: float) -> bool:
    """A reward counts once its like has been seen three times. Returns whether any was wild."""
    rows, reward = memory.latest(SURVEYED), scales.reward[0]
    seen, terminal = memory.rows.facts["reward"][rows], memory.flagged(rows, TERMINATED)
    whole = memory.count == len(rows)
    spoilt = wild(seen, 0.0 if whole else reward["best"] - reward["worst"]) & ~terminal
    spoilt &= np.count_nonzero(spoilt[1:] & ~spoilt[:-1]) < RECURRENT
    seen, terminal = seen[~spoilt], terminal[~spoilt]
    low, high = trimmed_range(seen, 2)
    if whole and spoilt.any() and reward["best"] - reward["worst"] > WILD_WIDTHS * (high - low):
        reward["worst"], reward["best"], reward["spread"] = low, high, 0.0
    reward["worst"], reward["best"] = min(reward["worst"], low), max(reward["best"], high)
    # Measured from the best reward, an ending forfeits that reward for ever.
    forfeit = terminal * reward["best"] * discount / (1 - discount)
    spread = (np.clip(seen, low, high) - forfeit).std() if high > low or forfeit.any() else 0.0
    if spread > 1.5 * reward["spread"]:
        reward["spread"] = spread
    reward["unit"] = reward["spread"] or np.ptp(seen) / 4 or abs(high) or 1.0
    reward["episodes_end"] |= terminal.any()
    return bool(spoilt.any())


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
