"""What a whole sample says of the hidden values, given the model."""

from typing import NamedTuple, Self

import numpy as np

from exod.dynamics import kalman
from exod.dynamics.kalman import Gains, Motion
from exod.numeric.arrays import Bools, Floats


class Levels(NamedTuple):
    """A Gaussian over the k hidden values at each of n samples."""

    mean: Floats  # (n, k)
    covariance: Floats  # (n, k, k)

    @classmethod
    def exactly(cls, mean: Floats) -> Self:
        return cls(mean, np.zeros((*mean.shape, mean.shape[1])))

    def first(self) -> Floats:
        """The mean of (1, v)."""
        return np.hstack([np.ones((len(self.mean), 1)), self.mean])

    def second(self) -> Floats:
        """The mean of the outer square of (1, v)."""
        first = self.first()
        second = first[:, :, None] * first[:, None, :]
        second[:, 1:, 1:] += self.covariance
        return second

    def mapped(self, matrix: Floats, offset: Floats) -> Levels:
        flat = self.covariance.reshape(len(self.mean), -1) @ np.kron(matrix, matrix).T
        return Levels(self.mean @ matrix.T + offset, flat.reshape(self.covariance.shape))

    def standard_map(self, starts: Bools) -> tuple[Floats, Floats]:
        """The map to zero mean and unit covariance, on axes ordered from slow to fast."""
        centre = self.mean.mean(axis=0)
        centred = self.mean - centre
        covariance = centred.T @ centred / len(centred) + self.covariance.mean(axis=0)
        axes = np.linalg.inv(np.linalg.cholesky(covariance + 1e-9 * np.eye(len(centre))))
        moves = np.diff(centred, axis=0)[~starts[1:]] @ axes.T
        axes = np.linalg.eigh(moves.T @ moves)[1].T @ axes
        return axes, -axes @ centre


class Smoother(NamedTuple):
    evidence: Floats
    starts: Bools
    gains: Gains

    @classmethod
    def of(cls, evidence: Floats, starts: Bools, motion: Motion) -> Self:
        return cls(evidence, starts, kalman.gains_of(evidence, starts, motion))

    def levels(self) -> Levels:
        return Levels(kalman.smoothed_means(*self), kalman.smoothed_covariances(*self))

    def forecasts(self) -> Levels:
        """Each sample's levels, given only the samples before it."""
        return Levels(kalman.forecasts(*self)[0], self.gains.ahead[:, :, ::2])

    def freedom(self, levels: Levels) -> float:
        """How many numbers the smoothed levels take from the sample, in effect."""
        rows = self.evidence[:, :, :-1]
        return float(np.vdot(np.einsum("tij,tjl->til", rows, levels.covariance), rows))

    def divergence(self, levels: Levels) -> float:
        """Twice the Kullback-Leibler divergence of the smoothed levels from their prior."""
        variances, surprises = self.gains.gain[:, :, -1], kalman.forecasts(*self)[1]
        deviance = np.sum(np.log(variances) + surprises**2 * variances)
        squares = np.sum(misfit(self.evidence, levels.mean) ** 2) + self.freedom(levels)
        return float(deviance - squares)


def misfit(evidence: Floats, levels: Floats) -> Floats:
    return evidence[:, :, -1] - np.einsum("tij,tj->ti", evidence[:, :, :-1], levels)
