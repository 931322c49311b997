"""Chooses the prior's length scales, variance and noise by the marginal likelihood of targets.

Each call climbs a little from the last answer, on small random batches, so that its cost is fixed.
"""

import numpy as np
from scipy.linalg import lapack

from exod.learning.gp.prior import Prior, correlations, smooth_dim
from exod.numeric.arrays import Bools, Floats
from exod.numeric.scales import winsorised_moments

BATCH = 160
STEPS = 20
STEP_SIZE = 0.1
MOMENTUM = 0.7
# A small batch cannot pin down the rotation of a wider state, so there each column gets one scale.
MAX_ROTATED = 12
MAX_INVERSE_LENGTH = 8.0
LOG_VARIANCE_RANGE = (-1.0, 3.0)
# Real targets are rougher than the dictionary can follow, whatever a small batch suggests.
LOG_NOISE_RANGE = (-2.5, 1.0)


def fit_scales(
    prior: Prior, logs: Floats, points: Floats, targets: Floats, rng: np.random.Generator
) -> Prior:
    """`prior`, moved to suit `targets` at `points`. The mean is left as it was.

    `logs` moves too: the logarithms of variance and noise, as shares of the targets' variance.
    """
    centre, spread = winsorised_moments(points, 2 + len(points) // 1000)
    smooth = smooth_dim(prior)
    centre[smooth:], spread[smooth:] = 0.0, 1.0
    varies = spread > 0
    free = free_entries(varies, prior.state_dim, smooth)
    metric = starting_metric(prior.metric * spread[:, None], free)
    metric[smooth:, smooth:] = np.eye(len(metric) - smooth)
    divisor = np.where(varies, spread, np.inf)
    standard = np.clip((points - centre) / divisor, -100.0, 100.0)
    scale = max(float(targets.var()), 1e-18 * float(targets.mean()) ** 2, 1e-100)
    if targets.var() == scale:  # or else they are all the same, and tell nothing
        climb(prior, standard, (targets - targets.mean()) / np.sqrt(scale), metric, free, logs, rng)
    variance, noise = (scale * np.exp(logs)).tolist()
    return prior._replace(
        centre=centre, metric=metric / divisor[:, None], variance=variance, noise=noise
    )


def plain_metric(free: Bools) -> Floats:
    """Two typical points are then two length scales apart."""
    return np.diag(free.diagonal() * np.sqrt(2 / max(free.trace(), 2)))


def starting_metric(last: Floats, free: Bools) -> Floats:
    """The last metric, or the plain one for each column that has only now begun to vary."""
    metric = np.where(last.any(axis=1, keepdims=True), last * free, plain_metric(free))
    return metric.clip(-MAX_INVERSE_LENGTH, MAX_INVERSE_LENGTH)


def free_entries(varies: Bools, state_dim: int, smooth: int) -> Bools:
    free = np.diag(np.arange(len(varies)) < smooth)
    if varies[:state_dim].sum() <= MAX_ROTATED:
        free[:state_dim, :state_dim] = True
    return free & varies & varies[:, None]


def climb(
    prior: Prior,
    points: Floats,
    targets: Floats,
    metric: Floats,
    free: Bools,
    logs: Floats,
    rng: np.random.Generator,
) -> None:
    """Move the `free` entries of `metric`, and the logarithms of variance and noise, by Adam."""
    plain = plain_metric(free)
    velocity, energy = np.zeros((2, 2 + free.sum()))
    for step in range(STEPS):
        batch = rng.choice(len(points), min(BATCH, len(points)), replace=False)
        by_logs, by_metric = gradients(prior, points[batch], targets[batch], metric, logs)
        # Unit normal priors. At zero a scale has no gradient, so only this pull could revive it.
        slope = np.concatenate(
            [by_logs + np.array([logs[0], 0.0]), (by_metric + metric - plain)[free]]
        )
        velocity += (1 - MOMENTUM) * (slope - velocity)
        energy += (slope**2 - energy) / (step + 1)
        move = STEP_SIZE * (1 - step / STEPS) * velocity / np.sqrt(energy + 1e-9)
        metric[free] -= move[2:]
        logs[:] = np.clip(logs - move[:2], *np.transpose([LOG_VARIANCE_RANGE, LOG_NOISE_RANGE]))


def gradients(
    prior: Prior, points: Floats, targets: Floats, metric: Floats, logs: Floats
) -> tuple[Floats, Floats]:
    """Of ½yᵀK⁻¹y + ½log|K|, by `logs` and by `metric`."""
    variance, noise = np.exp(logs)
    embedded = points @ metric
    signal = variance * correlations(prior, embedded, embedded)
    inverse = positive_inverse(signal + noise * np.eye(len(points)))
    solved = inverse @ targets
    by_gram = (inverse - np.outer(solved, solved)) / 2
    weighted = by_gram * signal
    by_embedded = 2 * (weighted @ embedded - weighted.sum(axis=1)[:, None] * embedded)
    by_logs = np.array([weighted.sum(), noise * by_gram.trace()])
    return by_logs, points.T @ by_embedded


def positive_inverse(matrix: Floats) -> Floats:
    lower = lapack.dpotri(lapack.dpotrf(matrix, lower=True)[0], lower=True)[0]
    return lower + np.tril(lower, -1).T
