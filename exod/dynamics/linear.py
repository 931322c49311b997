"""The plant model's linear part, run forwards: o′ = o + linearᵀ·(o, a, m) + bias."""

from typing import NamedTuple

import numpy as np

from exod.dynamics.memory import (
    UNLIMITED,
    PlantMemory,
    advance_channels,
    effective,
    record_step,
    with_ideal_actuators,
)
from exod.numeric.arrays import Floats
from exod.numeric.compile import kernel, lean_kernel

# Beyond this an unstable response is cut off, so that nothing overflows.
LARGEST = 1e60


class Past(NamedTuple):
    """What one plant's memory holds after `steps` unbroken steps."""

    history: Floats
    channels: Floats
    steps: int


@kernel
def at_rest(memory: PlantMemory) -> Past:
    """The plant has long had whatever its first step is given."""
    return Past(np.zeros(memory.rings[-1]), np.zeros(len(memory.channels)), 0)


@kernel
def advanced(memory: PlantMemory, past: Past, obs: Floats, action: Floats) -> Past:
    """One step later. The arrays are changed in place."""
    record_step(memory.rings, past.history, past.steps, obs, action)
    advance_channels(memory, past.history, past.steps, past.channels)
    return Past(past.history, past.channels, past.steps + 1)


@lean_kernel
def add_linear(
    memory: PlantMemory, linear: Floats, obs: Floats, action: Floats, past: Past, total: Floats
) -> None:
    """total += linearᵀ·(o, a, m), where `past` already holds this step."""
    p, present = len(obs), len(obs) + len(action)
    for j in range(len(linear)):
        if j < present:
            value = obs[j] if j < p else effective(memory, j, action[j - p])
        else:
            value = past.channels[j - present]
        for i in range(p):
            total[i] += linear[j, i] * value


@kernel
def step_linear(
    memory: PlantMemory, linear: Floats, past: Past, obs: Floats, action: Floats, next_obs: Floats
) -> Past:
    """`next_obs` comes in holding the bias."""
    past = advanced(memory, past, obs, action)
    add_linear(memory, linear, obs, action, past, next_obs)
    for i in range(len(obs)):
        next_obs[i] = min(max(next_obs[i] + obs[i], -LARGEST), LARGEST)
    return past


def unbounded(memory: PlantMemory) -> PlantMemory:
    """For departures from some course of the plant, which have no jumps and are linear."""
    return with_ideal_actuators(memory)._replace(jumps=np.full_like(memory.jumps, UNLIMITED))


def step_responses(memory: PlantMemory, linear: Floats, steps: int) -> Floats:
    """(actions, 1 + steps, p): each output after a unit step in each action at time 0."""
    return responses_of(unbounded(memory), np.ascontiguousarray(linear), steps)


@kernel
def responses_of(memory: PlantMemory, linear: Floats, steps: int) -> Floats:
    actions = memory.travel.shape[1]
    responses = np.zeros((actions, 1 + steps, len(memory.jumps)))
    for j in range(actions):
        course, action = responses[j], np.zeros(actions)
        past = advanced(memory, at_rest(memory), course[0], action)
        action[j] = 1.0
        for t in range(steps):
            past = step_linear(memory, linear, past, course[t], action, course[t + 1])
    return responses
