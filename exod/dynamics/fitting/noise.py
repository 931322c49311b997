"""The noise of a fit: Student-t, with a full covariance and an MA(1) term in each output."""

from typing import NamedTuple

import numpy as np

from exod.dynamics.fitting.design import Design, contract, products, superposed, transform
from exod.dynamics.ma1 import MA1_GRID, whiten_ma1
from exod.dynamics.model import TAILS
from exod.dynamics.posterior import Levels
from exod.numeric.arrays import Bools, Floats

# The least noise variance, as a share of the variance of the change.
FLOOR = 1e-6
# Noise is often of low rank, and a direction without any would be trusted too much.
SHRINKAGE = 0.01
MA1_PRICE = 8.0


class Noise(NamedTuple):
    covariance: Floats  # (p, p)
    whitener: Floats  # (p, p): errors·whitener is white
    weight: Floats  # (n,)

    @property
    def precision(self) -> Floats:
        return self.whitener @ self.whitener.T

    def whitened(self, rows: Floats) -> Floats:
        """Weighted and white, for rows of shape (n, ..., p)."""
        root = np.sqrt(self.weight).reshape(-1, *[1] * (rows.ndim - 1))
        return transform(rows, self.whitener) * root

    def deviance(self) -> float:
        weight = self.weight[self.weight > 0]
        volume = len(weight) * np.linalg.slogdet(self.covariance)[1]
        return float(volume - (TAILS + len(self.covariance)) * np.log(weight).sum())


def first_noise(change: Floats, in_range: Bools) -> Noise:
    weight = in_range / np.maximum(1.0, (change**2).mean(axis=1) / 4)
    return Noise(np.eye(change.shape[1]), np.eye(change.shape[1]), weight)


def reweighed(noise: Noise, errors: Floats, drift: Floats, levels: Levels) -> Noise:
    """Two steps of EM. `drift` (n, k, p) turns the levels' covariance into further error."""
    n, p = errors.shape
    level_errors = products(levels.covariance, drift)
    for _ in range(2):
        weighted = (level_errors * noise.weight[:, None, None]).reshape(-1, p)
        covariance = (errors.T * noise.weight) @ errors + weighted.T @ drift.reshape(-1, p)
        covariance /= noise.weight.sum()
        covariance += np.diag((SHRINKAGE + p / n) * np.diag(covariance) + FLOOR)
        whitener = np.linalg.inv(np.linalg.cholesky(covariance)).T
        white = errors @ whitener
        squares = np.einsum("tp,tp->t", white, white)
        squares += np.einsum("tjp,tjp->t", transform(level_errors, whitener @ whitener.T), drift)
        noise = Noise(covariance, whitener, (noise.weight > 0) * (TAILS + p) / (TAILS + squares))
    return noise


def likeliest_ma1(design: Design, weights: Floats, levels: Levels, noise: Noise) -> Floats:
    rows = contract(design.raw, weights)
    rows[:, 0] = design.data.change - superposed(levels.first(), rows)
    n, chains = len(rows), np.sum(~design.follows)
    shares = np.hstack([np.ones((n, 1)), np.einsum("tjj->tj", levels.covariance)])
    shares = (shares * noise.weight[:, None]).ravel() / n
    costs = []
    for coefficient in MA1_GRID:
        white = whiten_ma1(rows.reshape(n, -1), coefficient, design.follows).reshape(
            len(shares), -1
        )
        # The start of each chain of samples is noisier, the more so the greater the coefficient.
        start_cost = -np.log(1 - coefficient ** (2 + 2 * n / chains)) + np.log(1 - coefficient**2)
        costs.append(n * np.log(shares @ white**2 + FLOOR) - chains * start_cost)
        costs[-1] += MA1_PRICE * (coefficient > 0)
    return np.array(MA1_GRID)[np.argmin(costs, axis=0)]
