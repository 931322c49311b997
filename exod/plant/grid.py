"""A finite list of actions, from the range of each coordinate."""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Axis:
    """One coordinate. `whole` keeps integers only; `choice` also keeps every one of them."""

    low: float
    high: float
    whole: bool = False
    choice: bool = False

    def count(self, levels: int) -> int:
        if self.whole or self.choice:
            integers = math.floor(self.high) - math.ceil(self.low) + 1
            return integers if self.choice else min(integers, levels)
        return levels if self.high > self.low else 1

    def values(self, levels: int) -> list[float]:
        if self.whole or self.choice:
            spread = np.linspace(math.ceil(self.low), math.floor(self.high), self.count(levels))
            return spread.round().tolist()
        return np.linspace(self.low, self.high, self.count(levels)).tolist()


def grid_points(axes: Sequence[Axis], levels: int | Sequence[int]) -> list[list[float]]:
    """Every combination of the axes' values, with the last coordinate changing fastest."""
    each = [levels] * len(axes) if isinstance(levels, int) else levels
    return list(map(list, itertools.product(*map(Axis.values, axes, each, strict=True))))


def grid_size(axes: Sequence[Axis], levels: int) -> int:
    return math.prod(axis.count(levels) for axis in axes)


def finest_levels(axes: Sequence[Axis], choices: Iterable[int], most_points: int) -> int | None:
    """The most levels among `choices` that keep the grid within `most_points`."""
    return max((n for n in choices if grid_size(axes, n) <= most_points), default=None)
