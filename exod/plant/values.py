"""Numbers and vectors in the forms that clients send them."""

import math
import reprlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from exod.errors import InputError, unknown_name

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


def reading(name: str, value: Any) -> float:
    """A number, or NaN for nil, which is a missing reading."""
    if value is None or (isinstance(value, list) and len(value) == 1 and value[0] is None):
        return math.nan
    try:
        return number(name, value)
    except InputError as error:
        hint = "; a missing reading is nil (None)" if str(error).endswith("nan") else ""
        raise InputError(f"{error}{hint}") from None


def vector(
    name: str, value: Any, length: int, each: Callable[[str, Any], float] = number
) -> list[float]:
    """`length` numbers, from a list, a column of one-element lists or a bare number."""
    value = plain(value)
    if not isinstance(value, list):
        if length == 1:
            return [(number if value is None else each)(name, value)]
        raise InputError(f"{name}: expected a list of {length} numbers, got {reprlib.repr(value)}")
    if len(value) != length:
        raise InputError(f"{name}: expected {length} number{'s' * (length != 1)}, got {len(value)}")
    return [each(f"{name}[{index}]", item) for index, item in enumerate(value)]


def flag(name: str, value: Any) -> bool:
    value = plain(value)
    if value not in (None, False, True):
        raise InputError(f"{name}: expected true or false, got {reprlib.repr(value)}")
    return bool(value)


def indexes(name: str, value: Any, count: int) -> list[int]:
    """Distinct places in a vector of `count` values."""
    items = items if isinstance(items := plain(value), list) else [items]
    if len(items) > count or any(isinstance(item, bool) for item in items):
        raise InputError(f"{name}: expected up to {count} indexes, got {reprlib.repr(value)}")
    found = [whole_number(f"{name}[{at}]", item, 0, count - 1) for at, item in enumerate(items)]
    if len(set(found)) < len(found):
        raise InputError(f"{name}: expected each index once, got {found}")
    return found


def keys_of(name: str, value: Any, known: tuple[str, ...]) -> dict[str, Any]:
    """A map's entries that have a value."""
    if not isinstance(value, Mapping):
        raise InputError(
            f"{name}: expected a map with {' or '.join(known)}, got {reprlib.repr(value)}"
        )
    for key in value.keys() - known:
        raise unknown_name(f"key of {name}", str(key), known)
    return {key: item for key, item in value.items() if item is not None}


def with_nils(readings: list[float]) -> list[float | None]:
    """As the protocol takes them, with None for NaN."""
    return [None if math.isnan(value) else value for value in readings]
