"""What stage 1 embeds under each setting of `tracker`."""

from typing import NamedTuple

import numpy as np

from exod.config.tracking import TrackingSettings
from exod.dynamics.fitting.starts import block_products, neighbours
from exod.estimation.embedding.instances import fit_embedder, windows
from exod.estimation.embedding.projection import Problem, best_projection
from exod.estimation.embedding.recursion import Decay, Embedder, Lift
from exod.numeric.arrays import Bools, Floats

# Only this many components of the action enter stage 1, so that its cost has a bound.
ACTIONS = 4


class Variant(NamedTuple):
    first_fit: int
    frequencies: int
    decay: Decay
    subspace: int
    instances: int


DEFAULTS = {
    "filter": Variant(500, 5, Decay(0.92, 5.0), 4, 24),
    "embedding": Variant(850, 24, Decay(0.92, 5.0), 4, 60),
    "paper": Variant(850, 50, Decay(0.99, 0.3), 1, 30),
}


def variant_of(settings: TrackingSettings) -> Variant:
    usual = DEFAULTS.get(settings.tracker, DEFAULTS["filter"])
    return Variant(
        settings.first_fit or usual.first_fit,
        settings.embedding_frequencies or usual.frequencies,
        Decay(
            float(settings.embedding_forgetting or usual.decay.forgetting),
            float(settings.embedding_ridge or usual.decay.ridge),
        ),
        settings.embedding_subspace or usual.subspace,
        usual.instances,
    )


def residual_embedder(
    settings: TrackingSettings, inputs: Floats, errors: Floats, starts: Bools, seed: int
) -> Embedder:
    """Embed the whitened residual, so that U shrinks to the usual dynamics and not to nothing."""
    variant, (d, p) = variant_of(settings), (inputs.shape[1], errors.shape[1])
    errors_axes, obs_axes = drifting_axes(errors, inputs[:, :p], variant.subspace)
    projection = np.zeros((len(obs_axes) + min(d - p, ACTIONS), d + 1))
    projection[: len(obs_axes), :p] = obs_axes
    projection[len(obs_axes) :, p:d] = principal_rows(inputs[:, p:].T @ inputs[:, p:], ACTIONS)
    rng = np.random.default_rng(seed)
    frequencies = rng.standard_normal((variant.frequencies, len(projection))) / np.sqrt(
        len(projection)
    )
    source = Lift(
        np.vstack([np.eye(d + 1)[-1], projection, frequencies @ projection]), 1 + len(projection)
    )
    target = Lift(np.pad(errors_axes, ((0, 0), (0, 1))), len(errors_axes))
    spans = windows(starts, variant.decay.forgetting, variant.instances)
    gamma = settings.embedding_autocorrelation
    return fit_embedder((source, target), (inputs, errors), spans, variant.decay, gamma)


def drifting_axes(errors: Floats, obs: Floats, most: int) -> tuple[Floats, Floats]:
    """W_d in closed form: the axes of the residual and of o whose products persist longest."""
    p = obs.shape[1]
    if p <= most:
        return np.eye(p), np.eye(p)
    features = np.column_stack([np.clip(obs, -5, 5), np.ones(len(obs))])
    blocks = block_products(errors, features)
    now, around = blocks.reshape(-1, p, p + 1), neighbours(blocks).reshape(-1, p, p + 1)
    by_error = np.tensordot(now, around, ((0, 2), (0, 2)))
    by_obs = np.tensordot(now, around, ((0, 1), (0, 1)))[:p, :p]
    return principal_rows(by_error, most), principal_rows(by_obs, most)


def principal_rows(symmetric: Floats, most: int) -> Floats:
    return np.ascontiguousarray(np.linalg.eigh(symmetric)[1].T[::-1][:most])


def paper_embedder(
    settings: TrackingSettings, inputs: Floats, next_obs: Floats, starts: Bools, seed: int
) -> Embedder:
    """Fourier features on both sides, of ζ = W_dᵀo."""
    variant, rng = variant_of(settings), np.random.default_rng(seed)
    width = min(variant.subspace, next_obs.shape[1])
    joint = width + inputs.shape[1] - next_obs.shape[1]
    spans = windows(starts, variant.decay.forgetting, variant.instances)
    gamma = settings.embedding_autocorrelation
    source = rng.standard_normal((variant.frequencies, joint)) / np.sqrt(joint)
    target = rng.standard_normal((variant.frequencies, width)) / np.sqrt(width)
    problem = Problem(inputs, next_obs, source, target, spans, variant.decay.ridge, gamma)
    lifts = problem.lifts(best_projection(problem, rng))
    return fit_embedder(lifts, (inputs, next_obs), spans, variant.decay, gamma)
