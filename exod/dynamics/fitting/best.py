"""The better of a fresh fit and one that continues from the last model, as a PlantModel."""

import numpy as np

from exod.dynamics.fitting.alternation import Alternation
from exod.dynamics.fitting.design import FitData, inverted
from exod.dynamics.fitting.discovery import (
    FURTHER_GAIN,
    all_slight,
    supported_only,
    with_all_values,
)
from exod.dynamics.fitting.rivals import blind_weights, is_own_lag
from exod.dynamics.fitting.units import Units
from exod.dynamics.model import PlantModel
from exod.dynamics.modes import mode_noises
from exod.numeric.arrays import Floats


def best_fit(
    data: FitData, before: Floats, old: PlantModel, embedding_estimates: Floats, most: int
) -> Alternation:
    if not old.fits:
        return with_all_values(fresh_fit(data), embedding_estimates, most)
    fit = continued_fit(data, before, old)
    if not (old.young or all_slight(fit)):
        return with_all_values(fit, embedding_estimates, most)
    # A drift that was first found when it was barely visible may keep the wrong shape it got then.
    fresh = with_all_values(fresh_fit(data), np.zeros_like(embedding_estimates), most)
    margin = FURTHER_GAIN * len(embedding_estimates)
    if fresh.k == fit.k > 0:
        better = fresh.forecast_cost(fit.noise) < fit.forecast_cost(fit.noise) - margin
    else:
        better = fresh.cost() < fit.cost() - margin
    return fresh if (better or all_slight(fit)) and fresh.k >= fit.k else fit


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
    fit = Alternation(data, old.terms, old.ma1_coefficients.copy()).with_levels(before)
    fit.improve(1, grow=False)
    fit.polish()
    return supported_only(fit)


def model_of(
    fit: Alternation, units: Units, old: PlantModel, same_meaning: bool, model_error_variance: float
) -> PlantModel:
    features = fit.design.raw * np.sqrt(fit.noise.weight)[:, None]
    weights = np.concatenate([fit.weights, blind_weights(fit)[:, None]], axis=1)
    return PlantModel(
        input_scales=units.inputs,
        change_scales=units.change,
        axes=units.axes,
        terms=fit.terms,
        weights=weights.transpose(1, 2, 0),
        leverage=inverted(features.T @ features + np.eye(len(fit.terms))),
        ma1_coefficients=fit.ma1_coefficients,
        whitener=fit.noise.whitener.T,
        process=mode_noises(fit.process),
        spread=float(fit.spread),
        model_error_variance=model_error_variance,
        published=max(fit.k, old.published),
        own_lag=int(fit.k and is_own_lag(fit)),
        epoch=old.epoch + (not same_meaning),
        fits=old.fits + 1,
        discovered_at=old.discovered_at
        if old.fits and same_meaning and fit.k == old.k
        else old.fits + 1,
    )
