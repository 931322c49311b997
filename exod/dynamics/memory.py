"""The plant model's memory: further inputs that stand for what the plant does not show.

Each is a channel from one source, which is an index into (o, a). The drivers are the actions and
the measured inputs. A driver's channel is its value `delay` steps ago, through a first-order lag:

    m ← pole·m + (1 − pole)·source(t − delay)

Any other value's channel is its change over the last `delay` steps. That stays short, because a
long memory of the outputs could stand in for any drift.
"""

from typing import Annotated, NamedTuple

import numpy as np

from exod.dynamics.characteristic import CHARACTERISTIC, flow_of
from exod.numeric.arrays import Bools, Floats, Ints, Records, record
from exod.numeric.compile import kernel, lean_kernel

MAX_DEAD_TIME = 100
MAX_CHANNELS = 32
# How many of its values a stream keeps, for a driver and for any other source.
DRIVER_DEPTH, OUTPUT_DEPTH = 192, 3
# A lag has all but forgotten its start after this many time constants.
FADED = 3.0
UNLIMITED = 1e100

CHANNEL = record(source=np.int64, delay=np.int64, pole=np.float64)


class PlantMemory(NamedTuple):
    channels: Annotated[Records, CHANNEL, "channels"]
    rings: Annotated[Ints, "obs_dim+action_dim+1"]  # where each source starts in a history
    jumps: Annotated[Floats, "obs_dim"]  # a greater change, such as an angle's wrap, is no speed
    travel: Annotated[Floats, "2 action_dim"]  # beyond these an action has no further effect
    characteristics: Annotated[Records, CHARACTERISTIC, "action_dim"]
    reach: int  # the steps of unbroken history that the channels need


def no_memory(drivers: Bools, obs_dim: int) -> PlantMemory:
    depths = np.where(drivers, DRIVER_DEPTH, OUTPUT_DEPTH)
    travel = np.repeat([[-UNLIMITED], [UNLIMITED]], len(drivers) - obs_dim, axis=1)
    rings = np.append(0, np.cumsum(depths))
    straight = np.zeros(travel.shape[1], CHARACTERISTIC)
    return PlantMemory(np.zeros(0, CHANNEL), rings, np.zeros(obs_dim), travel, straight, 0)


def with_ideal_actuators(memory: PlantMemory) -> PlantMemory:
    ideal = no_memory(drivers_of(memory), len(memory.jumps))
    return memory._replace(travel=ideal.travel, characteristics=ideal.characteristics)


def has_ideal_actuators(memory: PlantMemory) -> bool:
    return not ((abs(memory.travel) < UNLIMITED).any() or memory.characteristics["rate"].any())


def with_channels(memory: PlantMemory, channels: Records) -> PlantMemory:
    return memory._replace(channels=channels, reach=int(reach_of(channels).max(initial=0)))


def drivers_of(memory: PlantMemory) -> Bools:
    return np.diff(memory.rings) == DRIVER_DEPTH


def inputs_of(memory: PlantMemory) -> Records:
    """o and a as channels with no delay, and then the memory's own."""
    present = np.zeros(len(memory.rings) - 1, CHANNEL)
    present["source"] = np.arange(len(present))
    return np.append(present, memory.channels)


def mean_lags(channels: Records) -> Floats:
    """In steps, the delay aside."""
    return np.asarray(channels["pole"] / (1.0 - channels["pole"]))


def has_dead_time(channels: Records) -> bool:
    """A delay of one step may be part of a lag."""
    return bool((channels["delay"] > 1).any())


def reach_of(channels: Records) -> Floats:
    return np.asarray(channels["delay"] + FADED * mean_lags(channels))


@lean_kernel
def is_driver(rings: Ints, source: int) -> bool:
    return bool(rings[source + 1] - rings[source] == DRIVER_DEPTH)


@lean_kernel
def ring_place(rings: Ints, source: int, step: int) -> int:
    return int(rings[source] + max(step, 0) % (rings[source + 1] - rings[source]))


@lean_kernel
def effective(memory: PlantMemory, source: int, value: float) -> float:
    """`value`, or if the source is an action, what the actuator makes of it."""
    action = source - len(memory.jumps)
    if action < 0:
        return value
    value = min(max(value, memory.travel[0, action]), memory.travel[1, action])
    return flow_of(memory.characteristics[action], value)


@lean_kernel
def record_step(rings: Ints, history: Floats, step: int, obs: Floats, action: Floats) -> None:
    """`step` counts from the last break in the stream's history."""
    for source in range(len(obs) + len(action)):
        value = obs[source] if source < len(obs) else action[source - len(obs)]
        history[ring_place(rings, source, step)] = value


@lean_kernel
def advance_channels(memory: PlantMemory, history: Floats, step: int, values: Floats) -> None:
    rings = memory.rings
    for c in range(len(memory.channels)):
        channel = memory.channels[c]
        past = history[ring_place(rings, channel.source, step - channel.delay)]
        past = effective(memory, channel.source, past)
        if is_driver(rings, channel.source):
            values[c] = past + channel.pole * (values[c] - past) if step else past
        else:
            change = history[ring_place(rings, channel.source, step)] - past
            values[c] = change * (abs(change) < memory.jumps[channel.source])


@lean_kernel
def rebuild_channels(memory: PlantMemory, history: Floats, steps: int, values: Floats) -> None:
    """Bring new channels up to date from what is kept of a history of `steps` steps."""
    for c in range(len(memory.channels)):
        channel = memory.channels[c]
        first = max(steps - DRIVER_DEPTH + channel.delay, 0)
        for step in range(first, steps):
            past = history[ring_place(memory.rings, channel.source, step - channel.delay)]
            past = effective(memory, channel.source, past)
            values[c] = past + channel.pole * (values[c] - past) if step > first else past


@kernel
def channel_series(memory: PlantMemory, channels: Records, sources: Floats, ages: Ints) -> Floats:
    """(n, channels), for a whole sample. The actions must be the `effective` ones.

    `ages` counts the steps since each break.
    """
    series = np.empty((len(sources), len(channels)))
    source, delay, pole = (
        channels["source"].copy(),
        channels["delay"].copy(),
        channels["pole"].copy(),
    )
    changes = [c for c in range(len(channels)) if not is_driver(memory.rings, source[c])]
    for t in range(len(sources)):
        row, last, age = series[t], series[t - 1], ages[t]
        for c in range(len(row)):
            row[c] = sources[np.uint64(t - min(delay[c], age)), np.uint64(source[c])]
        for c in range(len(row) if age else 0):
            row[c] += pole[c] * (last[c] - row[c])
        for c in changes:
            change = sources[t, source[c]] - row[c]
            row[c] = change * (abs(change) < memory.jumps[source[c]])
    return series
