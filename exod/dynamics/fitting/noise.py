"""The noise of a fit: Student-t, with a full covariance and an MA(1) term in each output."""

from typing import NamedTuple

import numpy as np

from exod.dynamics.fitting.design import (
    Design,
    FitData,
    contract,
    products,
    superposed,
    transform,
)
from exod.dynamics.ma1 import MA1_GRID, whiten_ma1
from exod.dynamics.model import TAILS
from exod.dynamics.posterior import Levels
from exod.numeric.arrays import Floats

# The least noise variance, as a share of the variance of the change.
FLOOR = 1e-6
# Noise is often of low rank, and a direction without any would be trusted too much.
SHRINKAGE = 0.01
MA1_PRICE = 8.0


class Noise(NamedTuple):
    covariance: Floats  # (p, p)
    whitener: Floats  # (p, p): errors·whitener is white
    weight: Floats  # (n,)
    fresh: Floats  # (n, p): 1 where there is an error to judge, and 0 where it is held at 0

    @property
    def precision(self) -> Floats:
        return self.whitener @ self.whitener.T

    def whitened(self, rows: Floats) -> Floats:
        """Weighted and white, for rows of shape (n, ..., p)."""
        root = np.sqrt(self.weight).reshape(-1, *[1] * (rows.ndim - 1))
        return transform(rows, self.whitener) * root

    def deviance(self) -> float:
        weight, fresh = self.weight[self.weight > 0], self.fresh[self.weight > 0]
        volume = -2 * fresh.sum(axis=0) @ np.log(np.diag(self.whitener))
        return float(volume - (TAILS + fresh.sum(axis=1)) @ np.log(weight))


def first_noise(data: FitData) -> Noise:
    weight, unit = (
        data.in_range / np.maximum(1.0, (data.change**2).mean(axis=1) / 4),
        np.eye(len(data.poles)),
    )
    return Noise(unit, unit, weight, data.fresh.astype(float))


def reweighed(noise: Noise, errors: Floats, drift: Floats, levels: Levels) -> Noise:
    """Two steps of EM. `drift` (n, k, p) turns the levels' covariance into further error."""
    n, p = errors.shape
    level_errors = products(levels.covariance, drift)
    for _ in range(2):
        weighted = (level_errors * noise.weight[:, None, None]).reshape(-1, p)
        covariance = (errors.T * noise.weight) @ errors + weighted.T @ drift.reshape(-1, p)
        counts = np.sqrt(np.maximum(noise.weight @ noise.fresh, 1.0))
        covariance /= np.outer(counts, counts)
        covariance += np.diag((SHRINKAGE + p / n) * np.diag(covariance) + FLOOR)
        whitener = np.linalg.inv(np.linalg.cholesky(covariance)).T
        white = errors @ whitener
        squares = np.einsum("tp,tp->t", white, white)
        squares += np.einsum("tjp,tjp->t", transform(level_errors, whitener @ whitener.T), drift)
        weight = (noise.weight > 0) * (TAILS + noise.fresh.sum(axis=1)) / (TAILS + squares)
        noise = Noise(covariance, whitener, weight, noise.fresh)
    return noise


def likeliest_ma1(design: Design, weights: Floats, levels: Levels, noise: Noise) -> Floats:
    rows = contract(design.raw, weights)
    rows[:, 0] = design.data.change - superposed(levels.first(), rows)
    n, data = len(rows), design.data
    shares = np.hstack([np.ones((n, 1)), np.einsum("tjj->tj", levels.covariance)])
    shares = (shares * noise.weight[:, None]).ravel()
    costs = np.empty((len(MA1_GRID), len(data.poles)))
    for outputs in data.alike(np.zeros(len(data.poles))):
        columns = rows.take(outputs, 2).reshape(n, -1)
        counted = data.fresh[:, outputs[0]] & data.in_range
        count = max(int(counted.sum()), 1)
        for cost, coefficient in zip(costs, MA1_GRID, strict=True):
            whitening = data.whitening(outputs[0], coefficient, design.follows)
            white = whiten_ma1(columns, whitening).reshape(len(shares), -1)
            cost[outputs] = count * np.log(shares @ white**2 / count + FLOOR)
            cost[outputs] += np.log(whitening.variance) @ counted + MA1_PRICE * (coefficient > 0)
    return np.array(MA1_GRID)[np.argmin(costs, axis=0)]
