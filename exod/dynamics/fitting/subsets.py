"""The best few of many regressors that are much alike, by adding, swapping and dropping."""

from functools import cache

import numpy as np

from exod.dynamics.fitting.noise import FLOOR
from exod.numeric.arrays import Bools, Floats, Ints

# The most regressors that one search adds, and the most that it tries to do without at once.
MOST_ADDED, MOST_REPLACED = 2, 4


def best_subset(columns: Floats, prices: Floats, movable: Bools, count: int) -> Ints:
    """Indexes of the columns after the first, which is the target.

    The cost is count·log(squared error) plus the prices. The search starts from as many columns as
    `movable` has entries, and those that are not movable stay.
    """
    squares, prices = np.einsum("tj,tj->j", columns, columns), np.append(np.inf, prices)
    gram_row = cache(lambda column: columns[:, column] @ columns)

    def with_best(chosen: list[int]) -> list[int]:
        rows = np.reshape([gram_row(column) for column in chosen], (len(chosen), len(prices)))
        shares = np.linalg.solve(rows[:, chosen] + 1e-6 * np.eye(len(chosen)), rows)
        pulls = gram_row(0) - shares[:, 0] @ rows
        spare = np.maximum(squares - np.einsum("cj,cj->j", shares, rows), 0) + 1e-6 * (1 + squares)
        left = max(pulls[0], 0.0) + count * FLOOR
        costs = count * np.log(np.maximum(left - pulls**2 / spare, count * FLOOR) / left) + prices
        costs[chosen] = np.inf
        return [*chosen, int(costs.argmin())] if costs.min() < 0 else chosen

    def cost(chosen: list[int]) -> float:
        rows = np.reshape([gram_row(column) for column in chosen], (len(chosen), len(prices)))
        weights = np.linalg.solve(rows[:, chosen] + 1e-6 * np.eye(len(chosen)), rows[:, 0])
        left = max(squares[0] - weights @ rows[:, 0], 0.0) + count * FLOOR
        return float(count * np.log(left) + prices[chosen].sum())

    def improved(chosen: list[int]) -> list[int]:
        for _ in range(MOST_ADDED):
            before = set(chosen)
            chosen = with_best(chosen)
            for column in [column for column in chosen if column not in fixed]:
                chosen = with_best([other for other in chosen if other != column])
            if set(chosen) == before:
                break
        return chosen

    fixed = (1 + np.flatnonzero(~movable)).tolist()
    starts = [list(range(1, 1 + len(movable)))]
    # Two that straddle the right one can only give way to it together.
    if 1 < movable.sum() <= MOST_REPLACED:
        starts.append(fixed)
    return np.array(min(map(improved, starts), key=cost), np.int64) - 1
