"""Checks rows of samples, and completes them into transitions from what each stream last saw."""

from typing import NamedTuple

import numpy as np

from exod.errors import InputError
from exod.numeric.arrays import Floats
from exod.numeric.compile import lean_kernel, pinned
from exod.plant.description import PlantDescription
from exod.plant.samples import (
    HAS_ACTION,
    HAS_OBS,
    KIND,
    OBS,
    RESET,
    STREAM,
    RowFormat,
    within_limit,
)
from exod.plant.transitions import (
    EXPLORED,
    FOLLOWS,
    OBSERVED,
    REWARDED,
    SET_ASIDE,
    TERMINATED,
    TRUNCATED,
    Transitions,
)
from exod.policies.states import copy
from exod.policies.streams import StreamRows

SOUND, BAD_NUMBER, NO_STREAM, NO_EPISODE, NO_ACTION, NO_REWARD, OUT_OF_RANGE = range(7)

MESSAGES = {
    NO_STREAM: "stream: this controller has no such stream",
    NO_EPISODE: "no episode is running: reset first, or give both obs and action",
    NO_ACTION: "action: required in observe mode",
    NO_REWARD: "reward: required in control mode, unless the stream has an objective",
}


class Demands(NamedTuple):
    """On a step in control mode."""

    reward: bool
    bounds: Floats  # (2, parts): of a listed action. A continuous one has no parts here
    all_random: bool  # the policy draws every action at random


def demands_of(plant: PlantDescription, all_random: bool) -> Demands:
    actions = plant.actions
    bounds = np.array([actions.low, actions.high])[:, : actions.dim * bool(len(actions))].copy()
    return Demands(not plant.objective, bounds, all_random)


@lean_kernel
def same_as_float32(first: Floats, second: Floats) -> bool:
    same = True
    for part in range(len(first)):
        both_missing = np.isnan(first[part]) and np.isnan(second[part])
        same &= bool(np.float32(first[part]) == np.float32(second[part])) or both_missing
    return same


@lean_kernel
def nearest(action: Floats, listed: Floats) -> int:
    best, least = -1, np.inf
    for index in range(len(listed)):
        distance = 0.0
        for part in range(len(action)):
            distance += (listed[index, part] - action[part]) ** 2
        if distance < least:
            best, least = index, distance
    return best


@lean_kernel
def fault(row: Floats, streams: StreamRows, demands: Demands) -> int:
    if not within_limit(row):
        return BAD_NUMBER
    if not (0 <= row[STREAM] < len(streams.facts) and streams.facts[int(row[STREAM])].open):
        return NO_STREAM
    facts, kind = streams.facts[int(row[STREAM])], int(row[KIND])
    if kind & RESET:
        return SOUND
    if facts.observes and not kind & HAS_ACTION:
        return NO_ACTION
    if not (facts.in_episode or (kind & HAS_OBS and kind & HAS_ACTION)):
        return NO_EPISODE
    if facts.observes:
        return SOUND
    action = row[OBS + streams.obs.shape[1] :]
    for part in range(demands.bounds.shape[1] if kind & HAS_ACTION else 0):
        low, high = np.float32(demands.bounds[0, part]), np.float32(demands.bounds[1, part])
        if not low <= np.float32(action[part]) <= high:
            return OUT_OF_RANGE
    return NO_REWARD if demands.reward and not kind & REWARDED else SOUND


@lean_kernel
def first_fault(rows: Floats, streams: StreamRows, demands: Demands) -> int:
    """The index of the first row that must be refused, or -1."""
    for index in range(len(rows)):
        if fault(rows[index], streams, demands) != SOUND:
            return index
    return -1


@pinned
@lean_kernel
def admit(rows: Floats, streams: StreamRows, demands: Demands, out: Transitions) -> int:
    """Fill `out`, and note each stream's new observation. At a fault, change nothing.

    Returns `first_fault`.
    """
    refused = first_fault(rows, streams, demands)
    if refused >= 0:
        return refused
    obs_dim = streams.obs.shape[1]
    after_action = OBS + obs_dim + streams.chosen.shape[1]
    for index, row in enumerate(rows):
        stream, kind = int(row[STREAM]), int(row[KIND])
        facts, chosen, last_obs = streams.facts[stream], streams.chosen[stream], streams.obs[stream]
        obs, action = out.obs[index], out.action[index]
        copy(row[OBS : OBS + obs_dim] if kind & HAS_OBS else last_obs, obs)
        copy(row[OBS + obs_dim : after_action] if kind & HAS_ACTION else chosen, action)
        copy(row[after_action : after_action + obs_dim], out.next_obs[index])
        flags = kind & (TERMINATED | TRUNCATED | REWARDED | RESET)
        if facts.in_episode and not kind & RESET:
            if same_as_float32(obs, last_obs):
                flags |= FOLLOWS
            else:
                facts.breaks += 1
        if facts.observes:
            flags |= OBSERVED
        elif (demands.all_random and not facts.has_fallback) or (
            streams.choice[stream].at_random and same_as_float32(action, chosen)
        ):
            flags |= EXPLORED
        if streams.upsets[stream].steps and not facts.observes:
            flags |= SET_ASIDE
        out.stream[index], out.flags[index] = stream, flags
        copy(out.next_obs[index], last_obs)
        facts.follows = flags & FOLLOWS != 0
        facts.in_episode = not kind & (TERMINATED | TRUNCATED)
    return -1


def refusal(row: Floats, streams: StreamRows, demands: Demands, form: RowFormat) -> InputError:
    """The error for a row that has a fault."""
    found = fault(row, streams, demands)
    try:
        sample = form.checked(form.unpack(row))
    except InputError as error:
        return error
    if found == OUT_OF_RANGE:
        low, high = demands.bounds.tolist()
        return InputError(f"action: expected a value from {low} to {high}, got {sample.action}")
    return InputError(MESSAGES.get(found, MESSAGES[NO_STREAM]))
