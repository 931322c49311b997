"""Builds each stream's augmented state, and keeps the transition in the model's memory."""

from typing import NamedTuple

import numpy as np

from exod.control import streams as facts_of
from exod.control.admission import nearest, same_as_float32
from exod.control.samples import RESET, REWARD
from exod.control.streams import LAST_SAMPLE, STEPS, StreamRows
from exod.learning import memory as kept
from exod.learning.learner import ACTION, CHANCE, Task
from exod.learning.memory import Rows
from exod.learning.states import advance_state, begin_episode, copy
from exod.numeric.arrays import Bools, Floats, Ints
from exod.numeric.compile import kernel, lean_kernel, pinned
from exod.numeric.transitions import (
    BLIND_ERROR,
    ERROR,
    ESTIMATE_WIDTH,
    EXPLORED,
    FOLLOWS,
    MEAN,
    OBSERVED,
    REWARDED,
    STD,
    Transitions,
)

RECENT_STEPS = 200


class Run(NamedTuple):
    """The arrays that n samples pass through, on their way to n decisions."""

    rows: Floats
    transitions: Transitions
    estimates: Floats
    states: Floats
    allowed: Bools
    choices: Floats


def start_run(rows: Floats, task: Task) -> Run:
    count, dim = len(rows), task.actions.dim
    stream, flags = np.empty((2, count), np.int64)
    obs, next_obs = np.empty((2, count, task.obs_dim))
    return Run(
        rows,
        Transitions(stream, obs, np.empty((count, dim)), next_obs, flags),
        np.zeros((count, ESTIMATE_WIDTH)),
        np.empty((count, task.state_dim)),
        np.ones((count, len(task.actions)), np.bool_),
        np.empty((count, ACTION + dim)),
    )


@kernel
def limit_change(allowed: Bools, listed: Floats, last: Floats, limit: float) -> None:
    """Keep the allowed actions within `limit` of `last`, or else the nearest ones allowed."""
    changes = np.zeros(len(listed))
    least = np.inf
    for index in range(len(listed)):
        for part in range(len(last)):
            changes[index] = max(changes[index], abs(listed[index, part] - last[part]))
        if allowed[index]:
            least = min(least, changes[index])
    # A grid's spacing is seldom exact.
    reach = max(limit * (1.0 + 1e-6), least)
    for index in range(len(listed)):
        allowed[index] &= changes[index] <= reach


@lean_kernel
def tally(facts: Floats, reward: float, flags: int, estimate: Floats) -> None:
    facts[STEPS] += 1
    rate = 1.0 / min(facts[STEPS], RECENT_STEPS)
    for column, value in (
        (facts_of.RECENT_ERROR, estimate[ERROR]),
        (facts_of.RECENT_BLIND_ERROR, estimate[BLIND_ERROR]),
    ):
        facts[column] += rate * (value - facts[column])
    facts[facts_of.ERROR_SUM] += estimate[ERROR]
    facts[facts_of.BLIND_ERROR_SUM] += estimate[BLIND_ERROR]
    untaught = flags & EXPLORED and facts[STEPS] <= RECENT_STEPS
    if flags & REWARDED and (flags & OBSERVED or untaught):
        facts[facts_of.BASELINE_STEPS] += 1
        facts[facts_of.BASELINE_SUM] += reward
    if flags & REWARDED:
        facts[facts_of.REWARDS] += 1
        facts[facts_of.REWARD_SUM] += reward
        facts[facts_of.LAST_REWARD] = reward
        rate = 1.0 / min(facts[facts_of.REWARDS], RECENT_STEPS)
        facts[facts_of.RECENT_REWARD] += rate * (reward - facts[facts_of.RECENT_REWARD])


@lean_kernel
def remember(
    run: Run, index: int, streams: StreamRows, listed: Floats, memory: Rows, number: int
) -> None:
    """Keep sample `index` of the run as sample `number`. The stream still has its old state."""
    stream, flags = run.transitions.stream[index], run.transitions.flags[index]
    action, choice = run.transitions.action[index], streams.choice[stream]
    place, previous = number % len(memory.state), int(streams.facts[stream, LAST_SAMPLE])
    copy(streams.state[stream], memory.state[place])
    copy(run.states[index], memory.next_state[place])
    copy(action, memory.action[place])
    chosen = (
        not flags & OBSERVED and choice[CHANCE] > 0 and same_as_float32(action, choice[ACTION:])
    )
    facts = memory.facts[place]
    facts[kept.REWARD] = run.rows[index, REWARD]
    facts[kept.ACTION_INDEX] = nearest(action, listed)
    facts[kept.PROBABILITY] = choice[CHANCE] if chosen else 1.0
    facts[kept.FLAGS], facts[kept.STREAM], facts[kept.SUCCESSOR] = flags, stream, -1
    memory.allowed[place] = 0
    for option, permitted in enumerate(run.allowed[index]):
        memory.allowed[place, option >> 3] |= int(permitted) << (option & 7)
    if flags & FOLLOWS and previous >= 0 and number - previous < len(memory.state):
        memory.facts[previous % len(memory.state), kept.SUCCESSOR] = number


@pinned
@lean_kernel
def augment(
    run: Run, streams: StreamRows, listed: Floats, max_change: float, memory: Rows, count: int
) -> int:
    """Fill `run.states`, and move the streams on. Returns how many samples `memory` gained."""
    transitions, number = run.transitions, count
    for index, stream in enumerate(transitions.stream):
        flags, facts = transitions.flags[index], streams.facts[stream]
        state, estimate = run.states[index], run.estimates[index]
        if flags & RESET:
            copy(streams.estimate[stream], estimate)
            begin_episode(state, transitions.next_obs[index], estimate[MEAN:STD])
        else:
            if not flags & FOLLOWS:
                begin_episode(
                    streams.state[stream],
                    transitions.obs[index],
                    streams.estimate[stream, MEAN:STD],
                )
            copy(streams.state[stream], state)
            advance_state(
                state, transitions.action[index], transitions.next_obs[index], estimate[MEAN:STD]
            )
            copy(transitions.action[index], streams.taken[stream])
            copy(estimate, streams.estimate[stream])
            tally(facts, run.rows[index, REWARD], flags, estimate)
        if max_change > 0 and facts[STEPS]:
            limit_change(run.allowed[index], listed, streams.taken[stream], max_change)
        if flags & REWARDED and not flags & RESET and len(memory.state):
            remember(run, index, streams, listed, memory, number)
            facts[LAST_SAMPLE] = number
            number += 1
        else:
            facts[LAST_SAMPLE] = -1
        copy(state, streams.state[stream])
    return number - count


@lean_kernel
def keep_choices(choices: Floats, streams: Ints, kept_choices: Floats) -> None:
    for index, stream in enumerate(streams):
        copy(choices[index], kept_choices[stream])
