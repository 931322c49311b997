"""The paper's Table 1: the posterior's exact update for one transition.

With g the step's discount (zero into a terminal state), and in the basis of `posterior`:

    h = φ_prev − g·φ          b = g_prev·σ²/s_prev
    d = b·d_prev + r − hᵀw    c = b·c_prev + Sh
    s = (1 + g²)σ² + hᵀ(c + b·c_prev) − b·g_prev·σ²
    w += c·d/s                S −= ccᵀ/s

The 2003 model has white noise instead: b = 0, and σ² in place of (1 + g²)σ².
c, d and s belong to one trajectory. Two must never interleave on one posterior.
"""

from typing import NamedTuple

import numpy as np

from exod.learning.gp.greedy import appraise, greedy_direction, joined
from exod.learning.gp.posterior import (
    Posterior,
    add_scaled,
    admit,
    dot,
    empty_posterior,
    unwhiten,
)
from exod.learning.gp.prior import Prior, embed
from exod.numeric.arrays import Floats
from exod.numeric.compile import kernel

# Entries of `TrajectoryState.carried`.
ERROR = 0  # b·d_prev
PULL = 1  # b
EXPLAINED = 2  # b·g_prev·σ²


class TrajectoryState(NamedTuple):
    """What one step of a trajectory leaves for the next."""

    phi: Floats
    gain: Floats  # c
    carried: Floats
    novelty: float  # ν, as a share of the prior variance
    white_noise: bool


def new_trace(posterior: Posterior, novelty: float, white_noise: bool = False) -> TrajectoryState:
    phi, gain = np.zeros((2, len(posterior.weights)))
    return TrajectoryState(phi, gain, np.zeros(3), float(novelty), white_noise)


@kernel
def begin(posterior: Posterior, trace: TrajectoryState, point: Floats) -> None:
    """Start a trajectory at `point`."""
    for index, value in enumerate(
        admit(posterior, embed(posterior.prior, point, 0), trace.novelty)
    ):
        trace.phi[index] = value
    trace.carried[ERROR] = trace.carried[PULL] = trace.carried[EXPLAINED] = 0.0


@kernel
def advance(
    posterior: Posterior, trace: TrajectoryState, reward: float, discount: float, point: Floats
) -> None:
    """Take one step to `point`. A discount of zero ends the trajectory, and ignores the point."""
    phi = admit(posterior, embed(posterior.prior, point, 0), trace.novelty if discount else np.inf)
    size, prior, carried, gain = posterior.size[0], posterior.prior, trace.carried, trace.gain
    change = np.empty(size)
    for index in range(size):
        change[index] = trace.phi[index] - discount * phi[index]
        trace.phi[index] = phi[index]
        gain[index] *= carried[PULL]
    spread = dot(change, gain, size) - carried[EXPLAINED]
    add_symmetric_product(gain, posterior.covariance, change)
    ma1_coefficient = 0.0 if trace.white_noise else discount
    spread += dot(change, gain, size) + (1.0 + ma1_coefficient**2) * prior.noise
    expected = (1.0 - discount) * prior.mean + dot(change, posterior.weights, size)
    error = carried[ERROR] + reward - expected
    condition(posterior, gain, error, spread)
    pull = ma1_coefficient * prior.noise / spread
    carried[ERROR], carried[PULL], carried[EXPLAINED] = (
        pull * error,
        pull,
        pull * ma1_coefficient * prior.noise,
    )


@kernel
def advance_greedily(
    posterior: Posterior, trace: TrajectoryState, reward: float, discount: float, state: Floats
) -> Floats:
    direction = greedy_direction(posterior, state)
    advance(posterior, trace, reward, discount, joined(state, direction))
    return direction


@kernel
def add_symmetric_product(target: Floats, lower: Floats, vector: Floats) -> None:
    for row in range(len(vector)):
        factor, total = vector[row], 0.0
        for column in range(row):
            total += lower[row, column] * vector[column]
            target[column] += lower[row, column] * factor
        target[row] += total + lower[row, row] * factor


@kernel
def condition(posterior: Posterior, gain: Floats, error: float, spread: float) -> None:
    size, covariance = posterior.size[0], posterior.covariance
    add_scaled(posterior.weights, error / spread, gain, size)
    unwhiten(posterior.whitener, size, error / spread, gain, posterior.alpha)
    for row in range(size):
        share = gain[row] / spread
        for column in range(row + 1):
            covariance[row, column] -= share * gain[column]


@kernel
def absorb(
    posterior: Posterior, trace: TrajectoryState, points: Floats, rewards: Floats, discounts: Floats
) -> None:
    """Whole trajectories, one after another. Each ends with a discount of zero."""
    for index in range(len(points)):
        if index == 0 or not discounts[index - 1]:
            begin(posterior, trace, points[index])
        following = points[min(index + 1, len(points) - 1)]
        advance(posterior, trace, rewards[index], discounts[index], following)


class GPTD:
    """The algorithm as published, with a fixed prior and no forgetting, for one plant.

    On points that include the action it is GPSARSA. A truncated episode needs no ending: `begin`
    the next one.
    """

    def __init__(
        self,
        prior: Prior,
        discount: float,
        novelty: float,
        capacity: int,
        white_noise: bool = False,
    ) -> None:
        """`novelty` is the paper's ν, in the units of the prior variance."""
        self.prior, self.discount = prior, float(discount)
        self.posterior = empty_posterior(prior, capacity)
        self.trace = new_trace(self.posterior, novelty / prior.variance, white_noise)

    def __len__(self) -> int:
        return int(self.posterior.size[0])

    def begin(self, point: Floats) -> None:
        begin(self.posterior, self.trace, point)

    def step(self, reward: float, point: Floats, terminated: bool = False) -> None:
        discount = 0.0 if terminated else self.discount
        advance(self.posterior, self.trace, float(reward), discount, point)

    def step_greedily(self, reward: float, state: Floats) -> Floats:
        """Step to `state` and its greedy direction, which is returned."""
        return advance_greedily(self.posterior, self.trace, float(reward), self.discount, state)

    def value(self, point: Floats) -> tuple[float, float]:
        """The posterior mean and variance."""
        mean, deviation = appraise(self.posterior, point, point[:0])
        return mean, deviation**2
