"""Would exod do better than the plant's present controller? Both meet the log's own disturbances.

Under other actions, the plant would have read as it did, plus its response to the difference. That
response is taken from each of the plausible plants in turn, while the policy has only the model.
"""

from typing import NamedTuple

import numpy as np

from exod.config import Settings
from exod.dynamics.linear import advanced, at_rest, step_linear, unbounded
from exod.dynamics.memory import PlantMemory, effective
from exod.dynamics.model import PlantModel, workspace
from exod.dynamics.verdicts import VERDICTS
from exod.numeric.arrays import Bools, Floats, Ints, contiguous
from exod.numeric.compile import kernel
from exod.numeric.fits import FailedFit, attempt
from exod.plant.description import PlantDescription
from exod.policies.choice import nearest_allowed
from exod.policies.predictive import observer as observers
from exod.policies.predictive.design import READY_DOUBT, Design, design_of, output_weights
from exod.policies.predictive.planning import Aim, free_response, plan
from exod.policies.predictive.rounding import carry_rounding
from exod.policies.predictive.rules import Rules, rules_of
from exod.policies.predictive.watched import LoopLog

# After a break the logged actions stand for this long, and for the model's memory.
SETTLING = 30
LEAST_STEPS = 200
BLOCKS, RESAMPLES = 10, 200
INTERVAL = 0.05, 0.95


class Forecast(NamedTuple):
    """exod's mean absolute error over the present controller's, and a 90% interval."""

    ratio: float
    low: float
    high: float


class Comparison(NamedTuple):
    forecast: Forecast | None
    reason: str | None = None  # why there is none
    log: LoopLog | None = None
    simulated: LoopLog | None = None  # exod's run on the model's own plant


def compare(
    model: PlantModel, plant: PlantDescription, settings: Settings, log: LoopLog
) -> Comparison:
    if model.obstacle:
        return Comparison(None, VERDICTS[model.obstacle].advice)
    design = attempt("policy", lambda: design_of(model, plant, settings.smoothness))
    if isinstance(design, FailedFit) or design.doubt > READY_DOUBT:
        return Comparison(
            None,
            "The log does not show well enough what the actions do. Record more or larger changes "
            "of the setpoints, or small steps added to each action.",
        )
    log, targets = contiguous(log), plant.targets
    times = np.arange(len(log.follows))
    stale = ~log.follows | np.isnan(np.roll(log.setpoints, 1, axis=0)[:, targets]).any(axis=1)
    ages = times - np.maximum.accumulate(times * stale)
    ours = ages > model.memory.reach + SETTLING
    counted = ours & ~np.isnan(log.next_obs[:, targets]).all(axis=1)
    if counted.sum() < LEAST_STEPS:
        return Comparison(
            None,
            f"It takes {LEAST_STEPS} more or less unbroken steps under the plant's own controller, "
            "with setpoints.",
        )
    runs = [
        log._replace(action=log.action.copy(), next_obs=log.next_obs.copy())
        for _ in range(1 + len(model.linear_errors))
    ]
    free, rules = unbounded(model.memory), rules_of(model, plant, settings)
    for run, error in zip(runs, [0.0, *model.linear_errors], strict=True):
        simulate(design, rules, model, Plausible(free, model.linear + error), ages, ours, run)
    weights = output_weights(model, plant)[targets]
    errors = [
        np.nan_to_num(np.abs(run.next_obs[1:] - run.setpoints[:-1])[counted[1:]][:, targets])
        @ weights
        for run in (log, *runs)
    ]
    if not errors[0].any():
        return Comparison(None, "The present controller makes no error to improve on.")
    return Comparison(resampled(errors[0], np.array(errors[1:])), None, log, runs[0])


def resampled(logged: Floats, simulated: Floats) -> Forecast:
    """Over the plausible plants, and over stretches of the log, as the future will have others."""
    cuts = np.linspace(0, len(logged), BLOCKS, endpoint=False).astype(np.int64)
    counts = np.random.default_rng(0).multinomial(BLOCKS, np.full(BLOCKS, 1 / BLOCKS), RESAMPLES).T
    ours, theirs = (np.add.reduceat(one, cuts, axis=-1) @ counts for one in (simulated, logged))
    low, high = np.quantile(ours / np.maximum(theirs, 1e-100), INTERVAL)
    ratio = np.median(simulated.sum(axis=1)) / logged.sum()
    return Forecast(float(ratio), float(min(low, ratio)), float(max(high, ratio)))


class Plausible(NamedTuple):
    memory: PlantMemory
    linear: Floats


@kernel
def simulate(
    design: Design,
    rules: Rules,
    model: PlantModel,
    plant: Plausible,
    ages: Ints,
    ours: Bools,
    run: LoopLog,
) -> None:
    """Turn the log `run` into the policy's, which chooses the action wherever `ours`."""
    p, actions, memory = len(model.sensors), run.action.shape[1], model.memory
    space, estimate = workspace(model), np.zeros(design.observer.gain.shape[0])
    past, apart = at_rest(memory), at_rest(memory)
    departure, change, intent = np.zeros(p), np.zeros(actions), np.zeros(actions)
    allowed, remainder = np.ones(len(rules.listed), np.bool_), np.zeros(actions)
    for t in range(len(ages)):
        if not ages[t]:
            past, apart, departure = at_rest(memory), at_rest(memory), np.zeros(p)
            observers.restart(
                estimate,
                np.where(np.isnan(run.next_obs[t]), model.input_centres[:p], run.next_obs[t]),
            )
            continue
        action = run.action[t]
        for j in range(actions):
            change[j] = -effective(memory, p + j, action[j])
        if ours[t]:
            last = run.action[t - 1]
            carry_rounding(design, rules, allowed, last, intent, remainder)
            aim = Aim(
                run.setpoints[t - 1].copy(), last, intent, rules.bounds, rules.max_change, 1.0
            )
            plan(
                design, free_response(model, space, past, estimate, last, design.steps), aim, action
            )
            intent = action.copy()
            if len(rules.listed):
                action[:] = rules.listed[
                    nearest_allowed(intent + remainder, rules.listed, design.spans, allowed)
                ]
        for j in range(actions):
            change[j] += effective(memory, p + j, action[j])
        before, departure = departure, np.zeros(p)
        apart = step_linear(plant.memory, plant.linear, apart, before, change, departure)
        run.next_obs[t] += departure
        past = advanced(memory, past, estimate[:p], action)
        observers.observe(design.observer, model, space, past, action, run.next_obs[t], estimate)
