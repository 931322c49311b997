"""Stage 2's fit: y = (W₀ + Σⱼ vⱼWⱼ)φ(x) + noise, by turns for W, for v and for the noise."""

from copy import copy
from typing import Self

import numpy as np

from exod.numeric.arrays import Bools, Floats, Ints
from exod.tracking import kalman
from exod.tracking.design import Data, Design, contract, transform
from exod.tracking.echo import ECHOES, without_echo
from exod.tracking.features import complexity, distinct, plain_atoms, single_terms
from exod.tracking.filter import OUTLIER, TAILS
from exod.tracking.growth import offers
from exod.tracking.process import likeliest_noise
from exod.tracking.stepwise import stepwise

# The least noise variance, as a share of the variance of the change.
NOISE_FLOOR = 1e-6
RIDGE = 1e-3
# Just short of all, which keeps the curvature positive.
ABSORBED = 1.0 - 1e-6
# The most terms that one output takes, beyond the linear ones.
EXTRA_TERMS = 40


class Alternation:
    """A fit in progress. Methods replace arrays and never write into them, so copies are cheap."""

    def __init__(self, data: Data) -> None:
        n, p = data.change.shape
        self.data = data
        self.linear = single_terms(plain_atoms(data.inputs))
        self.terms = self.linear
        self.echo = np.zeros(p)
        self.weight = data.sane / np.maximum(1.0, (data.change**2).mean(axis=1) / 4)
        self.levels, self.covariances = np.zeros((n, 0)), np.zeros((n, 0, 0))
        self.process = np.zeros((0, 0))
        self.errors = np.zeros((n, p))
        self.whitener = np.eye(p)
        self.spread = 1.0
        self.divergence = 0.0
        self.turn = 0

    @property
    def k(self) -> int:
        return self.levels.shape[1]

    def with_levels(self, levels: Floats) -> Self:
        other = copy(self)
        other.levels = levels
        other.covariances = np.zeros((len(levels), other.k, other.k))
        other.process, other.spread, other.divergence = np.zeros((0, 0)), 1.0, 0.0
        other.normalise()
        return other

    def improve(
        self,
        rounds: int,
        *,
        grow: bool = True,
        steps: int = 8,
        thrift: float = 1.0,
        stiff: float = 1.0,
    ) -> None:
        for _ in range(rounds):
            self.turn += 1
            if stiff < 1 and self.k:
                self.effects = self.design.effects(self.weights)
                self.process = self.process * stiff
                self.smooth(tune=False)
                self.weigh()
            self.regress(self.offered() if grow else self.terms, thrift)
            self.weigh()
            if self.k:
                self.smooth()
                self.refine(steps)
                self.smooth(tune=False)
                self.weigh()
            self.choose_echo()
            self.normalise()

    def polish(self) -> None:
        """Let in more terms than pay, so that those which v has been standing in for are found."""
        self.improve(1, thrift=0.1, steps=16)
        self.improve(2)

    def acting(self) -> Bools:
        """Which hidden values have any effect."""
        return self.acts

    def cost(self) -> float:
        """−2 log likelihood (a bound, over v), plus the price of the terms."""
        sane, p = self.data.sane, len(self.echo)
        volume = sane.sum() * np.linalg.slogdet(self.noise)[1]
        misfit = -(TAILS + p) * np.log(self.weight[sane]).sum()
        return float(volume + misfit + self.divergence + self.spent)

    def moments(self) -> tuple[Floats, Floats]:
        """The means of (1, v), and of its outer square."""
        first = np.hstack([np.ones((len(self.levels), 1)), self.levels])
        second = first[:, :, None] * first[:, None, :]
        second[:, 1:, 1:] += self.covariances
        return first, second

    def offered(self) -> Ints:
        errors = self.errors / np.sqrt(self.weight @ self.errors**2 / len(self.errors) + 1e-5)
        columns = (self.moments()[0][:, :, None] * errors[:, None, :]).reshape(len(errors), -1)
        return offers(self.data, self.terms, columns, self.weight, self.turn)

    def regress(self, terms: Ints, thrift: float) -> None:
        """Choose each output's terms and weights, with v held at its present distribution."""
        terms = distinct(self.linear, terms)
        self.follows = self.data.follows & (np.roll(self.weight, 1) > OUTLIER)
        design = Design(self.data, terms, self.echo, self.follows)
        blocks, p = 1 + self.k, len(self.echo)
        weights = np.zeros((len(terms) * blocks, p))
        solved: dict[int, tuple[Ints, Floats]] = {}
        price, count = thrift * self.prices(terms), float(np.minimum(self.weight, 1).sum())
        most = min(len(self.linear) * blocks + EXTRA_TERMS, len(self.weight) // 2)
        first, second = self.moments()
        targets = design.change * self.weight[:, None]
        crosses = design.gather(first[:, :, None] * targets[:, None, :]).reshape(-1, p).T.copy()
        for outputs, features in design.groups:
            gram = expected_gram(features, second * self.weight[:, None, None])
            for i in outputs:
                fit = np.array([targets[:, i] @ design.change[:, i], count, NOISE_FLOOR])
                chosen, weights_i, inverse = stepwise(gram, crosses[i], price, fit, most)
                weights[chosen, i], solved[i] = weights_i, (chosen, inverse)
        weights = weights.reshape(len(terms), blocks, p)
        used = weights.any(axis=(1, 2)) | (np.arange(len(terms)) < len(self.linear))
        place = np.cumsum(np.repeat(used, blocks)) - 1
        self.solved = [(place[solved[i][0]], solved[i][1]) for i in range(p)]
        self.acts = weights[:, 1:].any(axis=(0, 2))
        self.spent = 0.5 * self.prices(terms) @ (weights != 0).sum(axis=2).ravel()
        design.keep(used)
        self.design, self.terms, self.weights = design, terms[used], weights[used]
        self.effects = design.effects(self.weights)

    def prices(self, terms: Ints) -> Floats:
        """What each term must explain, in noise variances. W₀'s linear part is always in."""
        degree = complexity(terms)
        price = np.outer(
            3.0 + 2 * np.log(len(self.echo) * len(self.linear)) + 3.0 * degree, np.ones(1 + self.k)
        )
        price[:, 1:] += 4.0 * np.maximum(degree - 1, 0)[:, None]
        price[0, 1:] -= 3
        price[: len(self.linear), 0] = 0.0
        return price.ravel()

    def weigh(self) -> None:
        """The noise covariance, and each sample's Student-t weight."""
        n, p = self.errors.shape
        self.errors = self.design.change - np.einsum("tj,tjp->tp", self.moments()[0], self.effects)
        drift = self.effects[:, 1:]
        doubt = np.einsum("tij,tjp->tip", self.covariances, drift)
        spent = np.array([len(chosen) for chosen, _ in self.solved])
        errors = self.errors * np.sqrt(n / (n - spent))
        for _ in range(2):
            weighted = (doubt * self.weight[:, None, None]).reshape(-1, p)
            noise = (errors.T * self.weight) @ errors + weighted.T @ drift.reshape(-1, p)
            noise /= self.weight.sum()
            # Noise is often of low rank, and a direction without any would be trusted too much.
            self.noise = noise + np.diag((0.01 + p / n) * np.diag(noise) + NOISE_FLOOR)
            self.whitener = np.linalg.inv(np.linalg.cholesky(self.noise)).T
            white = errors @ self.whitener
            squares = np.einsum("tp,tp->t", white, white)
            if self.k:
                precision = self.whitener @ self.whitener.T
                squares += np.einsum("tjp,tjp->t", transform(doubt, precision), drift)
            self.weight = self.data.sane * (TAILS + p) / (TAILS + squares)

    def evidence_for(self, residual: Floats) -> Floats:
        rows = np.concatenate([residual[:, None], self.effects[:, 1:]], axis=1)
        whitened = transform(rows, self.whitener) * np.sqrt(self.weight)[:, None, None]
        return kalman.evidence_of(whitened)

    def smooth(self, *, tune: bool = True) -> None:
        starts = self.data.starts
        self.evidence = self.evidence_for(self.design.change - self.effects[:, 0])
        if tune:
            self.process, self.spread = likeliest_noise(self.evidence, self.levels, starts)
        self.evidence /= np.sqrt(self.spread)
        self.gains = kalman.gains_of(self.evidence, starts, self.process)
        self.levels = kalman.smoothed_means(self.evidence, starts, self.gains)
        self.covariances = kalman.smoothed_covariances(self.evidence, starts, self.gains)
        if not tune:
            self.divergence = divergence(
                self.evidence, starts, self.gains, self.levels, self.covariances
            )

    def refine(self, steps: int) -> None:
        """A Gauss-Newton step in W that lets v follow, by preconditioned conjugate gradients.

        Plain alternation crawls wherever a slow feature and v can stand in for each other.
        """
        first, second = self.moments()
        first, second = first * self.weight[:, None], second * self.weight[:, None, None]
        precision = self.whitener @ self.whitener.T / self.spread
        drift = self.effects[:, 1:]
        # z = L⁻ᵀ·(weight·H·Σ⁻¹)·residual, for any residual.
        rows = self.evidence[:, :, :-1]
        reader = transform(drift, precision) * self.weight[:, None, None]
        for j in range(self.k):
            reader[:, j] -= np.einsum("ti,tip->tp", rows[:, :j, j], reader[:, :j])
            reader[:, j] /= np.maximum(rows[:, j, j, None], 1e-6)
        evidence = self.evidence.copy()

        def pulled(effects: Floats, target: Floats) -> Floats:
            pulls = first[:, :, None] * target[:, None, :] - np.einsum(
                "tij,tjp->tip", second, effects
            )
            return transform(self.design.gather(pulls), precision)

        def curvature(step: Floats) -> Floats:
            effects = self.design.effects(step)
            moved = effects[:, 0] + np.einsum("tj,tjp->tp", self.levels, effects[:, 1:])
            evidence[:, :, -1] = np.einsum("tjp,tp->tj", reader, moved)
            absorbed = kalman.smoothed_means(evidence, self.data.starts, self.gains)
            return -pulled(effects, ABSORBED * np.einsum("tj,tjp->tp", absorbed, drift))

        def preconditioned(gradient: Floats) -> Floats:
            flat = gradient.reshape(-1, gradient.shape[-1])
            step = np.zeros_like(flat)
            for i, (chosen, inverse) in enumerate(self.solved):
                step[chosen, i] = inverse @ flat[chosen, i] / precision[i, i]
            return step.reshape(gradient.shape)

        gradient = pulled(self.effects, self.design.change)
        direction = preconditioned(gradient)
        size, weights = np.vdot(gradient, direction), self.weights
        for _ in range(steps):
            if size < 1e-2:
                break
            bent = curvature(direction)
            length = size / np.vdot(direction, bent)
            weights, gradient = weights + length * direction, gradient - length * bent
            downhill = preconditioned(gradient)
            size, previous = np.vdot(gradient, downhill), size
            direction = downhill + size / previous * direction
        self.weights, self.effects = weights, self.design.effects(weights)

    def choose_echo(self) -> None:
        raw = contract(self.design.raw, self.weights)
        raw[:, 0] = self.data.change - np.einsum("tj,tjp->tp", self.moments()[0], raw)
        variances = np.einsum("tjj->tj", self.covariances)
        shares = np.hstack([np.ones((len(raw), 1)), variances]) * self.weight[:, None]
        costs = []
        for echo in ECHOES:
            white = without_echo(raw.reshape(len(raw), -1), echo, self.follows)
            squares = shares.ravel() @ white.reshape(shares.size, -1) ** 2 / len(raw)
            costs.append(len(raw) * np.log(squares + NOISE_FLOOR) + 8.0 * (echo > 0))
            costs[-1] -= (~self.follows).sum() * np.log(1 - echo**2) * 0.7
        self.echo = np.array(ECHOES)[np.argmin(costs, axis=0)]

    def normalise(self) -> None:
        """Give v zero mean and unit covariance, on axes ordered from slow to fast."""
        if not self.k:
            return
        centre = self.levels.mean(axis=0)
        levels = self.levels - centre
        covariance = levels.T @ levels / len(levels) + self.covariances.mean(axis=0)
        axes = np.linalg.inv(np.linalg.cholesky(covariance + 1e-9 * np.eye(self.k)))
        moves = np.diff(levels, axis=0)[~self.data.starts[1:]] @ axes.T
        axes = np.linalg.eigh(moves.T @ moves)[1].T @ axes
        self.regauge(axes, -axes @ centre)

    def regauge(self, matrix: Floats, offset: Floats) -> None:
        """The same fit, in terms of matrix·v + offset."""
        self.levels = self.levels @ matrix.T + offset
        self.covariances = np.einsum(
            "ai,tij,bj->tab", matrix, self.covariances, matrix, optimize=True
        )
        if len(self.process) == 2 * self.k:
            both = np.kron(matrix, np.eye(2))
            self.process = both @ self.process @ both.T
            drift = np.einsum("ji,fjp->fip", np.linalg.inv(matrix), self.weights[:, 1:])
            usual = self.weights[:, 0] - np.einsum("j,fjp->fp", offset, drift)
            self.weights = np.concatenate([usual[:, None], drift], axis=1)


def divergence(evidence, starts, gains, levels, covariances) -> float:
    """Twice the Kullback-Leibler divergence of v's distribution from its prior."""
    rows, variances = evidence[:, :, :-1], gains.gain[:, :, -1]
    surprises = kalman.forecasts(evidence, starts, gains)[1]
    misfit = evidence[:, :, -1] - np.einsum("tij,tj->ti", rows, levels)
    expected = np.sum(misfit**2) + np.einsum("tij,tjl,til->", rows, covariances, rows)
    return float(np.sum(np.log(variances) + surprises**2 * variances) - expected)


def expected_gram(features: Floats, second: Floats) -> Floats:
    """Σ φφᵀ ⊗ second, plus the ridge."""
    size, blocks = features.shape[1], second.shape[1]
    gram = np.empty((size, blocks, size, blocks))
    for i in range(blocks):
        scaled = features * np.sqrt(second[:, i, i, None])
        gram[:, i, :, i] = scaled.T @ scaled
        for j in range(i):
            gram[:, i, :, j] = gram[:, j, :, i] = (features * second[:, i, j, None]).T @ features
    return gram.reshape(size * blocks, -1) + RIDGE * np.eye(size * blocks)
