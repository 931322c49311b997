"""The score that chooses among fits: how well each forecasts samples that it was not fitted on.

It looks one step ahead. Under feedback the later actions tell of the drift, so a longer forecast
favours a model of the controller over one of the plant.
"""

import numpy as np

from exod.dynamics.fitting.alternation import JUMP_PRICE, Alternation
from exod.dynamics.fitting.design import RIDGE
from exod.dynamics.memory import drivers_of, has_dead_time, inputs_of
from exod.dynamics.model import TAILS
from exod.numeric.arrays import Floats

FOLDS, STRETCH = 5, 16  # the folds take turns, in stretches of so many samples
BLOCKS = 20  # for a standard error
# Errors below this share of an output's change are beneath notice.
LEAST_ERROR = 0.01
# What each weight must gain for each sample under feedback. Needless ones gain a little there by
# forecasting the drift from the actions, and that does not fade as the sample grows.
PARSIMONY, NONLINEAR_PARSIMONY = 0.03, 0.09
# What a weight on the memory must gain in any case. An output's last change holds the drift itself.
MEMORY_PARSIMONY, OUTPUT_MEMORY_PARSIMONY = 0.015, 0.3


def forecast_losses(fit: Alternation, levels: Floats | None = None) -> Floats:
    """−2 log likelihood of each sample's change, given its inputs and the forecast of v, or NaN.

    The weights are refitted without the sample's fold. The terms were chosen on all the folds, so
    their price is added. `levels` take the place of the forecasts.
    """
    data, design = fit.data, fit.design
    levels = fit.forecasts() if levels is None else levels
    drifts = fit.effects[:, 1:] * levels[:, :, None]
    price = fit.price + JUMP_PRICE * np.sum(fit.starts & ~data.starts)
    losses = np.full(len(levels), price / len(levels) + parsimony(fit))
    for outputs, features in design.groups:
        counted = data.in_range & data.fresh[:, outputs[0]]
        whitening = data.whitening(outputs[0], fit.ma1_coefficients[outputs[0]], design.follows)
        for i in outputs if counted.any() else ():
            used = features[:, fit.weights[:, :, i].any(axis=1)]
            columns = np.column_stack([design.change[:, i], used, drifts[:, :, i]])
            errors = held_out_errors(columns, fit.noise.weight)[counted]
            losses[counted] += student_losses(errors) + np.log(whitening.variance[counted])
    return np.where(data.in_range, losses, np.nan)


def parsimony(fit: Alternation) -> float:
    memory, taken = fit.data.units.memory, np.count_nonzero(fit.weights, axis=(1, 2))
    remembered = taken[len(memory.rings) : len(fit.linear)]
    own = ~drivers_of(memory)[memory.channels["source"]]
    linear, nonlinear = (part.sum() for part in np.split(taken, [len(fit.linear)]))
    # A lone path from the drivers is what any plant has, however late it acts.
    lone = taken[1 : len(fit.linear)][drivers_of(memory)[inputs_of(memory)["source"]]].sum() == 1
    under_feedback = PARSIMONY * (linear - max(lone, prompt_paths(fit)))
    under_feedback += NONLINEAR_PARSIMONY * nonlinear
    least = MEMORY_PARSIMONY * (remembered.sum() - lone)
    least = max(fit.data.feedback * under_feedback, least)
    return float(least + OUTPUT_MEMORY_PARSIMONY * remembered[own].sum())


def prompt_paths(fit: Alternation) -> int:
    """The present actions' weights that are free under `keeps_paths`."""
    if not fit.data.keeps_paths:
        return 0
    memory, p = fit.data.units.memory, fit.weights.shape[2]
    remembered = fit.weights[len(memory.rings) : len(fit.linear)].any(axis=1)
    prompt = [not has_dead_time(memory.channels[taken]) for taken in remembered.T]
    return int(np.count_nonzero(fit.weights[1 + p : len(memory.rings), 0, prompt]))


def held_out_errors(columns: Floats, weight: Floats, stretch: int = STRETCH) -> Floats:
    """Of the regression of the first column on the others."""
    size, rounds = columns.shape[1], -(-len(columns) // (FOLDS * stretch))
    padded = np.zeros((rounds * FOLDS * stretch, size + 1))
    padded[: len(columns), :-1], padded[: len(columns), -1] = columns, weight
    folds = padded.reshape(rounds, FOLDS, stretch, -1).swapaxes(0, 1).reshape(FOLDS, -1, size + 1)
    values = folds[:, :, :-1]
    grams = (values * folds[:, :, -1:]).swapaxes(1, 2) @ values
    others = grams.sum(axis=0) - grams + RIDGE * np.eye(size)
    errors = values[:, :, :1] - values[:, :, 1:] @ np.linalg.solve(
        others[:, 1:, 1:], others[:, 1:, :1]
    )
    return np.asarray(errors.reshape(FOLDS, rounds, stretch).swapaxes(0, 1).ravel()[: len(columns)])


def student_losses(errors: Floats) -> Floats:
    squares = errors**2 + LEAST_ERROR**2
    variance = np.mean(np.minimum(squares, 10 * np.quantile(squares, 0.9)))
    for _ in range(4):
        variance = np.mean(squares * (TAILS + 1) / (TAILS + squares / variance))
    return np.asarray(np.log(variance) + (TAILS + 1) * np.log1p(squares / variance / TAILS))


def advantage(losses: Floats, rivals: Floats) -> float:
    """The mean by which `losses` are less, where both have one, less its standard error."""
    gains = (rivals - losses)[~np.isnan(rivals - losses)]
    if len(gains) < BLOCKS:
        return 0.0
    means = [block.mean() for block in np.array_split(gains, BLOCKS)]
    return float(gains.mean() - np.std(means) / np.sqrt(BLOCKS - 1))


def best_of(fits: list[Alternation]) -> Alternation:
    if len(fits) == 1:
        return fits[0]
    losses = np.array([forecast_losses(fit) for fit in fits])
    return fits[int(losses[:, ~np.isnan(losses).any(axis=0)].sum(axis=1).argmin())]
