"""How fine a grid of actions a bridge offers, and which spaces it must refuse."""

import math
from collections.abc import Sequence
from typing import Any

from exod.errors import InputError
from exod.plant.actions import MAX_ACTIONS
from exod.plant.grid import Axis, finest_levels, grid_points, grid_size

# Odd counts keep the middle of a range, which often means "do nothing".
DEFAULT_LEVELS = (11, 9, 7, 5, 3, 2)
COMFORTABLE_ACTIONS = 256


def action_grid(axes: Sequence[Axis], levels: int | None = None) -> list[Any]:
    """Every combination of the axes' values: numbers for one axis, lists for several."""
    check(axes, levels)
    if levels is None:
        levels = finest_levels(axes, DEFAULT_LEVELS, COMFORTABLE_ACTIONS) or min(DEFAULT_LEVELS)
    if grid_size(axes, levels) > MAX_ACTIONS:
        raise InputError(
            f"the action space, with {len(axes)} coordinates and {levels} levels for each range, "
            f"has more than the {MAX_ACTIONS} actions that exod can choose from"
        )
    return [point if len(axes) > 1 else point[0] for point in grid_points(axes, levels)]


def action_range(axes: Sequence[Axis]) -> dict[str, list[float]] | None:
    """The axes as continuous actions, if each is a range of real numbers."""
    check(axes, None)
    if any(axis.whole or axis.choice or axis.low == axis.high for axis in axes):
        return None
    return {"low": [axis.low for axis in axes], "high": [axis.high for axis in axes]}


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
