"""From a finished fit to a PlantModel."""

from itertools import product

import numpy as np

from exod.dynamics.fitting.alternation import Alternation
from exod.dynamics.fitting.design import STRONG_FEEDBACK, Units, inverted, ridge, superposed
from exod.dynamics.fitting.doubt import plausible_errors
from exod.dynamics.fitting.newton import MOST_PRUNED
from exod.dynamics.memory import inputs_of, mean_lags
from exod.dynamics.model import PlantModel
from exod.dynamics.modes import mode_noises
from exod.numeric.arrays import Floats

# An estimate may leave the range that the fit saw by this many times its width.
OVERSHOOT = 1.0
# Steps. A plant that delays its actions is taken to delay v a little, too.
MOST_LEAD, LEAST_LEAD = 20.0, 2.0
FEEDBACK_BIAS = 0.06  # of each linear weight
# Successive fits share most of their samples and terms, so only a part of their error shows.
UNSEEN_ERROR, LEAST_MODEL_ERROR = 1.8, 0.03**2


def model_of(
    fit: Alternation, old: PlantModel, same_meaning: bool, model_error: Floats
) -> PlantModel:
    """`old` has the present sensors."""
    confounding = confounding_variance(fit)
    units, features = fit.data.units, fit.design.raw * np.sqrt(fit.noise.weight)[:, None]
    weights = np.concatenate([fit.weights, blind_weights(fit)[:, None]], axis=1)
    gram = features.T @ features
    leverage = inverted(gram + np.eye(len(gram)))
    low, high = fit.levels.mean.min(axis=0), fit.levels.mean.max(axis=0)
    kept = old.fits and same_meaning and fit.k == old.k
    return old._replace(
        memory=units.memory,
        input_centres=units.inputs.centre,
        input_gains=units.inputs.gain,
        change_scales=units.change,
        axes=units.axes,
        terms=fit.terms,
        weights=weights.transpose(1, 2, 0),
        leverage=leverage,
        usual_leverage=float(np.vdot(leverage, gram) / max(fit.noise.weight.sum(), 1.0)),
        ma1_coefficients=fit.ma1_coefficients,
        linear=unscaled(linear_weights(fit), units),
        linear_errors=unscaled(plausible_errors(fit), units),
        whitener=fit.noise.whitener.T,
        process=mode_noises(fit.motion.noise),
        damping=fit.motion.damping,
        spread=float(fit.spread),
        lead=lead_of(fit),
        bounds=np.array([low - OVERSHOOT * (high - low), high + OVERSHOOT * (high - low)]),
        model_error_variance=LEAST_MODEL_ERROR + UNSEEN_ERROR * (model_error + confounding),
        epoch=old.epoch + (not same_meaning),
        fits=old.fits + 1,
        discovered_at=old.discovered_at if kept else old.fits + 1,
    )


def blind_weights(fit: Alternation) -> Floats:
    """(features, p): what a model that ignores v would add to W₀."""
    drift = superposed(fit.levels.mean, fit.effects[:, 1:])
    weights = np.zeros_like(fit.weights[:, 0])
    for outputs, features in fit.design.groups:
        weights[:, outputs] = ridge(features, drift[:, outputs], fit.noise.weight)
    return weights


def linear_weights(fit: Alternation) -> Floats:
    """(inputs, p): the linear model nearest to W₀ over the sample."""
    raw = fit.design.raw
    return ridge(raw[:, : len(fit.linear)], raw @ fit.weights[:, 0], fit.noise.weight)[1:]


def unscaled(weights: Floats, units: Units) -> Floats:
    gain = units.change.gain
    return weights * units.inputs.gain[:, None] / np.where(gain, gain, np.inf)


def lead_of(fit: Alternation) -> float:
    """The mean lag of the actions' paths, dead times aside, to the outputs that v moves.

    No log shows where v enters. It is taken to join the actions, and to pass through the same lags.
    """
    memory, p = fit.data.units.memory, len(fit.ma1_coefficients)
    if not len(memory.channels):
        return 0.0
    inputs, lags, shares = inputs_of(memory), [0.0], [1e-9]
    effects = (fit.noise.whitened(fit.effects[:, 1:]) ** 2).sum(axis=(0, 1))
    for i, source in product(range(p), range(p, len(memory.rings) - 1)):
        weights = fit.weights[1 : len(fit.linear), 0, i] * (inputs["source"] == source)
        gains = weights * fit.data.units.inputs.gain
        if gains.sum():
            waits = inputs["delay"] - inputs["delay"][weights != 0].min() + mean_lags(inputs)
            lags.append(np.clip(gains @ waits / gains.sum(), 0.0, MOST_LEAD))
            shares.append(effects[i] * weights.sum() ** 2)
    return LEAST_LEAD + float(np.average(lags, weights=shares))


def confounding_variance(fit: Alternation) -> Floats:
    """(k,): what errors in the weights add to v's. The filter takes their slow part for drift.

    A small model's come from its curvature. Feedback adds a bias, which that does not show.
    """
    if not fit.k:
        return np.zeros(0)
    fit.smooth()
    quadratic, total = fit.quadratic(), np.zeros(fit.k)

    def absorbed(step: Floats) -> Floats:
        levels = quadratic.absorbed(fit.design.effects(step))
        return levels - levels.mean(axis=0)

    if np.count_nonzero(fit.weights) <= MOST_PRUNED:
        _, units, covariance = quadratic.covariance(fit.weights)
        moves = np.array([absorbed(unit * (np.arange(1 + fit.k) == 0)[:, None]) for unit in units])
        total += np.abs(np.mean(moves * np.tensordot(covariance, moves, 1), axis=1).sum(axis=0))
    for term in range(1, len(fit.linear)) if fit.data.feedback > STRONG_FEEDBACK else ():
        step = np.zeros_like(fit.weights)
        step[term, 0] = FEEDBACK_BIAS * fit.weights[term, 0]
        total += absorbed(step).var(axis=0)
    return total
