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
from exod.tracking.design import Data
from exod.tracking.discovery import with_one_more
from exod.tracking.embedding import Embedder
from exod.tracking.features import atoms_of
from exod.tracking.filter import TAILS
from exod.tracking.gauge import align
from exod.tracking.memory import Sample
from exod.tracking.model import Model
from exod.tracking.scales import Scales, principal_axes, robust_scales

# A sample this many deviations out is left out of a fit.
WILD = 50.0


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
        except np.linalg.LinAlgError:
            return None
    return fitted if finite((fitted.model, fitted.embedder)) else None


def finite(value: object) -> bool:
    if isinstance(value, tuple):
        return all(finite(part) for part in value)
    return bool(np.isfinite(np.asarray(value)).all())


def fit_both_stages(sample: Sample, old: Model, settings: TrackingSettings, seed: int) -> Fitted:
    units, inputs, data = in_own_units(sample)
    fit = continued_fit(data, sample, old)
    while settings.tracker == "filter" and fit.k < settings.max_hidden:
        larger = with_one_more(fit, np.roll(sample.hints, -10) * (fit.k == old.k))
        if larger is None:
            break
        fit = larger
    same_meaning = align(fit, sample.labels[:, : old.k]) if fit.k else not old.k
    model = model_of(fit, units, old, same_meaning)
    labels = np.full((len(inputs), MAX_HIDDEN), np.nan)
    labels[:, : fit.k] = fit.levels
    if same_meaning:
        labels = np.where(np.isnan(sample.labels), labels, sample.labels)
    if settings.tracker != "filter":
        model = model._replace(count=1)
    if settings.tracker == "paper":
        next_obs = units.inputs.apply(
            np.hstack([sample.transitions.next_obs, sample.transitions.action])
        )
        next_obs = np.ascontiguousarray(next_obs[:, : len(fit.echo)])
        embedder = variants.paper_embedder(settings, inputs, next_obs, sample.starts, seed)
    else:
        errors = fit.errors @ fit.whitener * np.sqrt(fit.weight * tempering(fit))[:, None]
        embedder = variants.residual_embedder(settings, inputs, errors, sample.starts, seed)
    return Fitted(model, embedder, labels)


def tempering(fit: Alternation) -> Floats:
    """Turns the Student-t weight into the online path's shrinkage of a residual."""
    return 1.0 / (1.0 + fit.weight * len(fit.echo) / (TAILS + len(fit.echo)))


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


def continued_fit(data: Data, sample: Sample, old: Model) -> Alternation:
    """The best fit with the old model's hidden values, less any that no longer act."""
    fit = Alternation(data)
    if not old.fits:
        fit.improve(1, grow=False)
        fit.improve(4)
        return fit
    fit.terms, fit.echo = old.terms, old.whitener[0].copy()
    if old.k:
        run = sample.transitions._replace(stream=np.cumsum(sample.starts))
        fit = fit.with_levels(hindsight.filtered(old, run, smooth=True)[:, MEAN : MEAN + old.k])
    fit.improve(1, grow=False)
    fit.polish()
    while not fit.acting().all():
        fit = fit.with_levels(fit.levels[:, fit.acting()])
        fit.improve(2)
    return fit


def model_of(fit: Alternation, units: Units, old: Model, same_meaning: bool) -> Model:
    features = fit.design.raw * np.sqrt(fit.weight)[:, None]
    return Model(
        scales=np.hstack([units.inputs, units.change]),
        axes=np.ascontiguousarray(units.axes),
        terms=fit.terms,
        weights=np.ascontiguousarray(fit.weights.transpose(1, 2, 0)),
        leverage=np.linalg.inv(features.T @ features + np.eye(len(fit.terms))),
        whitener=np.ascontiguousarray(np.vstack([fit.echo, fit.whitener.T])),
        process=mode_noises(fit.process),
        spread=float(fit.spread),
        blur=0.03**2,
        count=max(fit.k, old.count),
        epoch=old.epoch + (not same_meaning),
        fits=old.fits + 1,
        generation=old.generation + (not (old.fits and same_meaning and fit.k == old.k)),
    )
