"""Sparse regression on a Gram matrix: terms enter while they pay their price, then may leave."""

import math
from typing import NamedTuple

import numpy as np

from exod.dynamics.fitting.design import inverted
from exod.numeric.arrays import Bools, Floats, Ints
from exod.numeric.compile import kernel

# A term this close to the span of the chosen ones adds nothing but rounding error.
COLLINEAR = 1e-7


class TargetTotals(NamedTuple):
    squares: float
    samples: float
    least_variance: float  # of the noise


@kernel
def forward_selection(
    gram: Floats, cross: Floats, price: Floats, totals: TargetTotals, most: int
) -> Ints:
    """The terms that a greedy, pivoted Cholesky factorisation takes, in order.

    A term's price is in units of the noise variance. Those that cost nothing enter first.
    """
    size = len(cross)
    factor, chosen = np.empty((most, size)), np.empty(most, np.int64)
    spare, left, squares = np.empty(size), cross.copy(), totals.squares
    for j in range(size):
        spare[j] = gram[j, j]
    for count in range(most):
        best, best_worth = (
            -1,
            max(squares / max(totals.samples - count, 1.0), totals.least_variance),
        )
        for j in range(size):
            if spare[j] > COLLINEAR * gram[j, j]:
                worth = left[j] ** 2 / (spare[j] * price[j]) if price[j] else math.inf
                if worth > best_worth:
                    best, best_worth = j, worth
        if best < 0:
            return chosen[:count]
        chosen[count], row, pivot = best, factor[count], math.sqrt(spare[best])
        for j in range(size):
            row[j] = gram[best, j]
        for earlier in range(count):
            share = factor[earlier, best]
            for j in range(size):
                row[j] -= share * factor[earlier, j]
        explained = left[best] / pivot
        squares -= explained**2
        for j in range(size):
            row[j] /= pivot
            spare[j] -= row[j] ** 2
            left[j] -= row[j] * explained
        spare[best] = 0.0
    return chosen


@kernel
def backward_elimination(inverse: Floats, weights: Floats, price: Floats) -> Bools:
    """Drop the terms that later ones made needless. Downdates `inverse` and `weights`."""
    size = len(weights)
    kept = np.ones(size, np.bool_)
    while True:
        worst, worst_worth = -1, 1.0
        for j in range(size):
            if kept[j] and weights[j] ** 2 < worst_worth * price[j] * inverse[j, j]:
                worst, worst_worth = j, weights[j] ** 2 / (price[j] * inverse[j, j])
        if worst < 0:
            return kept
        kept[worst] = False
        for i in range(size):
            if kept[i]:
                share = inverse[i, worst] / inverse[worst, worst]
                weights[i] -= share * weights[worst]
                for j in range(size):
                    inverse[i, j] -= share * inverse[worst, j]


def stepwise(
    gram: Floats, cross: Floats, price: Floats, totals: TargetTotals, most: int
) -> tuple[Ints, Floats, Floats]:
    """The chosen terms, their weights and the inverse of their Gram matrix."""
    chosen = forward_selection(gram, cross, price, totals, most)
    inverse = inverted(gram[np.ix_(chosen, chosen)])
    weights = inverse @ cross[chosen]
    squares = float(totals.squares - weights @ cross[chosen])
    noise = max(
        squares / max(totals.samples - len(chosen), 1.0),
        totals.least_variance,
    )
    kept = backward_elimination(inverse, weights, price[chosen] * noise)
    return chosen[kept], weights[kept], inverse[np.ix_(kept, kept)]
