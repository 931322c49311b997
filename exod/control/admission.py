"""Checks rows of samples, and completes them into transitions from what each stream last saw."""

import numpy as np

from exod.control.streams import StreamRows
from exod.errors import InputError
from exod.numeric.arrays import Floats
from exod.numeric.compile import lean_kernel, pinned
from exod.plant.actions import ActionSet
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
    TERMINATED,
    TRUNCATED,
    Transitions,
)
from exod.policies.states import copy

SOUND, BAD_NUMBER, NO_STREAM, NO_EPISODE, NO_ACTION, NO_REWARD, UNLISTED = range(7)

MESSAGES = {
    NO_STREAM: "stream: this controller has no such stream",
    NO_EPISODE: "no episode is running: reset first, or give both obs and action",
    NO_ACTION: "action: required in observe mode",
    NO_REWARD: "reward: required in control mode",
}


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
def fault(row: Floats, streams: StreamRows, listed: Floats) -> int:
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
    if kind & HAS_ACTION and len(listed):
        action = row[OBS + streams.obs.shape[1] :][: listed.shape[1]]
        if not same_as_float32(action, listed[nearest(action, listed)]):
            return UNLISTED
    return SOUND if kind & REWARDED else NO_REWARD


@lean_kernel
def first_fault(rows: Floats, streams: StreamRows, listed: Floats) -> int:
    """The index of the first row that must be refused, or -1."""
    for index in range(len(rows)):
        if fault(rows[index], streams, listed) != SOUND:
            return index
    return -1


@pinned
@lean_kernel
def admit(
    rows: Floats, streams: StreamRows, listed: Floats, all_random: bool, out: Transitions
) -> int:
    """Fill `out`, and note each stream's new observation. At a fault, change nothing.

    Returns `first_fault`.
    """
    refused = first_fault(rows, streams, listed)
    if refused >= 0:
        return refused
    obs_dim = streams.obs.shape[1]
    for index, row in enumerate(rows):
        stream, kind = int(row[STREAM]), int(row[KIND])
        facts, chosen, last_obs = streams.facts[stream], streams.chosen[stream], streams.obs[stream]
        obs, action = out.obs[index], out.action[index]
        copy(row[OBS : OBS + obs_dim] if kind & HAS_OBS else last_obs, obs)
        copy(row[OBS + obs_dim : -obs_dim] if kind & HAS_ACTION else chosen, action)
        copy(row[-obs_dim:], out.next_obs[index])
        flags = kind & (TERMINATED | TRUNCATED | REWARDED | RESET)
        if facts.in_episode and not kind & RESET:
            if same_as_float32(obs, last_obs):
                flags |= FOLLOWS
            else:
                facts.breaks += 1
        if facts.observes:
            flags |= OBSERVED
        elif all_random or (streams.choice[stream].at_random and same_as_float32(action, chosen)):
            flags |= EXPLORED
        out.stream[index], out.flags[index] = stream, flags
        copy(out.next_obs[index], last_obs)
        facts.in_episode = not kind & (TERMINATED | TRUNCATED)
    return -1


def refusal(row: Floats, streams: StreamRows, actions: ActionSet, form: RowFormat) -> InputError:
    """The error for a row that has a fault."""
    found = fault(row, streams, actions.values)
    try:
        sample = form.checked(form.unpack(row))
    except InputError as error:
        return error
    if found == UNLISTED:
        return InputError(actions.unlisted("action", actions.as_sent(sample.action)))
    return InputError(MESSAGES.get(found, MESSAGES[NO_STREAM]))
