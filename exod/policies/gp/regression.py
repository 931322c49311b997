"""Builds a posterior afresh, by regression on returns: the batch form of GPTD (section 2.2)."""

from typing import Any

import numpy as np

from exod.learning.gp.greedy import best_values, state_nearness
from exod.learning.gp.posterior import Posterior, admit, empty_posterior
from exod.learning.gp.prior import Prior, correlations, embed_rows
from exod.numeric.arrays import Floats
from exod.numeric.compile import kernel
from exod.policies.gp.scales import positive_inverse
from exod.policies.gp.segments import Segments

CANDIDATES = 1500
SWEEPS = 10
MAX_AUTOCORRELATION = 0.995


@kernel
def admit_each(posterior: Posterior, points: Floats, novelties: Floats) -> None:
    for index, point in enumerate(points):
        if posterior.size[0] < len(posterior.weights):
            admit(posterior, point, novelties[index])


def with_dictionary(
    prior: Prior, points: Floats, capacity: int, novelty: float, rng: np.random.Generator
) -> Posterior:
    """The threshold falls to `novelty`, so a full dictionary has gone for breadth before detail."""
    posterior = empty_posterior(prior, capacity)
    candidates = embed_rows(prior, points[rng.integers(len(points), size=CANDIDATES)], 0)
    admit_each(posterior, candidates, np.geomspace(0.5, novelty, CANDIDATES))
    return posterior


class Regression:
    """Fits targets at fixed points. The costly part is shared by all sets of targets."""

    def __init__(self, posterior: Posterior, points: Floats) -> None:
        self.posterior, self.size = posterior, int(posterior.size[0])
        prior, dictionary = posterior.prior, posterior.points[:, : self.size].T
        self.whitener = posterior.whitener[: self.size, : self.size]
        self.alike = correlations(prior, embed_rows(prior, points, 0), dictionary)
        self.gram = self.whitener @ (self.alike.T @ self.alike) @ self.whitener.T
        self.assume_noise(prior.noise)

    def assume_noise(self, noise: float) -> None:
        ratio = noise / self.posterior.prior.variance
        self.inverse = positive_inverse(self.gram + ratio * np.eye(self.size))
        self.posterior.covariance[: self.size, : self.size] = noise * self.inverse
        self._change_prior(noise=noise)

    def fit(self, targets: Floats) -> None:
        mean = float(targets.mean())
        weights = self.inverse @ (self.whitener @ ((targets - mean) @ self.alike))
        self.posterior.weights[: self.size] = weights
        self.posterior.alpha[: self.size] = weights @ self.whitener
        self._change_prior(mean=mean)

    def residuals(self, targets: Floats) -> Floats:
        fitted = self.alike @ self.posterior.alpha[: self.size]
        return targets - self.posterior.prior.mean - fitted

    def _change_prior(self, **changes: Any) -> None:
        self.posterior = self.posterior._replace(prior=self.posterior.prior._replace(**changes))


def regress(posterior: Posterior, segments: Segments, returns: Floats) -> Posterior:
    """Fit `returns`, and then in turn the returns that bootstrap on each fit."""
    regression = Regression(posterior, segments.points)
    regression.fit(returns)
    regression.assume_noise(
        posterior.prior.noise * redundancy(regression.residuals(returns), segments.carry)
    )
    near = state_nearness(posterior, segments.next_state)
    for _ in range(SWEEPS):
        regression.fit(segments.returns(best_values(regression.posterior, near, segments.allowed)))
    return regression.posterior


def redundancy(residuals: Floats, carry: Floats) -> float:
    """How many samples are worth one independent one.

    The paper takes residuals to be independent, but neighbouring returns share their rewards.
    """
    shared = (residuals[:-1] * residuals[1:]) @ (carry[:-1] > 0)
    autocorrelation = float(
        np.clip(shared / (residuals @ residuals or 1.0), 0.0, MAX_AUTOCORRELATION)
    )
    return (1 + autocorrelation) / (1 - autocorrelation)
