"""How fast each hidden value moves: the process noise of greatest likelihood, on a grid."""

import math

import numpy as np

from exod.dynamics.kalman import PRIOR_VARIANCE, Motion
from exod.dynamics.posterior import misfit
from exod.numeric.arrays import Bools, Floats
from exod.numeric.compile import kernel

# Pairs of noise variances, for the level and for the slope of a value of unit variance.
GRID = np.reshape(np.meshgrid(np.geomspace(1e-7, 0.5, 12), np.geomspace(1e-11, 3e-2, 16)), (2, -1))

# Pairs of damping and persistence. A load that reverts to its mean must be modelled so: under
# feedback the actions would otherwise forecast the reversion, and the plant's gain come out high.
DECAYS = (0.985, 1.0), (0.94, 1.0), (0.92, 0.985)


@kernel
def deviances(
    information: Floats, pull: Floats, starts: Bools, grid: Floats, decay: tuple[float, float]
) -> tuple[Floats, Floats]:
    """Σ innovation²/variance and Σ log variance, of one hidden value under each pair in `grid`.

    This is the filter of `kalman` for k = 1, written across the grid so that it vectorises.
    """
    size, (damping, persistence) = grid.shape[1], decay
    level, slope, total = np.zeros(size), np.zeros(size), np.zeros(size)
    p00, p01, p11, product = np.zeros(size), np.zeros(size), np.zeros(size), np.ones(size)
    volume = np.zeros(size)
    for t in range(len(pull)):
        if starts[t]:
            for g in range(size):
                level[g] = slope[g] = p01[g] = 0.0
                p00[g], p11[g] = PRIOR_VARIANCE, grid[1, g] / (1.0 - damping**2)
        weight = information[t] + 1e-12
        measured = pull[t] / weight
        for g in range(size):
            a = persistence * (persistence * p00[g] + 2.0 * p01[g]) + p11[g] + grid[0, g]
            b = damping * (persistence * p01[g] + p11[g])
            level[g] *= persistence
            spread = 1.0 + weight * a
            share, innovation = weight / spread, measured - level[g] - slope[g]
            total[g] += share * innovation**2
            product[g] *= spread
            level[g] += slope[g] + a * share * innovation
            slope[g] = damping * slope[g] + b * share * innovation
            p11[g] = damping**2 * p11[g] + grid[1, g] - b * b * share
            p00[g], p01[g] = a / spread, b / spread
        if t % 24 == 23 or t == len(pull) - 1:
            for g in range(size):
                volume[g] += math.log(product[g])
                product[g] = 1.0
    return total, volume


def likeliest_motion(evidence: Floats, levels: Floats, starts: Bools) -> tuple[Motion, float]:
    """The motion, and the variance of the evidence's own noise.

    The second should be 1. It is more when the plant's noise enters as the hidden value does,
    and without it a restless v would be preferred for soaking that noise up.
    Each value is judged with the others held at `levels`.
    """
    rows, left = evidence[:, :, :-1], misfit(evidence, levels)
    information = np.einsum("tij,tij->jt", rows, rows).copy()
    pulls = np.einsum("tij,ti->jt", rows, left) + information * levels.T
    measured = np.maximum(np.count_nonzero(information > 1e-12, axis=1), 1)[:, None]
    options = []
    for decay in DECAYS:
        pairs = zip(information, np.ascontiguousarray(pulls), strict=True)
        squares, volume = np.stack([deviances(*pair, starts, GRID, decay) for pair in pairs], 1)
        spreads = np.maximum(squares / measured, 1.0)
        costs = squares / spreads + measured * np.log(spreads) + volume
        best = costs.argmin(axis=1)
        spread = spreads[np.arange(len(best)), best]
        motion = Motion(np.diag((GRID[:, best] * spread).T.ravel()), *decay)
        options.append((costs.min(axis=1).sum(), motion, float(spread.mean())))
    return min(options, key=lambda option: option[0])[1:]
