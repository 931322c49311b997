"""One whole fit: a pure function of the sample and of the model before it."""

from typing import NamedTuple

import numpy as np

from exod.config.tracking import TrackingSettings
from exod.dynamics.fitting.alternation import Alternation
from exod.dynamics.fitting.best import best_fit, labelled_fit, model_of
from exod.dynamics.fitting.gauge import align
from exod.dynamics.fitting.units import in_own_units
from exod.dynamics.model import MAX_HIDDEN, TAILS, PlantModel
from exod.estimation import hindsight
from exod.estimation.embedding import variants
from exod.estimation.embedding.recursion import Embedder
from exod.estimation.estimates import MEAN
from exod.estimation.reservoir import FitSample
from exod.numeric.arrays import Floats, contiguous
from exod.numeric.fits import require_finite
from exod.numeric.scales import copied

FIRST_MODEL_ERROR = 0.1**2
LEAST_MODEL_ERROR = 0.02**2


class Fitted(NamedTuple):
    model: PlantModel
    embedder: Embedder
    labels: Floats


def fit_sample(sample: FitSample, old: PlantModel, settings: TrackingSettings, seed: int) -> Fitted:
    units, inputs, data = in_own_units(sample.transitions, sample.starts)
    before = levels_under(old, sample)
    most = settings.max_hidden if settings.tracker == "filter" else 0
    known = scale_labels(sample, before, old)
    if not old.fits and known.size and np.isfinite(known).all():
        fit = labelled_fit(data, known)
    else:
        fit = best_fit(data, before, old, sample.embedding_estimates, most)
    same_meaning = align(fit, known)
    model_error = estimate_model_error(fit, before, sample) if same_meaning else FIRST_MODEL_ERROR
    model = model_of(fit, units, old, same_meaning, model_error)
    labels = np.full((len(inputs), MAX_HIDDEN), np.nan)
    labels[:, : fit.k] = fit.levels.mean
    if same_meaning:
        labels = np.where(np.isnan(sample.labels), labels, sample.labels)
    if settings.tracker == "paper":
        obs_scales = copied(units.inputs, slice(data.change.shape[1]))
        next_obs = obs_scales.apply(sample.transitions.next_obs)
        embedder = variants.paper_embedder(settings, inputs, next_obs, sample.starts, seed)
    else:
        errors = shrunk(fit.errors @ fit.noise.whitener)
        embedder = variants.residual_embedder(settings, inputs, errors, sample.starts, seed)
    require_finite((model, embedder))
    return contiguous(Fitted(model if most else model._replace(published=1), embedder, labels))


def scale_labels(sample: FitSample, before: Floats, old: PlantModel) -> Floats:
    """What the new fit's values must match. With no old model, a sample may have no label."""
    if not old.fits:
        return sample.labels[:, ~np.isnan(sample.labels).all(axis=0)]
    known = sample.labels[:, : old.k]
    return np.where(np.isnan(known), before, known)


def levels_under(model: PlantModel, sample: FitSample) -> Floats:
    if not model.k:
        return np.zeros((len(sample.rows), 0))
    run = sample.transitions._replace(stream=np.cumsum(sample.starts))
    return hindsight.filtered(model, run, smooth=True)[:, MEAN : MEAN + model.k]


def estimate_model_error(fit: Alternation, before: Floats, sample: FitSample) -> float:
    """The model's own error, judged by how far this fit moves the last on samples new to it."""
    unseen = np.isnan(sample.labels[:, 0])
    if not before.shape[1] or not unseen.any():
        return FIRST_MODEL_ERROR
    moved = (fit.levels.mean[unseen, : before.shape[1]] - before[unseen]) ** 2
    # The 80th centile of a Gaussian's square is its variance over 0.6.
    return float(np.quantile(moved, 0.8)) * 0.6 + LEAST_MODEL_ERROR


def shrunk(errors: Floats) -> Floats:
    """Cut to a bounded length, as on the online path."""
    return errors / np.sqrt(1 + (errors**2).sum(axis=1, keepdims=True) / (TAILS + errors.shape[1]))
