"""One whole fit: a pure function of the sample and of the model before it."""

from typing import NamedTuple

import numpy as np

from exod.config.tracking import TrackingSettings
from exod.numeric.arrays import Floats
from exod.numeric.transitions import FOLLOWS, MAX_HIDDEN, MEAN
from exod.tracking import hindsight, variants
from exod.tracking.alternation import Alternation
from exod.tracking.bank import mode_noises
from exod.tracking.blas import one_thread
from exod.tracking.design import Data, inverted
from exod.tracking.discovery import FURTHER_GAIN, all_slight, standing_only, with_all_values
from exod.tracking.embedding import Embedder
from exod.tracking.features import atoms_of
from exod.tracking.filter import TAILS
from exod.tracking.gauge import align
from exod.tracking.memory import Sample
from exod.tracking.model import Model
from exod.tracking.rivals import blind_weights, is_own_lag
from exod.tracking.scales import Scales, principal_axes, robust_scales

# A sample this many deviations out is left out of a fit.
WILD = 50.0
FIRST_BLUR = 0.1**2
LEAST_BLUR = 0.02**2


class Fitted(NamedTuple):
    model: Model
    embedder: Embedder
    labels: Floats


class Units(NamedTuple):
    inputs: Scales
    change: Scales
    axes: Floats


def fit_sample(sample: Sample, old: Model, settings: TrackingSettings, seed: int) -> Fitted | None:
    """None if the arithmetic fails, which leaves the old model in place."""
    with one_thread(), np.errstate(all="ignore"):
        try:
            fitted = fit_both_stages(sample, old, settings, seed)
        except (np.linalg.LinAlgError, ArithmeticError):
            return None
    return fitted if finite((fitted.model, fitted.embedder)) else None


def finite(value: object) -> bool:
    if isinstance(value, tuple):
        return all(finite(part) for part in value)
    return bool(np.isfinite(np.asarray(value)).all())


def fit_both_stages(sample: Sample, old: Model, settings: TrackingSettings, seed: int) -> Fitted:
    units, inputs, data = in_own_units(sample)
    before, known = levels_under(old, sample), sample.labels[:, : old.k]
    most = settings.max_hidden if settings.tracker == "filter" else 0
    fit = best_fit(data, before, old, sample.hints, most)
    same_meaning = align(fit, np.where(np.isnan(known), before, known))
    blur = blur_of(fit, before, sample) if same_meaning else FIRST_BLUR
    model = model_of(fit, units, old, same_meaning)._replace(blur=blur)
    labels = np.full((len(inputs), MAX_HIDDEN), np.nan)
    labels[:, : fit.k] = fit.levels.mean
    if same_meaning:
        labels = np.where(np.isnan(sample.labels), labels, sample.labels)
    if settings.tracker == "paper":
        obs_scales = Scales(*(part[: len(fit.echo)] for part in units.inputs))
        next_obs = obs_scales.apply(sample.transitions.next_obs)
        embedder = variants.paper_embedder(settings, inputs, next_obs, sample.starts, seed)
    else:
        errors = tamed(fit.errors @ fit.noise.whitener)
        embedder = variants.residual_embedder(settings, inputs, errors, sample.starts, seed)
    return Fitted(model if most else model._replace(published=1), embedder, labels)


def best_fit(data: Data, before: Floats, old: Model, hints: Floats, most: int) -> Alternation:
    if not old.fits:
        return with_all_values(fresh_fit(data), hints, most)
    fit = continued_fit(data, before, old)
    if not (old.young or all_slight(fit)):
        return with_all_values(fit, hints, most)
    # A drift that was first found when it was barely visible may keep the wrong shape it got then.
    fresh = with_all_values(fresh_fit(data), np.zeros_like(hints), most)
    margin = FURTHER_GAIN * len(hints)
    if fresh.k == fit.k > 0:
        better = fresh.forecast_cost(fit.noise) < fit.forecast_cost(fit.noise) - margin
    else:
        better = fresh.cost() < fit.cost() - margin
    return fresh if (better or all_slight(fit)) and fresh.k >= fit.k else fit


def fresh_fit(data: Data) -> Alternation:
    fit = Alternation(data)
    fit.improve(1, grow=False)
    fit.improve(4)
    return fit


def continued_fit(data: Data, before: Floats, old: Model) -> Alternation:
    """The best fit with the old model's hidden values, less any that no longer stand."""
    fit = Alternation(data, old.terms, old.whitener[0].copy()).with_levels(before)
    fit.improve(1, grow=False)
    fit.polish()
    return standing_only(fit)


def levels_under(model: Model, sample: Sample) -> Floats:
    if not model.k:
        return np.zeros((len(sample.rows), 0))
    run = sample.transitions._replace(stream=np.cumsum(sample.starts))
    return hindsight.filtered(model, run, smooth=True)[:, MEAN : MEAN + model.k]


def blur_of(fit: Alternation, before: Floats, sample: Sample) -> float:
    """The model's own error, judged by how far this fit moves the last on samples new to it."""
    unseen = np.isnan(sample.labels[:, 0])
    if not before.shape[1] or not unseen.any():
        return FIRST_BLUR
    moved = (fit.levels.mean[unseen, : before.shape[1]] - before[unseen]) ** 2
    # The 80th centile of a Gaussian's square is its variance over 0.6.
    return float(np.quantile(moved, 0.8)) * 0.6 + LEAST_BLUR


def tamed(errors: Floats) -> Floats:
    """Cut to a sane length, as on the online path."""
    return errors / np.sqrt(1 + (errors**2).sum(axis=1, keepdims=True) / (TAILS + errors.shape[1]))


def in_own_units(sample: Sample) -> tuple[Units, Floats, Data]:
    run = sample.transitions
    raw_inputs, raw_change = np.hstack([run.obs, run.action]), run.next_obs - run.obs
    input_scales, change_scales = robust_scales(raw_inputs), robust_scales(raw_change)
    inputs, change = input_scales.apply(raw_inputs), change_scales.apply(raw_change)
    sane = np.abs(np.hstack([inputs, change])).max(axis=1) < WILD
    inputs[~sane], change[~sane] = 0.0, 0.0
    axes = principal_axes(inputs, run.obs.shape[1])
    follows = (run.flags & FOLLOWS > 0) & ~sample.starts
    atoms = atoms_of(np.hstack([inputs, inputs @ axes.T]))
    data = Data(atoms, change, sample.starts, follows, sane, inputs.shape[1])
    return Units(input_scales, change_scales, axes), inputs, data


def model_of(fit: Alternation, units: Units, old: Model, same_meaning: bool) -> Model:
    features = fit.design.raw * np.sqrt(fit.noise.weight)[:, None]
    weights = np.concatenate([fit.weights, blind_weights(fit)[:, None]], axis=1)
    return Model(
        scales=np.hstack([units.inputs, units.change]),
        axes=np.ascontiguousarray(units.axes),
        terms=fit.terms,
        weights=np.ascontiguousarray(weights.transpose(1, 2, 0)),
        leverage=inverted(features.T @ features + np.eye(len(fit.terms))),
        whitener=np.ascontiguousarray(np.vstack([fit.echo, fit.noise.whitener.T])),
        process=mode_noises(fit.process),
        spread=float(fit.spread),
        blur=FIRST_BLUR,
        published=max(fit.k, old.published),
        own_lag=int(fit.k and is_own_lag(fit)),
        epoch=old.epoch + (not same_meaning),
        fits=old.fits + 1,
        born=old.born if old.fits and same_meaning and fit.k == old.k else old.fits + 1,
    )
