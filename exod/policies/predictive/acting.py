"""The predictive policy's path for each request: observe, judge, and plan."""

from typing import Annotated, NamedTuple

import numpy as np

from exod.dynamics.linear import Past
from exod.dynamics.memory import rebuild_channels
from exod.dynamics.model import MAX_HIDDEN, PlantModel, workspace
from exod.dynamics.sensors import FRESH
from exod.estimation.bank import level
from exod.estimation.beliefs import StreamBeliefs
from exod.estimation.step import bank_of
from exod.numeric.arrays import Floats, Records
from exod.numeric.compile import kernel, lean_kernel, pinned
from exod.policies.policy import Choices, Situations
from exod.policies.predictive import monitor as monitors
from exod.policies.predictive import observer as observers
from exod.policies.predictive import support
from exod.policies.predictive.design import READY_DOUBT, TOLERATED_DOUBT, Design
from exod.policies.predictive.planning import Aim, free_response, plan
from exod.policies.predictive.rounding import carry_rounding
from exod.policies.predictive.rules import Rules
from exod.policies.sources import FAILING, NO_SETPOINT, OUT_OF_RANGE, UNINFORMED
from exod.policies.streams import StreamRows, last_action

AT_BOUND, DISAGREEMENT = 0.01, 0.1  # shares of an actuator's range


class Loops(NamedTuple):
    """What the policy keeps for each stream."""

    estimate: Annotated[Floats, "loops estimate"]
    driven_error: Annotated[Floats, "loops estimate"]
    intent: Annotated[Floats, "loops action_dim"]
    remainder: Annotated[Floats, "loops action_dim"]
    sides: Annotated[Floats, "loops obs_dim"]
    monitor: Annotated[Records, monitors.MONITOR, "loops"]


@pinned
@kernel
def act(
    designs: tuple[Design, Design],
    rules: Rules,
    model: PlantModel,
    beliefs: StreamBeliefs,
    streams: StreamRows,
    loops: Loops,
    situations: Situations,
    choices: Choices,
    refitting: bool,
) -> bool:
    """The second design is the cautious one. Returns whether the model is serving badly."""
    space, p, design, troubled = workspace(model), len(model.sensors), designs[0], False
    for row, stream in enumerate(situations.stream):
        facts, choice, monitor = streams.facts[stream], choices.facts[row], loops.monitor[stream]
        estimate, obs = loops.estimate[stream], situations.state[row, :p]
        past, last = past_of(model, beliefs, stream, facts.follows), last_action(streams, stream)
        anew = not facts.follows or monitor.fit != model.fits
        if monitor.fit != model.fits:
            monitor.fit, monitor.failures, monitor.wait = model.fits, 0, min(monitor.wait, 1)
            monitor.cautious = 0
        if not facts.follows:
            monitor.unrest = monitors.MOST_UNREST  # nothing is known yet of what pushes the plant
        if anew:
            observers.restart(estimate, obs)
        driven = observers.driven_innovations(
            design.observer, model, past, last, loops.driven_error[stream], anew
        )
        if not anew:
            readings = np.where(beliefs.readings[stream]["status"] == FRESH, obs, np.nan)
            errors = observers.observe(
                design.observer, model, space, past, last, readings, estimate
            )
            if past.steps > model.memory.reach:
                monitors.take_in(
                    monitor, errors, driven, design.observer.deviation, rules.controlled
                )
        take_hidden(model, beliefs, stream, estimate[2 * p :])
        intent, remainder = loops.intent[stream], loops.remainder[stream]
        carry_rounding(design, rules, situations.allowed[row], last, intent, remainder)
        aim = aim_of(rules, streams, stream, last, intent, monitors.unrest_of(monitor))
        if design.doubt > (TOLERATED_DOUBT if facts.in_charge else READY_DOUBT):
            choice.reason = UNINFORMED
        elif monitors.is_failing(
            monitor, beyond_limit(design, streams.setpoints[stream]), refitting
        ):
            choice.reason = FAILING
        elif not support.extend(rules.known, rules.controlled, estimate):
            choice.reason = OUT_OF_RANGE
        elif np.isnan(aim.setpoints[rules.targets[0]]):
            choice.reason = NO_SETPOINT
        else:
            course = free_response(model, space, past, estimate, last, design.steps)
            in_use = designs[min(monitor.cautious, 1)]
            choice.unmet |= plan(in_use, course, aim, choices.action[row])
            # Not isfinite, whose x − x the compiler may reassociate to zero.
            choice.reason = FAILING * (
                not abs(choices.action[row].sum() + remainder.sum()) < np.inf
            )
            loops.intent[stream] = last if choice.reason else choices.action[row]
            choices.action[row] += remainder
            watch_errors(in_use, rules, streams, loops, stream, aim, choice.unmet != 0)
        troubled |= monitor.cautious > 0 or choice.reason == FAILING
    return troubled


@kernel
def watch_errors(
    design: Design,
    rules: Rules,
    streams: StreamRows,
    loops: Loops,
    stream: int,
    aim: Aim,
    unmet: bool,
) -> None:
    facts, monitor = streams.facts[stream], loops.monitor[stream]
    if facts.new_setpoint or not facts.in_charge:
        loops.sides[stream], monitor.stalled = 0.0, 0
    if not facts.in_charge:
        return
    errors, worst, stalled = (
        aim.setpoints - loops.estimate[stream, : len(aim.setpoints)],
        0.0,
        False,
    )
    monitors.count_swings(monitor, errors, design.swing, loops.sides[stream], design.period)
    for i in rules.targets:
        worst = max(worst, abs(errors[i]) / design.swing[i])
    for j, actuator in enumerate(streams.actuators[stream]):
        action, span = aim.last[j], design.spans[j]
        at_bound = min(action - rules.bounds[0, j], rules.bounds[1, j] - action) < AT_BOUND * span
        stalled |= at_bound and abs(actuator.fallback - action) > DISAGREEMENT * span
    # A limit may be a good reason to overrule the fallback.
    excused = unmet or beyond_limit(design, streams.setpoints[stream])
    monitors.count_stall(monitor, stalled and not excused, worst, design.period)


@lean_kernel
def beyond_limit(design: Design, setpoints: Floats) -> bool:
    beyond = False
    for row in range(len(design.limit_points)):
        point = design.limit_points[row]
        beyond |= setpoints[point.output] < point.low or setpoints[point.output] > point.high
    return beyond


@kernel
def past_of(model: PlantModel, beliefs: StreamBeliefs, stream: int, follows: bool) -> Past:
    facts, channels = beliefs.facts[stream], beliefs.channels[stream]
    if facts.fit != model.fits:
        channels = channels.copy()
        rebuild_channels(model.memory, beliefs.history[stream], facts.unbroken, channels)
    return Past(beliefs.history[stream], channels, facts.unbroken * follows)


@lean_kernel
def take_hidden(model: PlantModel, beliefs: StreamBeliefs, stream: int, hidden: Floats) -> None:
    """The tracker's forecast for the next step, where it has one under this model."""
    current = beliefs.facts[stream].discovered_at == model.discovered_at
    for j in range(MAX_HIDDEN):
        now = ahead = 0.0
        if current and j < len(model.weights) - 2:
            bank = bank_of(beliefs, stream)
            now, ahead = level(bank, j, 0.0)[0], level(bank, j, 1.0)[0]
        hidden[j], hidden[MAX_HIDDEN + j] = ahead, model.damping * (ahead - now)


@kernel
def aim_of(
    rules: Rules, streams: StreamRows, stream: int, last: Floats, intent: Floats, unrest: float
) -> Aim:
    setpoints, bounds = streams.setpoints[stream].copy(), rules.bounds.copy()
    for i in rules.targets:
        if not np.isnan(setpoints[i]):
            setpoints[i] = support.supported(rules.known, i, setpoints[i])
    for j, actuator in enumerate(streams.actuators[stream]):
        if not np.isnan(actuator.fallback):
            low, high = bounds[0, j], bounds[1, j]
            centre, reach = (
                min(max(actuator.fallback, low), high),
                rules.max_departure * (high - low),
            )
            bounds[0, j], bounds[1, j] = max(low, centre - reach), min(high, centre + reach)
    return Aim(setpoints, last, intent, bounds, rules.max_change, unrest)
