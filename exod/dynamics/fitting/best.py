"""The candidates for a new model, of which the best forecaster is taken."""

from copy import copy

import numpy as np

from exod.dynamics.fitting.alternation import Alternation
from exod.dynamics.fitting.design import FitData
from exod.dynamics.fitting.discovery import supported_only, with_all_values
from exod.dynamics.fitting.lagged import lagged_fit
from exod.dynamics.fitting.score import best_of
from exod.dynamics.fitting.units import Readings, in_own_units
from exod.dynamics.fitting.worth import DRIFT_HORIZON
from exod.dynamics.model import PlantModel
from exod.numeric.arrays import Floats

SMALL_SAMPLE = 3000


def best_fit(
    readings: Readings, before: Floats, old: PlantModel, embedding_estimates: Floats, most: int
) -> Alternation:
    """`before` is v as it was known. Stage 1's estimates, which lag, are of what that left out."""
    data, guess = in_own_units(readings, old.memory), np.roll(embedding_estimates, -DRIFT_HORIZON)
    if old.fits:
        fit = continued_fit(data, before, old)
    else:
        fit = labelled_fit(data, before) if before.size else fresh_fit(data)
    # Only the best candidate is searched for more values than the last model had.
    usual = min(most, max(fit.k, 1))
    fits = [with_all_values(fit, guess, usual)]
    # A drift that was first found when it was barely visible may keep the wrong shape it got then.
    if old.k and not len(old.memory.channels) and len(guess) < SMALL_SAMPLE:
        fits.append(with_all_values(fresh_fit(data), np.zeros_like(guess), usual))
    best = best_of(fits)
    if most and (lagged := lagged_fit(readings, best, usual)):
        best = best_of([best, lagged])
    return with_all_values(best, guess, most) if best.k >= usual else best


def fresh_fit(data: FitData) -> Alternation:
    fit = Alternation(data)
    fit.improve(1, grow=False)
    fit.improve(4)
    return fit


def labelled_fit(data: FitData, labels: Floats) -> Alternation:
    """For a sample whose hidden values another model has already found."""
    fit = Alternation(data).with_levels(labels)
    fit.grow_around_levels(5)
    fit.improve(2)
    fit.polish()
    return supported_only(fit)


def continued_fit(data: FitData, before: Floats, old: PlantModel) -> Alternation:
    """The best fit with the old model's hidden values, less any that no longer stand."""
    data = data._replace(free=old.weights[0, :, : len(data.free)].T != 0)
    fit = Alternation(data, old.terms, old.ma1_coefficients.copy()).with_levels(before)
    fit.improve(1, grow=False)
    polished = copy(fit)
    polished.polish()
    best = best_of([fit, polished])
    if (supported := supported_only(best)).k == best.k:
        return supported
    return best_of([supported, supported_only(polished if best is fit else fit)])
