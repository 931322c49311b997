"""A hidden value's gain in the score, counted only as far as the value looks like drift.

The model's own error gains too. But it is small beside the model's terms, or it does not last, or
the actions forecast it, or an observed value could stand in for it.
"""

import math

import numpy as np

from exod.dynamics.fitting.alternation import Alternation
from exod.dynamics.fitting.design import FitData, ridge
from exod.dynamics.fitting.finish import lead_of
from exod.dynamics.fitting.score import (
    BLOCKS,
    LEAST_ERROR,
    advantage,
    forecast_losses,
    held_out_errors,
)
from exod.dynamics.memory import drivers_of, inputs_of
from exod.numeric.arrays import Floats

DRIFT_HORIZON = 12  # steps over which a value must last
SLOPE_STEPS = 6
NEGLIGIBLE = 0.007  # a size
KNOTS = 12
# An observed value that leaves more of a hidden one than this is not tried in its place.
MOST_LEFT = 0.5
# Under feedback the actions follow a real drift too, and may forecast this much of it.
FOLLOWED_SHARE = 0.75


def worth_over(trial: Alternation, fit: Alternation, losses: Floats) -> float:
    """Of the value that `trial` has and `fit` lacks, less what could be a curve in the others."""
    known = fit.levels.first()
    powers = np.einsum("ti,tj,tk->tijk", known, known, known).reshape(len(known), -1)
    forecasts = trial.forecasts()
    unknown = forecasts - powers @ ridge(powers, forecasts, np.ones(len(known)))
    axis = np.linalg.eigh(unknown.T @ unknown)[1][:, -1]
    return worth(trial, unknown @ axis, axis, advantage(forecast_losses(trial), losses))


def worth(fit: Alternation, levels: Floats, axis: Floats, gain: float) -> float:
    """`levels` are the forecasts of the value along `axis`."""
    if gain <= 0:
        return 0.0
    # Plain noise that has come through an unmeasured lag would last too, so the lag is undone.
    smoothed = fit.levels.mean @ axis
    upstream = smoothed + lead_of(fit) * np.diff(smoothed, prepend=smoothed[0]) * ~fit.starts
    lasting = min(lasting_share(one, fit.data) for one in (levels, upstream))
    unforced = unexplained_by_actions(fit, levels) / (1.0 - FOLLOWED_SHARE)
    size = min(max(size_of(fit, levels, axis) - NEGLIGIBLE, 0.0), 1.0)
    if size and lasting:
        gain = max(min(gain, gain_over_state(fit, axis)), 0.0)
    # The model's errors gain something in every output.
    gain /= math.sqrt(len(fit.ma1_coefficients))
    return gain * size * lasting**3 * min(unforced, 1.0)


def lasting_share(levels: Floats, data: FitData) -> float:
    """How much of the value its own past forecasts, held or carried on along its slope.

    An error tied to the state ends with its episode, so the steps across a restart count for half.
    """
    span, runs = DRIFT_HORIZON + SLOPE_STEPS, np.cumsum(data.starts)
    times = span + np.flatnonzero(runs[span:] == runs[:-span])
    if not len(times):
        return 0.0
    last, ages = levels[times - DRIFT_HORIZON], data.ages[times]
    rise = (last - levels[times - span]) * DRIFT_HORIZON / SLOPE_STEPS
    missed = (levels[times] - [last, last + rise]) ** 2 / (levels.var() + 1e-30)
    restarted = missed[:, (ages < DRIFT_HORIZON) & (ages > 3)]
    parts = [missed, restarted] if restarted.shape[1] >= 4 * DRIFT_HORIZON else [missed]
    return float(np.mean([max(1.0 - part.mean(axis=1).min(), 0.0) for part in parts]))


def size_of(fit: Alternation, levels: Floats, axis: Floats) -> float:
    """The value's greatest effect on an output, as a share of the largest term there."""
    raw, weight = fit.design.raw, np.minimum(fit.noise.weight, 1.0)
    effect = raw @ np.tensordot(fit.weights[:, 1:], axis, (1, 0)) * levels[:, None]
    # Curved terms may cancel each other, so the model is split into its linear part and the rest.
    plain, usual = raw[:, : len(fit.linear)], raw @ fit.weights[:, 0]
    linear = ridge(plain, usual, weight)
    terms = (np.average(plain[:, 1:] ** 2, 0, weight)[:, None] * linear[1:] ** 2).max(axis=0)
    largest = np.maximum(terms, np.average((usual - plain @ linear) ** 2, 0, weight))
    return float(np.sqrt((np.average(effect**2, 0, weight) / (largest + LEAST_ERROR**2)).max()))


def unexplained_by_actions(fit: Alternation, levels: Floats) -> float:
    """The share of `levels` that no curve in the actions and their memory forecasts.

    The state is kept from this rival, since with the actions it would reconstruct any drift.
    """
    memory = fit.data.units.memory
    inputs = fit.design.raw[:, 1 : len(fit.linear)][
        :, drivers_of(memory)[inputs_of(memory)["source"]]
    ]
    shares = np.linspace(0, 1, max(KNOTS // inputs.shape[1], 2), endpoint=False)
    hinges = np.maximum(inputs[:, None] - np.quantile(inputs, shares, axis=0), 0.0)
    columns = np.column_stack([levels, hinges.reshape(len(inputs), -1), np.ones(len(levels))])
    errors = held_out_errors(columns, fit.noise.weight, len(levels) // BLOCKS + 1)
    return float(np.median(errors**2) / (np.median((levels - np.median(levels)) ** 2) + 1e-30))


def gain_over_state(fit: Alternation, axis: Floats) -> float:
    """Over the same model with a curve in one observed value in place of the hidden one.

    A body that has fallen over obeys other laws for as long as it lies, but its pose shows that.
    """
    smoothed, ones = fit.levels.mean @ axis, np.ones(len(fit.starts))

    def errors_of(values: Floats) -> Floats:
        knots = np.linspace(values.min(), values.max(), KNOTS, endpoint=False)
        hinges = np.maximum(values[:, None] - knots, 0.0)
        return held_out_errors(np.column_stack([smoothed, hinges, ones]), ones)

    observed = fit.design.raw[:, 1 : 1 + len(fit.ma1_coefficients)]
    errors = min(map(errors_of, observed.T), key=np.var)
    if errors.var() >= MOST_LEFT * smoothed.var():
        return math.inf
    levels = fit.forecasts()
    rival = fit.with_levels(levels + np.outer(smoothed - errors - levels @ axis, axis))
    rival.grow_around_levels(2)
    return advantage(forecast_losses(fit, levels), forecast_losses(rival, rival.levels.mean))
