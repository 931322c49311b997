"""Which observed values have setpoints."""

from typing import Any

from msgspec import Struct

from exod.errors import InputError
from exod.plant.values import indexes, keys_of, plain, vector


class Objective(Struct, omit_defaults=True):
    targets: list[int]
    tolerance: list[float] | None = None  # one for each target


def objective_of(value: Any, obs_dim: int, inputs: tuple[int, ...]) -> Objective:
    given = keys_of("objective", value, ("targets", "tolerance", "limits"))
    targets = indexes("objective.targets", given.get("targets", []), obs_dim)
    if not targets or set(targets) & set(inputs):
        raise InputError(
            "objective.targets: expected indexes of observed values that are not inputs"
        )
    if plain(given.get("limits")):
        raise InputError("objective.limits: this version of exod cannot hold limits, so takes none")
    if "tolerance" not in given:
        return Objective(targets)
    tolerance = vector("objective.tolerance", given["tolerance"], len(targets))
    if min(tolerance) <= 0:
        raise InputError(f"objective.tolerance: expected positive numbers, got {tolerance}")
    return Objective(targets, tolerance)
