"""Setpoints, checked before a step and kept after it."""

from typing import Any

import numpy as np

from exod.errors import InputError
from exod.numeric.arrays import Floats
from exod.plant.description import PlantDescription
from exod.plant.samples import column
from exod.plant.values import MAX_MAGNITUDE, vector


def checked_setpoints(plant: PlantDescription, value: Any) -> list[float]:
    return vector("setpoints", value, target_count(plant))


def setpoint_rows(plant: PlantDescription, values: Any, count: int) -> Floats:
    rows = column("setpoints", values, count, target_count(plant))
    for row in np.flatnonzero(~(np.abs(rows) <= MAX_MAGNITUDE).all(axis=1)):
        vector(f"row {row}: setpoints", rows[row], rows.shape[1])
    return rows


def target_count(plant: PlantDescription) -> int:
    if not plant.targets:
        raise InputError(
            "setpoints: the plant has no targets; give an `objective` when it is opened"
        )
    return len(plant.targets)
