"""Small quadratic programs, by a dual active-set method (Goldfarb and Idnani 1983).

Minimise ½(x − x₀)ᵀH(x − x₀) with low ≤ Ax ≤ high. Then x = x₀ − H⁻¹Aᵀμ, and only M = AH⁻¹Aᵀ is
needed to find μ. Adding s to a row's diagonal entry makes it soft: it costs violation²/2s.
"""

import math

import numpy as np

from exod.numeric.arrays import Floats, Ints
from exod.numeric.compile import kernel, lean_kernel

TOLERANCE = 1e-6  # of a violation, with M scaled to a unit diagonal
# A row is seldom added twice, so this many rounds for each only stops a cycle.
ROUNDS_PER_ROW = 3


@kernel
def multipliers(gram: Floats, free: Floats, low: Floats, high: Floats) -> Floats:
    """μ, given M (positive definite) and Ax₀. It is positive at an upper bound."""
    size = len(free)
    found, active, count = np.zeros(size), np.empty(size, np.int64), 0
    values, sides, wanted = free.copy(), np.zeros(size), np.empty(size)
    factor = np.empty((size, size))
    for _ in range(ROUNDS_PER_ROW * size):
        worst, excess = -1, TOLERANCE
        for row in range(size):
            beyond = max(values[row] - high[row], low[row] - values[row])
            if not sides[row] and beyond > excess * math.sqrt(gram[row, row]):
                worst, excess = row, beyond / math.sqrt(gram[row, row])
        if worst < 0:
            break
        active[count], sides[worst] = worst, 1.0 if values[worst] > high[worst] else -1.0
        count, factored = count + 1, count
        while count:
            extend_factor(gram, active[:count], factored, factor)
            for place, row in enumerate(active[:count]):
                wanted[place] = free[row] - (high[row] if sides[row] > 0 else low[row])
            solve_in_place(factor, wanted[:count])
            factored = step_towards(wanted, active[:count], sides, found)
            if factored < 0:
                break
            count -= 1
        for row in range(size):
            values[row] = free[row]
        for own in active[:count]:
            for row in range(size):
                values[row] -= found[own] * gram[own, row]
    return found


@lean_kernel
def step_towards(wanted: Floats, active: Ints, sides: Floats, found: Floats) -> int:
    """As far as the signs allow. Returns the place of the row that this removes, or −1."""
    share, blocking = 1.0, -1
    for place, row in enumerate(active):
        if wanted[place] * sides[row] < 0 and found[row] / (found[row] - wanted[place]) < share:
            share, blocking = found[row] / (found[row] - wanted[place]), place
    for place, row in enumerate(active):
        found[row] += share * (wanted[place] - found[row])
    if blocking >= 0:
        found[active[blocking]] = sides[active[blocking]] = 0.0
        for place in range(blocking, len(active) - 1):
            active[place] = active[place + 1]
    return blocking


@lean_kernel
def extend_factor(gram: Floats, active: Ints, first: int, factor: Floats) -> None:
    """The Cholesky factor of the active rows' part of `gram`, from row `first` on."""
    for i in range(first, len(active)):
        for j in range(i + 1):
            total = gram[active[i], active[j]]
            for inner in range(j):
                total -= factor[i, inner] * factor[j, inner]
            least = 1e-14 * gram[active[i], active[i]]
            factor[i, j] = math.sqrt(max(total, least)) if i == j else total / factor[j, j]


@lean_kernel
def solve_in_place(factor: Floats, values: Floats) -> None:
    for i in range(len(values)):
        for j in range(i):
            values[i] -= factor[i, j] * values[j]
        values[i] /= factor[i, i]
    for i in range(len(values) - 1, -1, -1):
        values[i] /= factor[i, i]
        for j in range(i):
            values[j] -= factor[i, j] * values[i]
