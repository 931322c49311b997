"""Builds each stream's augmented state, and keeps the transition in the model's memory."""

from typing import Any, NamedTuple

import numpy as np

from exod.config import Settings
from exod.control.admission import nearest, same_as_float32
from exod.control.limits import limit_listed
from exod.control.upsets import watch
from exod.dynamics.sensors import MISSING
from exod.estimation.estimates import BLIND_ERROR, ERROR, ESTIMATE_WIDTH, MEAN, STD
from exod.estimation.mending import Mended, new_mended
from exod.numeric.arrays import Floats, Ints, Records
from exod.numeric.compile import lean_kernel, pinned
from exod.plant.description import PlantDescription
from exod.plant.objective import limit_rows
from exod.plant.samples import HAS_FALLBACK, HAS_SETPOINTS, KIND, RESET, REWARD
from exod.plant.transitions import EXPLORED, FOLLOWS, OBSERVED, REWARDED, SET_ASIDE, Transitions
from exod.policies.memory import MemoryRows, pack_mask
from exod.policies.policy import Choices, Situations, Task
from exod.policies.sources import CHOICE, EXPLORE, POLICY, SUPPORTED
from exod.policies.states import advance_state, begin_episode, copy
from exod.policies.streams import StreamRows

RECENT_STEPS = 200


class Run(NamedTuple):
    """The arrays that n samples pass through, on their way to n decisions."""

    rows: Floats
    transitions: Transitions
    estimates: Floats
    mended: Mended
    situations: Situations
    choices: Choices


class Filling(NamedTuple):
    """A memory, and the number of its next sample."""

    rows: MemoryRows
    number: int


class Terms(NamedTuple):
    """What the plant's description and the settings say about every sample."""

    listed: Floats
    max_change: float  # or 0
    targets: Ints
    limits: Records


def terms_of(plant: PlantDescription, settings: Settings) -> Terms:
    targets, max_change = np.array(plant.targets, np.int64), settings.max_action_change or 0.0
    return Terms(plant.actions.values, max_change, targets, limit_rows(plant.limits))


def start_run(rows: Floats, task: Task) -> Run:
    count, dim = len(rows), task.plant.action_dim
    stream, flags = np.empty((2, count), np.int64)
    obs, next_obs = np.empty((2, count, task.plant.obs_dim))
    allowed = np.ones((count, len(task.plant.actions)), np.bool_)
    return Run(
        rows,
        Transitions(stream, obs, np.empty((count, dim)), next_obs, flags),
        np.zeros((count, ESTIMATE_WIDTH)),
        new_mended(count, task.plant.obs_dim),
        Situations(stream, np.empty((count, task.state_dim)), allowed),
        Choices(np.empty(count, CHOICE), np.empty((count, dim))),
    )


@lean_kernel
def tally(facts: Any, reward: float, flags: int, estimate: Floats) -> None:
    facts.steps += 1
    rate = 1.0 / min(facts.steps, RECENT_STEPS)
    facts.recent_error += rate * (estimate[ERROR] - facts.recent_error)
    facts.recent_blind_error += rate * (estimate[BLIND_ERROR] - facts.recent_blind_error)
    facts.error_sum += estimate[ERROR]
    facts.blind_error_sum += estimate[BLIND_ERROR]
    untaught = flags & EXPLORED and facts.steps <= RECENT_STEPS
    if flags & REWARDED and (flags & OBSERVED or untaught):
        facts.baseline_steps += 1
        facts.baseline_reward_sum += reward
    if flags & REWARDED:
        facts.rewarded_steps += 1
        facts.reward_sum += reward
        facts.last_reward = reward
        rate = 1.0 / min(facts.rewarded_steps, RECENT_STEPS)
        facts.recent_reward += rate * (reward - facts.recent_reward)


@lean_kernel
def stand_in(run: Run, index: int, last_state: Floats) -> None:
    """A missing or suspect reading gives way to the tracker's value, or else to the last one."""
    obs, next_obs = run.transitions.obs[index], run.transitions.next_obs[index]
    is_step = not run.transitions.flags[index] & RESET
    for i in range(len(obs)):
        if is_step and run.mended.status[index, i] >= MISSING:
            next_obs[i] = run.mended.next_obs[index, i]
        if np.isnan(obs[i]):
            obs[i] = last_state[i]
        if np.isnan(next_obs[i]):
            next_obs[i] = obs[i] if is_step else last_state[i]


@lean_kernel
def remember(
    run: Run, index: int, streams: StreamRows, listed: Floats, memory: MemoryRows, number: int
) -> None:
    """Keep sample `index` of the run as sample `number`. The stream still has its old state."""
    stream, flags = run.transitions.stream[index], run.transitions.flags[index]
    action, choice = run.transitions.action[index], streams.choice[stream]
    place, previous = number % len(memory.state), streams.facts[stream].last_sample
    copy(streams.state[stream], memory.state[place])
    copy(run.situations.state[index], memory.next_state[place])
    copy(action, memory.action[place])
    as_chosen = not flags & OBSERVED and same_as_float32(action, streams.chosen[stream])
    facts = memory.facts[place]
    facts.reward, facts.action_index = run.rows[index, REWARD], nearest(action, listed)
    facts.probability = choice.probability if as_chosen and choice.probability > 0 else 1.0
    facts.flags, facts.stream, facts.successor = flags, stream, -1
    pack_mask(run.situations.allowed[index], memory.allowed[place])
    if flags & FOLLOWS and previous >= 0 and number - previous < len(memory.state):
        memory.facts[previous % len(memory.state)].successor = number


@lean_kernel
def take_orders(row: Floats, streams: StreamRows, stream: int, targets: Ints) -> None:
    """Setpoints stay until they are changed. A fallback is for this request alone."""
    kind, facts, actuators = int(row[KIND]), streams.facts[stream], streams.actuators[stream]
    first_setpoint = len(row) - len(targets)
    facts.new_setpoint = False
    for place in range(len(targets) if kind & HAS_SETPOINTS else 0):
        facts.new_setpoint |= (
            streams.setpoints[stream, targets[place]] != row[first_setpoint + place]
        )
        streams.setpoints[stream, targets[place]] = row[first_setpoint + place]
    for part in range(len(actuators)):
        sent = row[first_setpoint - len(actuators) + part]
        actuators[part].fallback = sent if kind & HAS_FALLBACK else np.nan
    facts.has_fallback |= kind & HAS_FALLBACK != 0


@lean_kernel
def broken_limits(obs: Floats, limits: Records) -> int:
    broken = 0
    for index in range(len(limits)):
        limit = limits[index]
        broken |= (obs[limit.obs] < limit.low or obs[limit.obs] > limit.high) << index
    return broken


@pinned
@lean_kernel
def augment(
    run: Run, streams: StreamRows, terms: Terms, memory: Filling, aside: Filling
) -> tuple[int, int, bool]:
    """Fill the run's states, and move the streams on.

    Returns how many samples each memory gained, and whether any upset began or ended.
    """
    transitions, (listed, max_change, targets, limits) = run.transitions, terms
    kept, set_aside, eventful = 0, 0, False
    for index, stream in enumerate(transitions.stream):
        flags, facts = transitions.flags[index], streams.facts[stream]
        state, estimate = run.situations.state[index], run.estimates[index]
        stand_in(run, index, streams.state[stream])
        take_orders(run.rows[index], streams, stream, targets)
        choice = run.choices.facts[index]
        choice.reason, choice.unmet = SUPPORTED, broken_limits(transitions.next_obs[index], limits)
        facts.limit_breaks += choice.unmet != 0 and not flags & RESET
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
        if max_change > 0 and facts.steps:
            limit_listed(run.situations.allowed[index], listed, streams.taken[stream], max_change)
        last_sample = -1
        if flags & REWARDED and not flags & RESET and len(memory.rows.state):
            if flags & SET_ASIDE:
                remember(run, index, streams, listed, aside.rows, aside.number + set_aside)
                set_aside += 1
            else:
                last_sample = memory.number + kept
                remember(run, index, streams, listed, memory.rows, last_sample)
                kept += 1
            if not flags & OBSERVED:
                reward, steps = run.rows[index, REWARD], facts.rewarded_steps
                eventful |= watch(streams.upsets[stream], steps, estimate[ERROR], reward)
        facts.last_sample = last_sample
        copy(state, streams.state[stream])
    return kept, set_aside, eventful


@pinned
@lean_kernel
def keep_choices(choices: Choices, stream_of: Ints, guarded: bool, streams: StreamRows) -> bool:
    """Returns whether the policy is in charge of any of these streams, with nothing to catch it."""
    acts = False
    for index, stream in enumerate(stream_of):
        choice, facts = choices.facts[index], streams.facts[stream]
        if not guarded:
            choice.source = EXPLORE if choice.at_random else POLICY
            facts.in_charge = not facts.observes
        acts |= facts.in_charge and not facts.has_fallback
        streams.choice[stream] = choice
        copy(choices.action[index], streams.chosen[stream])
    return acts
