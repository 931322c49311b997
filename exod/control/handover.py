"""Who acts: the policy where it is supported, and else the fallback or the last action.

What bounds an action, strongest first: `allowed`, the actions' range, `max_action_change`,
`max_departure`, and the ramp after a change of hands.
"""

from typing import Any, NamedTuple

import numpy as np

from exod.config import Settings
from exod.control.admission import same_as_float32
from exod.control.excitation import follow_loop, next_signal
from exod.numeric.arrays import Bools, Floats
from exod.numeric.compile import kernel, lean_kernel, pinned
from exod.plant.actions import ActionSet
from exod.policies.choice import nearest_allowed
from exod.policies.policy import Choices, Situations
from exod.policies.sources import EXPLORE, FAILING, FALLBACK, HOLD, POLICY, UNINFORMED, UNTRIED
from exod.policies.states import copy
from exod.policies.streams import StreamRows, last_action

# After a change of hands, the action moves by at most its range in this many steps.
RAMP_STEPS = 20


class Guard(NamedTuple):
    listed: Floats
    bounds: Floats  # (2, actions)
    spans: Floats
    ramp: Floats  # the most that each part moves in a step, after a change of hands
    departure: Floats  # the most that it may differ from the fallback
    signal: Floats  # the test signal's bound
    predictive: bool  # the policy gives only an action, and always has a say on its support
    seed: int


def guard_of(actions: ActionSet, settings: Settings, seed: int) -> Guard:
    """A direction can be neither ramped nor nudged, as it would lose its length."""
    spans, whole = actions.spans(), np.full(actions.dim, np.inf)
    free, predictive = actions.kind == "directions", settings.learner == "predictive"
    signal = min(settings.test_signal, settings.max_departure) * bool(settings.max_exploration)
    return Guard(
        actions.values,
        np.array([actions.low, actions.high]),
        spans,
        whole if free else np.maximum(spans / RAMP_STEPS, actions.spacing()),
        whole if free else spans * settings.max_departure,
        spans * signal * (not free),
        predictive,
        seed % 2**31,
    )


@pinned
@kernel
def hand_over(
    guard: Guard, streams: StreamRows, situations: Situations, may_test: bool, choices: Choices
) -> bool:
    """Settle the source of each choice, and put another action in its place where it is due.

    Returns whether any has a test signal.
    """
    any_testing = False
    for row, stream in enumerate(situations.stream):
        facts, choice, action = streams.facts[stream], choices.facts[row], choices.action[row]
        actuators, last = streams.actuators[stream], last_action(streams, stream)
        if guard.predictive:
            choice.at_random, choice.value, choice.value_std = False, np.nan, np.nan
        base, own = base_of(guard, streams, stream, last), action.copy()
        choice.source = source_of(guard, facts, choice, actuators, may_test)
        change_hands(guard, facts, not choice.reason and not facts.observes)
        testing = choice.reason != 0 and choice.source == EXPLORE
        if choice.reason:
            copy(base, action)
        if testing:
            add_signal(guard, facts, stream, actuators, action)
            any_testing = True
        ramped = ramp(guard, facts, actuators, choice.reason == FAILING, last, action)
        reach = guard.signal if testing and not ramped else guard.departure
        bounds, index = (
            around(guard, base, reach, testing or not np.isnan(actuators[0].fallback)),
            -1,
        )
        for part in range(len(action)):
            action[part] = min(max(action[part], bounds[0, part]), bounds[1, part])
        if len(guard.listed):
            stands_in = choice.reason != 0 and not testing
            index = rounded(guard, situations.allowed[row], bounds, base, action, stands_in)
        if choice.reason or guard.predictive or not same_as_float32(action, own):
            choice.index, choice.probability, choice.at_random = index, np.nan, testing
        if index < 0 and len(guard.listed) and not (choice.reason and not testing):
            choice.source, choice.at_random = stand_in_source(actuators), False
    return any_testing


@lean_kernel
def change_hands(guard: Guard, facts: Any, in_charge: bool) -> None:
    # A learner with no fallback starts as it always has, with whatever action it likes.
    smooth = guard.predictive or facts.has_fallback or not in_charge
    if in_charge != facts.in_charge and facts.steps and not facts.observes:
        facts.ramp_steps = RAMP_STEPS * smooth
        facts.handbacks += facts.in_charge
    facts.in_charge, facts.test_steps = in_charge, facts.test_steps * (not in_charge)


@kernel
def base_of(guard: Guard, streams: StreamRows, stream: int, last: Floats) -> Floats:
    """The fallback, or else the action to hold: the last one, less any test signal."""
    facts, base = streams.facts[stream], np.empty(len(last))
    tested = streams.choice[stream].reason and streams.choice[stream].source == EXPLORE
    tested = tested and same_as_float32(last, streams.chosen[stream])
    for part, actuator in enumerate(streams.actuators[stream]):
        if not np.isnan(actuator.fallback):
            actuator.held = actuator.fallback
        elif not tested:
            actuator.held = last[part]
        base[part] = min(max(actuator.held, guard.bounds[0, part]), guard.bounds[1, part])
        if not facts.in_charge:
            follow_loop(actuator, base[part], facts.steps)
    return base


@lean_kernel
def stand_in_source(actuators: Any) -> int:
    return HOLD if np.isnan(actuators[0].fallback) else FALLBACK


@lean_kernel
def source_of(guard: Guard, facts: Any, choice: Any, actuators: Any, may_test: bool) -> int:
    if not choice.reason:
        return EXPLORE if choice.at_random else POLICY
    uninformed = choice.reason == UNINFORMED or choice.reason == UNTRIED
    if uninformed and may_test and guard.signal[0] and not facts.observes:
        return EXPLORE
    return stand_in_source(actuators)


@kernel
def add_signal(guard: Guard, facts: Any, stream: int, actuators: Any, action: Floats) -> None:
    """Its draws follow from the counts, so that it has no generator to store."""
    rng = np.full(1, np.uint64((guard.seed << 32) + (stream << 24) * 7919 + facts.steps * 104_729))
    for part, actuator in enumerate(actuators):
        action[part] += next_signal(actuator, guard.signal[part], facts.test_steps, rng)
    facts.test_steps += 1


@lean_kernel
def ramp(
    guard: Guard, facts: Any, actuators: Any, failing: bool, last: Floats, action: Floats
) -> bool:
    """Slow the action after a change of hands. Returns whether that still takes effect.

    A policy's ramp steepens, as it plans on being quick. A new setpoint is a reason to move.
    What a failing policy did is undone as fast as it was done.
    """
    steepness, slowed = 1 + (RAMP_STEPS - facts.ramp_steps) * facts.in_charge, False
    for part, actuator in enumerate(actuators):
        most = max(steepness * guard.ramp[part], actuator.stride * failing)
        if facts.ramp_steps and not facts.new_setpoint and abs(action[part] - last[part]) > most:
            action[part], slowed = last[part] + np.sign(action[part] - last[part]) * most, True
        own_move = abs(action[part] - last[part]) * facts.in_charge
        actuator.stride = max(own_move, actuator.stride * (1 - 1 / RAMP_STEPS))
    facts.ramp_steps = facts.ramp_steps - 1 if slowed else 0
    return slowed


@kernel
def around(guard: Guard, base: Floats, reach: Floats, binding: bool) -> Floats:
    """(2, actions): the actions' range, within `reach` of `base` if that is `binding`."""
    bounds = guard.bounds.copy()
    for part in range(len(base) * binding):
        bounds[0, part] = max(bounds[0, part], base[part] - reach[part])
        bounds[1, part] = min(bounds[1, part], base[part] + reach[part])
    return bounds


@kernel
def rounded(
    guard: Guard, allowed: Bools, bounds: Floats, base: Floats, action: Floats, stands_in: bool
) -> int:
    """Round `action` to an allowed value within `bounds`, and return its index.

    The plant's own action may lie between the values. It stays so, at index −1, unless the request
    restricts them.
    """
    within, slack = allowed.copy(), 1e-6 * guard.spans
    for index, option in enumerate(guard.listed):
        for part in range(len(option)):
            within[index] &= (
                bounds[0, part] - slack[part] <= option[part] <= bounds[1, part] + slack[part]
            )
    if allowed.all() and (not within.any() or (stands_in and same_as_float32(action, base))):
        copy(base, action)
        return -1
    index = nearest_allowed(action, guard.listed, guard.spans, within if within.any() else allowed)
    copy(guard.listed[index], action)
    return index
