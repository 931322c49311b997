"""Turns the ranges of an action's coordinates into the finite list that exod chooses from."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from exod.errors import InputError
from exod.learning.actions import MAX_ACTIONS

# Odd counts keep the middle of a range, which often means "do nothing".
DEFAULT_LEVELS = (11, 9, 7, 5, 3, 2)
COMFORTABLE_ACTIONS = 256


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


def action_grid(axes: Sequence[Axis], levels: int | None = None) -> list[Any]:
    """Every combination of the axes' values: numbers for one axis, lists for several."""
    check(axes, levels)
    if levels is None:
        fitting = (n for n in DEFAULT_LEVELS if size(axes, n) <= COMFORTABLE_ACTIONS)
        levels = next(fitting, DEFAULT_LEVELS[-1])
    if size(axes, levels) > MAX_ACTIONS:
        raise InputError(
            f"the action space, with {len(axes)} coordinates and {levels} levels for each range, "
            f"has more than the {MAX_ACTIONS} actions that exod can choose from"
        )
    if len(axes) == 1:
        return axes[0].values(levels)
    return [list(row) for row in itertools.product(*(axis.values(levels) for axis in axes))]


def size(axes: Sequence[Axis], levels: int) -> int:
    return math.prod(axis.count(levels) for axis in axes)


def check(axes: Sequence[Axis], levels: int | None) -> None:
    if levels is not None and levels < 2:
        raise InputError(f"levels must be at least 2, not {levels}")
    if not axes:
        raise InputError("the action space is empty")
    for index, axis in enumerate(axes):
        bounded = math.isfinite(axis.low) and math.isfinite(axis.high)
        if not bounded or axis.low > axis.high or axis.count(2) < 1:
            raise InputError(
                f"action coordinate {index} ranges from {axis.low:g} to {axis.high:g}; "
                "exod needs a finite range that holds a value"
            )
