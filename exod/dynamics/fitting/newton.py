"""A Gauss-Newton step in W that lets v follow, by preconditioned conjugate gradients.

Plain alternation crawls wherever a slow feature and v can stand in for each other.
"""

import numpy as np

from exod.dynamics import kalman
from exod.dynamics.fitting.design import RIDGE, Design, inverted, products, superposed, transform
from exod.dynamics.fitting.noise import Noise
from exod.dynamics.fitting.selection import Selection, prices
from exod.dynamics.fitting.stepwise import backward_elimination
from exod.dynamics.posterior import Levels, Smoother
from exod.numeric.arrays import Bools, Floats

# Just short of all, which keeps the curvature positive.
ABSORBED = 1.0 - 1e-6
# Stop when a step would gain about this much log likelihood.
TOLERANCE = 0.01
# Pruning takes a pass over the sample for each weight, so only small models get it.
MOST_PRUNED = 30


class Quadratic:
    """The log likelihood around the present weights, with v integrated out."""

    def __init__(
        self, design: Design, effects: Floats, levels: Levels, smoother: Smoother, noise: Noise
    ) -> None:
        self.design, self.smoother, self.precision = design, smoother, noise.precision
        self.first, self.drift = levels.first(), effects[:, 1:].copy()
        self.weighted_first = self.first * noise.weight[:, None]
        self.weighted_second = levels.second() * noise.weight[:, None, None]
        self.evidence = smoother.evidence.copy()
        # Turns any residual into the evidence's z: L⁻ᵀ·(weight·H·Σ⁻¹).
        rows = self.evidence[:, :, :-1]
        self.reader = transform(self.drift, self.precision) * noise.weight[:, None, None]
        for j in range(rows.shape[1]):
            self.reader[:, j] -= np.einsum("ti,tip->tp", rows[:, :j, j], self.reader[:, :j])
            self.reader[:, j] /= np.maximum(rows[:, j, j, None], 1e-6)

    def pull(self, effects: Floats, target: Floats) -> Floats:
        """The gradient of the expected squared error, downhill."""
        pulls = products(self.weighted_first[:, :, None], target[:, None])
        pulls -= products(self.weighted_second, effects)
        return transform(self.design.gather(pulls), self.precision)

    def absorbed(self, effects: Floats) -> Floats:
        """(n, k): how much of these further effects the hidden values would take up."""
        moved = superposed(self.first, effects)
        self.evidence[:, :, -1] = np.einsum("tjp,tp->tj", self.reader, moved)
        return kalman.smoothed_means(self.evidence, self.smoother.starts, self.smoother.gains)

    def curvature(self, step: Floats) -> Floats:
        effects = self.design.effects(step)
        return -self.pull(effects, superposed(ABSORBED * self.absorbed(effects), self.drift))

    def preconditioned(self, selection: Selection, gradient: Floats) -> Floats:
        """Each output on its own. It also holds the unchosen weights at zero."""
        flat = gradient.reshape(-1, gradient.shape[-1])
        step = np.zeros_like(flat)
        for i, (chosen, inverse) in enumerate(selection.solved):
            step[chosen, i] = inverse @ flat[chosen, i] / self.precision[i, i]
        return step.reshape(gradient.shape)

    def best_weights(self, selection: Selection, effects: Floats, steps: int) -> Floats:
        gradient = self.pull(effects, self.design.change)
        direction = self.preconditioned(selection, gradient)
        size, weights = np.vdot(gradient, direction), selection.weights
        trusted = np.linalg.norm(weights[:, 1:])
        for _ in range(steps):
            if size < TOLERANCE:
                break
            bent = self.curvature(direction)
            length = size / np.vdot(direction, bent)
            # The scale of v is all but free, so a step along it has no bound of its own.
            if not 0 < length * np.linalg.norm(direction[:, 1:]) + 1e-12 <= trusted:
                break
            weights, gradient = weights + length * direction, gradient - length * bent
            downhill = self.preconditioned(selection, gradient)
            size, previous = np.vdot(gradient, downhill), size
            direction = downhill + size / previous * direction
        return weights

    def pruned(self, weights: Floats) -> Floats:
        """Drop the weights that do not pay once v may move, as it could not when they were chosen.

        In a slow plant, a curve in the dynamics and a change in v look much alike.
        """
        if np.count_nonzero(weights) > MOST_PRUNED:
            return weights
        free, _, covariance = self.covariance(weights)
        values, result = weights[free], weights.copy()
        price = prices(self.design, weights.shape[1] - 1)[free]
        kept = backward_elimination(covariance, values, price)
        result[free] = values * kept
        return result

    def covariance(self, weights: Floats) -> tuple[Bools, Floats, Floats]:
        """Which weights are free to move, a unit step in each, and their covariance."""
        free = weights != 0
        # Each value's greatest weight stays as it is, and so fixes that value's scale.
        sizes = np.abs(weights[:, 1:]) * np.sqrt(np.diag(self.precision))
        free[:, 1:] &= sizes < sizes.max(axis=(0, 2), keepdims=True)
        units = 1.0 * (np.flatnonzero(free)[:, None] == np.arange(free.size)).reshape(
            -1, *free.shape
        )
        hessian = np.array([self.curvature(unit)[free] for unit in units])
        return free, units, inverted(hessian + RIDGE * np.eye(len(units)))
