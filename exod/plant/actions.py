"""The actions that a plant offers: listed, a grid, a continuous range or every unit vector."""

import math
import reprlib
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
lazy from scipy.cluster.hierarchy import linkage  # slow to import, and seldom needed

from exod.errors import InputError, unknown_name
from exod.numeric.arrays import Bools, Floats
from exod.plant.grid import Axis, grid_points
from exod.plant.values import plain, vector, whole_number

MAX_ACTIONS = 1024
MAX_ACTION_DIM = 128


class ActionSet:
    """Built from `actions` as the protocol's `open` gives them. A grid becomes a list."""

    kind: Literal["listed", "range", "directions"]
    spec: Any  # plain values that build the same set again
    dim: int
    values: Floats  # (count, dim); no rows unless listed
    low: Floats  # (dim,)
    high: Floats
    scalar: bool  # an action is a bare number rather than a list

    def __init__(self, spec: Any) -> None:
        spec = plain(spec)
        if not isinstance(spec, Mapping):
            self._list(spec)
        elif "directions" in spec:
            self._directions(spec)
        else:
            self._range(spec)

    def __len__(self) -> int:
        return len(self.values)

    def __eq__(self, other: object) -> bool:
        """Equal as float32, as the protocol asks."""
        return isinstance(other, ActionSet) and self._identity() == other._identity()

    def _identity(self) -> tuple[Any, ...]:
        arrays = (self.values, self.low, self.high)
        return (self.kind, *(array.astype(np.float32).tolist() for array in arrays))

    def _list(self, spec: Any) -> None:
        items = spec if isinstance(spec, list) else [spec]
        if not 1 <= len(items) <= MAX_ACTIONS:
            raise InputError(f"actions: expected 1 to {MAX_ACTIONS} values, got {len(items)}")
        items = [plain(item) for item in items]
        self._shape_like("actions[0]", items[0])
        rows = [vector(f"actions[{index}]", item, self.dim) for index, item in enumerate(items)]
        self.kind, self.values = "listed", np.array(rows)
        self.low, self.high = self.values.min(axis=0), self.values.max(axis=0)
        self._positions = {as_float32(row): index for index, row in enumerate(rows)}
        if len(self._positions) < len(rows):
            raise InputError("actions: expected distinct values, got two that are equal as float32")
        # A plant that lists integers, such as Gymnasium's Discrete, wants integers back.
        parts = [part for item in items for part in (item if isinstance(item, list) else [item])]
        integers = all(isinstance(plain(part), int) and abs(part) < 2**53 for part in parts)
        listed = self.values.astype(np.int64) if integers else self.values
        self.spec = (listed[:, 0] if self.scalar else listed).tolist()

    def _directions(self, spec: Mapping[str, Any]) -> None:
        expect_keys(spec, required=("directions",), optional=())
        self.dim = whole_number("actions.directions", spec["directions"], 2, MAX_ACTION_DIM)
        self.kind, self.spec, self.scalar = "directions", {"directions": self.dim}, False
        self.values = np.empty((0, self.dim))
        self.low, self.high = -np.ones(self.dim), np.ones(self.dim)

    def _range(self, spec: Mapping[str, Any]) -> None:
        expect_keys(spec, required=("low", "high"), optional=("levels",))
        self._shape_like("actions.low", plain(spec["low"]))
        low, high = (vector(f"actions.{end}", spec[end], self.dim) for end in ("low", "high"))
        self.low, self.high = np.array(low), np.array(high)
        if not (self.low < self.high).all():
            raise InputError(f"actions: expected low below high, got {low} and {high}")
        if spec.get("levels") is not None:
            self._list(self._grid(plain(spec["levels"])))
        else:
            self.kind, self.values = "range", np.empty((0, self.dim))
            self.spec = {"low": self.as_sent(low), "high": self.as_sent(high)}

    def _grid(self, levels: Any) -> list[Any]:
        each = vector(
            "actions.levels", levels if isinstance(levels, list) else [levels] * self.dim, self.dim
        )
        counts = [whole_number("actions.levels", count, 2, MAX_ACTIONS) for count in each]
        if (size := math.prod(counts)) > MAX_ACTIONS:
            raise InputError(f"actions: expected at most {MAX_ACTIONS} grid points, got {size}")
        axes = list(map(Axis, self.low, self.high, strict=True))
        return list(map(self.as_sent, grid_points(axes, counts)))

    def _shape_like(self, name: str, example: Any) -> None:
        self.scalar = not isinstance(example, list)
        self.dim = 1 if self.scalar else len(example)
        if not 1 <= self.dim <= MAX_ACTION_DIM:
            raise InputError(f"{name}: expected 1 to {MAX_ACTION_DIM} numbers, got {self.dim}")

    def as_sent(self, action: list[float]) -> Any:
        """An action's value in the form in which the plant listed its actions."""
        return action[0] if self.scalar else action

    def mask(self, allowed: Any) -> Bools:
        """Which of the listed actions are among the values in `allowed`."""
        if self.kind != "listed":
            raise InputError("allowed: needs listed actions or a grid, and these are continuous")
        allowed = plain(allowed)
        items = allowed if isinstance(allowed, list) else [allowed]
        if not 1 <= len(items) <= MAX_ACTIONS:
            raise InputError(f"allowed: expected 1 to {MAX_ACTIONS} actions, got {len(items)}")
        mask = np.zeros(len(self), np.bool_)
        for item in items:
            position = self._positions.get(as_float32(vector("allowed", item, self.dim)))
            if holds_boolean(item):
                raise self._mask_refused("true or false")
            if position is None:
                raise InputError(f"{self.unlisted('allowed', item)}; it takes values, not a mask")
            if mask[position]:
                raise self._mask_refused(f"{plain(item)} twice")
            mask[position] = True
        return mask

    def _mask_refused(self, found: str) -> InputError:
        return InputError(
            f"allowed: got {found}, as in a mask; send the value of each allowed action once, "
            f"such as {reprlib.repr(self.spec[-2:])}"
        )

    def spacing(self) -> Floats:
        """The widest gap between the listed values of each part, or 0 for continuous actions."""
        return np.diff(np.sort(self.values, axis=0), axis=0).max(axis=0, initial=0.0)

    def spans(self) -> Floats:
        """Each part's range, or 1 where it has only one value."""
        return np.where(self.high > self.low, self.high - self.low, 1.0)

    def least_change(self) -> float:
        """The least limit on a change of action under which every listed one can be reached."""
        if len(self) < 2:
            return 0.0
        return float(linkage(self.values, "single", "chebyshev")[-1, 2])

    def unlisted(self, name: str, action: Any) -> str:
        return f"{name}: expected one of {reprlib.repr(self.spec)}, got {plain(action)}"


def holds_boolean(value: Any) -> bool:
    value = plain(value)
    return any(map(holds_boolean, value)) if isinstance(value, list) else isinstance(value, bool)


def as_float32(action: list[float]) -> tuple[float, ...]:
    return tuple(np.array(action, np.float32).tolist())


def expect_keys(
    spec: Mapping[str, Any], required: tuple[str, ...], optional: tuple[str, ...]
) -> None:
    for key in spec:
        if key not in required + optional:
            raise unknown_name("key of actions", key, required + optional)
    for key in required:
        if key not in spec:
            raise InputError(f"actions: expected the key {key!r}")
