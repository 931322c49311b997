"""Which observed values have setpoints, and which have limits."""

import reprlib
from typing import Any

import numpy as np
from msgspec import Struct

from exod.errors import InputError
from exod.numeric.arrays import Records, record
from exod.plant.values import indexes, keys_of, number, plain, vector, whole_number

MAX_LIMITS = 32
LIMIT = record(obs=np.int64, low=np.float64, high=np.float64)  # a side that is open is infinite


class Limit(Struct, omit_defaults=True):
    obs: int
    low: float | None = None
    high: float | None = None


class Objective(Struct, omit_defaults=True):
    targets: list[int]
    tolerance: list[float] | None = None  # one for each target
    limits: list[Limit] = []


def objective_of(value: Any, obs_dim: int, inputs: tuple[int, ...]) -> Objective:
    given = objective_keys(value)
    targets = indexes("objective.targets", given.get("targets", []), obs_dim)
    if not targets or set(targets) & set(inputs):
        raise InputError(
            "objective.targets: expected indexes of observed values that are not inputs"
        )
    tolerance = None
    if "tolerance" in given:
        tolerance = vector("objective.tolerance", given["tolerance"], len(targets))
        if min(tolerance) <= 0:
            raise InputError(f"objective.tolerance: expected positive numbers, got {tolerance}")
    return Objective(targets, tolerance, limits_of(given.get("limits", []), obs_dim, inputs))


def objective_keys(value: Any) -> dict[str, Any]:
    return keys_of("objective", value, ("targets", "tolerance", "limits"))


def limits_of(value: Any, obs_dim: int, inputs: tuple[int, ...]) -> list[Limit]:
    """Those on one value are joined."""
    if not isinstance(items := plain(value), list) or len(items) > MAX_LIMITS:
        raise InputError(
            f"objective.limits: expected a list of up to {MAX_LIMITS} maps, "
            f"got {reprlib.repr(value)}"
        )
    limits: dict[int, Limit] = {}
    for place, item in enumerate(items):
        name = f"objective.limits[{place}]"
        given = keys_of(name, item, ("obs", "low", "high"))
        obs = whole_number(f"{name}.obs", given.pop("obs", None), 0, obs_dim - 1)
        if obs in inputs or not given:
            raise InputError(f"{name}: expected low or high, on a value that is not an input")
        limit = limits.setdefault(obs, Limit(obs))
        for side, bound in given.items():
            if getattr(limit, side) is not None:
                raise InputError(f"{name}.{side}: the observed value {obs} has one already")
            setattr(limit, side, number(f"{name}.{side}", bound))
        if limit.low is not None and limit.high is not None and limit.low >= limit.high:
            raise InputError(f"{name}: expected low below high, got {limit.low} and {limit.high}")
    return list(limits.values())


def limit_rows(limits: list[Limit]) -> Records:
    rows = [
        (one.obs, -np.inf if one.low is None else one.low, np.inf if one.high is None else one.high)
        for one in limits
    ]
    return np.array(rows, LIMIT)
