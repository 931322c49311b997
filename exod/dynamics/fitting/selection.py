"""Each output's terms and weights, chosen by stepwise regression with v held where it is."""

from typing import NamedTuple

import numpy as np

from exod.dynamics.features import complexity
from exod.dynamics.fitting.design import RIDGE, Design
from exod.dynamics.fitting.noise import FLOOR, Noise
from exod.dynamics.fitting.stepwise import TargetTotals, stepwise
from exod.dynamics.posterior import Levels
from exod.numeric.arrays import Floats, Ints

# The most terms that one output takes, beyond the linear ones.
EXTRA_TERMS = 40


class Selection(NamedTuple):
    weights: Floats  # (features, 1 + k, p)
    solved: list[tuple[Ints, Floats]]  # each output's chosen weights, and their inverse Gram


def prices(design: Design, k: int) -> Floats:
    """(features, 1 + k, p): what each weight must explain, in noise variances."""
    degree, (linear, p) = complexity(design.terms), design.data.free.shape
    price = np.outer(3.0 + 2 * np.log(p * linear) + 3.0 * degree, np.ones(1 + k))
    price[:, 1:] += 4.0 * np.maximum(degree - 1, 0)[:, None] - 3.0 * (degree == 0)[:, None]
    price = np.repeat(price[:, :, None], p, axis=2)
    price[:linear, 0] *= ~design.data.free
    return price


def select(design: Design, levels: Levels, noise: Noise, price: Floats) -> Selection:
    """Fit `design`, and drop its unused features. The linear ones all stay."""
    (_, blocks, p), linear = price.shape, len(design.data.free)
    counts = np.minimum(noise.weight, 1) @ noise.fresh
    targets, price = design.change * noise.weight[:, None], price.reshape(-1, p).T.copy()
    crosses = design.gather(levels.first()[:, :, None] * targets[:, None]).reshape(-1, p).T.copy()
    weights, solved = np.zeros(price.shape[::-1]), {}
    for outputs, features in design.groups:
        gram = expected_gram(features, levels.second() * noise.weight[:, None, None])
        for i in outputs:
            most = min(linear * blocks + EXTRA_TERMS, int(counts[i]) // 2)
            totals = TargetTotals(float(targets[:, i] @ design.change[:, i]), counts[i], FLOOR)
            chosen, values, inverse = stepwise(gram, crosses[i], price[i], totals, most)
            weights[chosen, i], solved[i] = values, (chosen, inverse)
    used = np.count_nonzero(weights.reshape(-1, blocks * p), axis=1) > 0
    used[:linear] = True
    design.keep(used)
    place = np.cumsum(np.repeat(used, blocks)) - 1
    renumbered = [(place[solved[i][0]], solved[i][1]) for i in range(p)]
    return Selection(weights.reshape(-1, blocks, p)[used], renumbered)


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
