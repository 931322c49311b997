"""One whole fit: a pure function of the sample and of the model before it."""

from typing import NamedTuple

import numpy as np

from exod.config.tracking import TrackingSettings
from exod.dynamics.features import plain_atoms
from exod.dynamics.fitting.alternation import Alternation
from exod.dynamics.fitting.best import best_fit
from exod.dynamics.fitting.excitation import excitation_of, feedback_of, obstacle_of
from exod.dynamics.fitting.finish import model_of
from exod.dynamics.fitting.gauge import align
from exod.dynamics.fitting.units import Readings, dithered
from exod.dynamics.memory import drivers_of
from exod.dynamics.model import MAX_HIDDEN, TAILS, PlantModel, own_pole
from exod.dynamics.sensors import FRESH, described_sensors
from exod.estimation import hindsight
from exod.estimation.embedding import variants
from exod.estimation.embedding.recursion import Embedder
from exod.estimation.estimates import MEAN
from exod.estimation.reservoir import FitSample
from exod.numeric.arrays import Floats, contiguous
from exod.numeric.fits import require_finite
from exod.numeric.scales import copied
from exod.plant.transitions import FOLLOWS

FIRST_MODEL_ERROR = 0.1**2


class Fitted(NamedTuple):
    model: PlantModel
    embedder: Embedder
    labels: Floats


def fit_sample(
    sample: FitSample,
    old: PlantModel,
    settings: TrackingSettings,
    seed: int,
    for_control: bool = False,
) -> Fitted:
    run, most = sample.transitions, settings.max_hidden if settings.tracker == "filter" else 0
    old = old._replace(sensors=described_sensors(run.obs, run.next_obs))
    readings, before = read_under(old, sample)
    readings = readings._replace(keeps_paths=for_control and run.action.shape[1] > 1)
    known = scale_labels(sample, before, old)
    start = known if not old.fits and np.isfinite(known).all() else before
    blurred = dithered(readings, old.sensors, np.random.default_rng(seed))
    fit = best_fit(blurred, start, old, sample.embedding_estimates, most)
    same_meaning = align(fit, known)
    labels = np.full((len(before), MAX_HIDDEN), np.nan)
    labels[:, : fit.k] = fit.levels.mean
    if same_meaning:
        labels = np.where(np.isnan(sample.labels), labels, sample.labels)
    model_error = estimate_model_error(fit, before if same_meaning else before[:, :0], sample)
    model = model_of(fit, old, same_meaning, model_error)._replace(
        obstacle=obstacle_of(readings, drivers_of(old.memory), fit.k > 0 or not most),
        excitation=excitation_of(readings, drivers_of(old.memory)),
        published=max(fit.k, old.published) if most else 1,
    )
    embedder = fitted_embedder(fit, readings, settings, seed)
    require_finite((model, embedder))
    return contiguous(Fitted(model, embedder, labels))


def fitted_embedder(
    fit: Alternation, readings: Readings, settings: TrackingSettings, seed: int
) -> Embedder:
    inputs = fit.data.atoms[:, plain_atoms(readings.sources.shape[1])[1:]]
    if settings.tracker == "paper":
        next_obs = copied(fit.data.units.inputs, slice(len(readings.poles))).apply(
            readings.next_obs
        )
        return variants.paper_embedder(settings, inputs, next_obs, readings.starts, seed)
    errors = shrunk(fit.errors @ fit.noise.whitener * (fit.noise.weight > 0)[:, None])
    return variants.residual_embedder(settings, inputs, errors, readings.starts, seed)


def scale_labels(sample: FitSample, before: Floats, old: PlantModel) -> Floats:
    """What the new fit's values must match. With no old model, a sample may have no label."""
    if not old.fits:
        return sample.labels[:, ~np.isnan(sample.labels).all(axis=0)]
    known = sample.labels[:, : old.k]
    return np.where(np.isnan(known), before, known)


def read_under(model: PlantModel, sample: FitSample) -> tuple[Readings, Floats]:
    """The sample with its faults mended by the last model, and that model's hidden values."""
    run = sample.transitions._replace(stream=np.cumsum(sample.starts))
    estimates, mended = hindsight.filtered(model, run, smooth=True)
    times = np.arange(len(estimates))
    ages = times - np.maximum.accumulate(times * (sample.starts | (run.flags & FOLLOWS == 0)))
    sources, p = np.hstack([mended.obs, run.action]), len(model.sensors)
    fresh, feedback = (mended.status == FRESH) & mended.anchored, feedback_of(sources, p, ages)
    poles = np.array([own_pole(model, i) for i in range(p)])
    readings = Readings(sources, mended.next_obs, fresh, sample.starts, ages, feedback, poles)
    return readings, estimates[:, MEAN : MEAN + model.k]


def estimate_model_error(fit: Alternation, before: Floats, sample: FitSample) -> Floats:
    """The model's own error, judged by how far this fit moves the last on samples new to it."""
    unseen, errors = np.isnan(sample.labels[:, 0]), np.full(fit.k, FIRST_MODEL_ERROR)
    if unseen.any():
        moved = (fit.levels.mean[unseen, : before.shape[1]] - before[unseen]) ** 2
        # The 80th centile of a Gaussian's square is its variance over 0.6.
        errors[: before.shape[1]] = np.quantile(moved, 0.8, axis=0) * 0.6
    return errors


def shrunk(errors: Floats) -> Floats:
    """Cut to a bounded length, as on the online path."""
    return errors / np.sqrt(1 + (errors**2).sum(axis=1, keepdims=True) / (TAILS + errors.shape[1]))
