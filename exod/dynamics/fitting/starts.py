"""First guesses at one more hidden value, from the slow part of what a fit gets wrong."""

import numpy as np

from exod.dynamics.fitting.alternation import Alternation
from exod.dynamics.fitting.design import ridge
from exod.numeric.arrays import Bools, Floats

BLOCK = 8
REACH = 4
LEAST_PERSISTENCE = 0.3


def guesses(fit: Alternation) -> list[Floats]:
    """A drift in W shows as products of error and feature that keep their sign for a while."""
    root = np.sqrt(fit.noise.weight)[:, None]
    errors = fit.noise.whitened(fit.errors)
    plain = fit.design.raw[:, : len(fit.linear)] * root
    variances, axes = np.linalg.eigh(plain.T @ plain / len(plain))
    dense = block_products(errors, plain @ axes / np.sqrt(variances + 0.02))
    sparse = block_products(fit.errors * root, fit.design.raw * root)
    sparse /= np.sqrt((sparse**2).mean(axis=0)) + 1e-9
    persistence = (sparse * neighbours(sparse)).sum(axis=0)
    series = [slowest(dense), slowest(sparse[:, np.argsort(-persistence)[:3]])]
    middles = BLOCK * np.arange(len(dense)) + (BLOCK - 1) / 2
    found = [np.interp(np.arange(len(errors)), middles, one + neighbours(one)) for one in series]
    # A state that follows the drift lets W₀ take the credit, and leaves little in the errors.
    return found + list(
        slow_readings(fit, np.ones(len(fit.ma1_coefficients), np.bool_), fit.levels.mean, 1).T
    )


def slow_readings(fit: Alternation, chosen: Bools, known: Floats, most: int) -> Floats:
    """The slow components of the `chosen` observed values, beyond the other inputs and `known`."""
    plain, columns = fit.design.raw[:, : len(fit.linear)], 1 + np.flatnonzero(chosen)
    readings, others = plain[:, columns], np.hstack([np.delete(plain, columns, axis=1), known])
    readings = readings - others @ ridge(others, readings, fit.noise.weight)
    variances, axes = np.linalg.eigh(readings.T @ readings / len(readings))
    readings = readings @ axes / np.sqrt(variances + 0.01)
    around = neighbours(readings) / REACH
    lagged = readings.T @ around / len(readings)
    persistence, axes = np.linalg.eigh(lagged + lagged.T)
    return (around @ axes[:, persistence > 2 * LEAST_PERSISTENCE])[:, -most:]


def block_products(errors: Floats, features: Floats) -> Floats:
    blocks = len(errors) // BLOCK
    left = errors[: blocks * BLOCK].reshape(blocks, BLOCK, -1).transpose(0, 2, 1)
    products = (left @ features[: blocks * BLOCK].reshape(blocks, BLOCK, -1)).reshape(blocks, -1)
    return products - products.mean(axis=0)


def neighbours(blocks: Floats) -> Floats:
    """A weighted sum of the blocks around each, without itself, so that noise averages to zero."""
    total = np.zeros_like(blocks)
    for lag in range(1, REACH + 1):
        total[lag:] += (1 - lag / (REACH + 1)) * blocks[:-lag]
        total[:-lag] += (1 - lag / (REACH + 1)) * blocks[lag:]
    return total


def slowest(blocks: Floats) -> Floats:
    """The mix of columns with the greatest lagged covariance, by shifted power iteration."""
    series = blocks[:, np.argmax((blocks * neighbours(blocks)).sum(axis=0))]
    for _ in range(20):
        series = blocks @ ((0.5 * series + neighbours(series)) @ blocks)
        series /= np.linalg.norm(series) + 1e-30
    return series
