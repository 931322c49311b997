"""Stage 2's fit: y = (W₀ + Σⱼ vⱼWⱼ)φ(x) + noise, by turns for W, for v and for the noise."""

from copy import copy
from typing import Self

import numpy as np

from exod.dynamics import kalman
from exod.dynamics.features import distinct, plain_atoms, single_terms
from exod.dynamics.fitting.design import STRONG_FEEDBACK, Design, FitData, superposed
from exod.dynamics.fitting.growth import candidate_terms
from exod.dynamics.fitting.newton import Quadratic
from exod.dynamics.fitting.noise import first_noise, likeliest_ma1, reweighed
from exod.dynamics.fitting.process import likeliest_motion
from exod.dynamics.fitting.selection import prices, select
from exod.dynamics.jumps import with_jumps
from exod.dynamics.kalman import Motion
from exod.dynamics.model import OUTLIER
from exod.dynamics.posterior import Levels, Smoother
from exod.numeric.arrays import Bools, Floats, Ints

# Jumps are no longer looked for once they come this often, and each has a price.
STEPS_PER_JUMP = 80
JUMP_PRICE = 12.0
# A perturbation makes v this much stiffer, and terms this much cheaper.
PERTURBED_STIFFNESS = 50.0
PERTURBED_PRICE = 0.1
PROHIBITIVE = 1e30


class Alternation:
    """A fit in progress. Methods replace arrays and never write into them, so copies are cheap."""

    def __init__(
        self, data: FitData, terms: Ints | None = None, ma1_coefficients: Floats | None = None
    ) -> None:
        self.data = data
        self.linear = single_terms(plain_atoms(data.inputs))
        self.terms = self.linear if terms is None else terms
        self.ma1_coefficients = (
            np.zeros(data.change.shape[1]) if ma1_coefficients is None else ma1_coefficients
        )
        self.noise = first_noise(data)
        self.errors = np.zeros_like(data.change)
        self.turn, self.offsets_only = 0, False
        self.keeps_ma1 = ma1_coefficients is not None and data.feedback > STRONG_FEEDBACK
        self.start_from(np.zeros((len(data.change), 0)))

    @property
    def k(self) -> int:
        return self.levels.mean.shape[1]

    @property
    def price(self) -> float:
        return float(prices(self.design, self.k)[self.weights != 0].sum())

    def start_from(self, levels: Floats) -> None:
        self.levels, self.starts = Levels.exactly(levels), self.data.starts
        self.motion, self.spread = Motion(np.zeros((0, 0)), 0.0, 1.0), 1.0
        self.divergence = 0.0
        if self.k:
            self.levels = self.levels.mapped(*self.levels.standard_map(self.starts))

    def with_levels(self, levels: Floats) -> Self:
        other = copy(self)
        other.start_from(levels)
        return other

    def improve(
        self, rounds: int, *, grow: bool = True, price_factor: float = 1.0, prune: bool = False
    ) -> None:
        for _ in range(rounds):
            self.turn += 1
            self.regress(self.candidates() if grow else self.terms, price_factor)
            self.weigh()
            if self.k:
                self.tune()
                self.refine(8 if price_factor == 1 else 16, prune)
                self.smooth()
                self.weigh()
            self.update_ma1()
            if self.k:
                self.regauge(*self.levels.standard_map(self.data.starts))

    def update_ma1(self) -> None:
        """Where v acts the update is biased low, which feedback would pass on to the weights."""
        kept = self.keeps_ma1 & self.weights[:, 1:].any(axis=(0, 1))
        if not kept.all():
            likeliest = likeliest_ma1(self.design, self.weights, self.levels, self.noise)
            self.ma1_coefficients = np.where(kept, self.ma1_coefficients, likeliest)

    def grow_around_levels(self, rounds: int) -> None:
        """Find features with v held where it is, so that it cannot stand in for missing ones."""
        for _ in range(rounds):
            self.turn += 1
            self.regress(self.candidates() if self.turn > 1 else self.terms, 1.0)
            self.weigh()

    def polish(self) -> None:
        """Perturb the fit, to show the terms for which v has been a proxy. Then let it settle."""
        if self.k:
            self.motion = self.motion._replace(noise=self.motion.noise / PERTURBED_STIFFNESS)
            self.smooth()
            self.weigh()
        self.improve(1, price_factor=PERTURBED_PRICE)
        self.improve(2, prune=True)

    def fit_offsets(self, grow: bool = False) -> None:
        """Improve the fit with each hidden value only adding to the change."""
        self.offsets_only = True
        self.grow_around_levels(3 * grow)
        self.improve(3, grow=False, prune=True)
        self.offsets_only = False

    def acting(self) -> Bools:
        """Which hidden values have any effect."""
        return np.abs(self.weights[:, 1:]).sum(axis=(0, 2)) > 0

    def cost(self) -> float:
        """−2 log likelihood (a bound on it, over v), plus half the price of the terms."""
        jumps = JUMP_PRICE * self.starts.sum()
        return float(self.noise.deviance() + self.divergence + self.price / 2 + jumps)

    def candidates(self) -> Ints:
        weight = self.noise.weight
        errors = self.errors / np.sqrt(weight @ self.errors**2 / len(weight) + 1e-5)
        columns = np.einsum("tj,tp->tjp", self.levels.first(), errors).reshape(len(errors), -1)
        return candidate_terms(self.data, self.terms, columns, weight, self.turn)

    def regress(self, terms: Ints, price_factor: float) -> None:
        follows = self.data.follows & (np.roll(self.noise.weight, 1) > OUTLIER)
        design = Design(self.data, distinct(self.linear, terms), self.ma1_coefficients, follows)
        price = price_factor * prices(design, self.k)
        if self.offsets_only:
            price[1:, 1:] = PROHIBITIVE
        self.selection = select(design, self.levels, self.noise, price)
        self.design, self.terms = design, design.terms
        self.set_weights(self.selection.weights)

    def set_weights(self, weights: Floats) -> None:
        self.weights, self.effects = weights, self.design.effects(weights)

    def weigh(self) -> None:
        self.errors = self.design.change - superposed(self.levels.first(), self.effects)
        spent = np.array([len(chosen) for chosen, _ in self.selection.solved])
        unbiased = self.errors / np.sqrt(1 - spent / (1 + self.data.fresh.sum(axis=0)))
        self.noise = reweighed(self.noise, unbiased, self.effects[:, 1:], self.levels)

    def evidence(self) -> Floats:
        rows = self.effects.copy()
        rows[:, 0] = self.design.change - rows[:, 0]
        return kalman.evidence_of(self.noise.whitened(rows))

    def tune(self) -> None:
        """Find how v moves, then smooth it."""
        evidence = self.evidence()
        self.motion, self.spread = likeliest_motion(evidence, self.levels.mean, self.starts)
        if self.starts.sum() - self.data.starts.sum() < len(self.starts) / STEPS_PER_JUMP:
            self.starts = with_jumps(evidence / np.sqrt(self.spread), self.starts, self.motion)
        self.smooth()

    def smoother(self) -> Smoother:
        return Smoother.of(self.evidence() / np.sqrt(self.spread), self.starts, self.motion)

    def forecasts(self) -> Floats:
        """Each sample's levels, given only the samples before it."""
        return self.smoother().forecasts().mean if self.k else self.levels.mean

    def smooth(self) -> None:
        self.smoothed = self.smoother()
        self.levels = self.smoothed.levels()
        self.divergence = self.smoothed.divergence(self.levels)

    def quadratic(self) -> Quadratic:
        tempered = self.noise._replace(weight=self.noise.weight / self.spread)
        return Quadratic(self.design, self.effects, self.levels, self.smoothed, tempered)

    def refine(self, steps: int, prune: bool) -> None:
        quadratic = self.quadratic()
        weights = quadratic.best_weights(self.selection, self.effects, steps)
        self.set_weights(quadratic.pruned(weights) if prune else weights)

    def regauge(self, matrix: Floats, offset: Floats) -> None:
        """The same fit, in terms of matrix·v + offset."""
        self.levels = self.levels.mapped(matrix, offset)
        both = np.kron(matrix, np.eye(2))
        self.motion = self.motion._replace(noise=both @ self.motion.noise @ both.T)
        drift = np.linalg.inv(matrix).T @ self.weights[:, 1:]
        usual = self.weights[:, 0] - offset @ drift
        self.set_weights(np.concatenate([usual[:, None], drift], axis=1))
