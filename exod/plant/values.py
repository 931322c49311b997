"""Numbers and vectors in the forms that clients send them."""

import reprlib
from typing import Any

import numpy as np

from exod.errors import InputError

MAX_MAGNITUDE = 1e30


def plain(value: Any) -> Any:
    """NumPy values and tuples as Python numbers and lists."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return list(value) if isinstance(value, tuple | range) else value


def number(name: str, value: Any) -> float:
    """A finite number within the limit. It may come wrapped in a one-element list."""
    value = plain(value)
    if isinstance(value, list) and len(value) == 1:
        value = plain(value[0])
    if not isinstance(value, int | float):
        raise InputError(f"{name}: expected a number, got {reprlib.repr(value)}")
    if not abs(value) <= MAX_MAGNITUDE:
        raise InputError(
            f"{name}: expected a finite number of magnitude at most {MAX_MAGNITUDE:g}, "
            f"got {reprlib.repr(value)}"
        )
    return float(value)


def whole_number(name: str, value: Any, low: int, high: int) -> int:
    found = number(name, value)
    if not (found.is_integer() and low <= found <= high):
        raise InputError(f"{name}: expected a whole number from {low} to {high}, got {found:g}")
    return int(found)


def vector(name: str, value: Any, length: int) -> list[float]:
    """`length` numbers, from a list, a column of one-element lists or a bare number."""
    value = plain(value)
    if not isinstance(value, list):
        if length == 1:
            return [number(name, value)]
        raise InputError(f"{name}: expected a list of {length} numbers, got {reprlib.repr(value)}")
    if len(value) != length:
        raise InputError(f"{name}: expected {length} number{'s' * (length != 1)}, got {len(value)}")
    return [number(f"{name}[{index}]", item) for index, item in enumerate(value)]


def flag(name: str, value: Any) -> bool:
    value = plain(value)
    if value not in (None, False, True):
        raise InputError(f"{name}: expected true or false, got {reprlib.repr(value)}")
    return bool(value)
