"""State as a listing of fields: nested dicts and lists of arrays, numbers, strings and None.

Kernels check no bounds, so nothing is restored unchecked. A field's annotation gives its type and,
for an array, its shape, as in `Annotated[Floats, "samples 2*hidden+1"]`. A size that is not known
yet is taken from the first array that names it, and `_` is any size. An array with no shape in its
annotation must have that of the array which it replaces.
"""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from types import UnionType
from typing import Annotated, Any, ClassVar, Union, get_args, get_origin, get_type_hints

import numpy as np

from exod.errors import InputError

State = dict[str, Any]
Sizes = dict[str, int]

MAX_COUNT = 2**53

type_hints = cache(get_type_hints)


class BadState(InputError):
    """The state is not one that this object could have saved."""

    def __init__(self, problem: str, *path: str) -> None:
        super().__init__(f"{'.'.join(path)}: {problem}" if path else problem)
        self.problem, self.path = problem, path


class Saved:
    """The fields annotated in the class body are the state. The rest follows from `__init__`.

    A field holds an array, a number, a string, None, a NamedTuple or list of those, or another
    `Saved`, which is restored in place.
    """

    def state(self) -> State:
        """A copy that shares no memory with the live object."""
        return {name: listing(getattr(self, name)) for name in saved_fields(type(self))}

    def restore(self, state: State) -> None:
        """Continue from `state`. After BadState the object is not to be used."""
        sizes = self.sizes()
        for name, hint in saved_fields(type(self)).items():
            stored, current = field_of(state, name), getattr(self, name)
            with inside(name):
                if isinstance(current, Saved):
                    current.restore(stored)
                else:
                    setattr(self, name, rebuilt(hint, stored, current, sizes))
        self.check()

    def sizes(self) -> Sizes:
        """The sizes in the annotations that follow from `__init__`."""
        return {}

    def check(self) -> None:
        """Raise BadState for what shapes cannot show, such as an index out of range."""


@contextmanager
def inside(name: str) -> Iterator[None]:
    try:
        yield
    except BadState as error:
        raise BadState(error.problem, name, *error.path) from None


def field_of(state: Any, name: str) -> Any:
    if not isinstance(state, dict) or name not in state:
        raise BadState("missing", name)
    return state[name]


def require(holds: Any, name: str, expected: str) -> None:
    if not np.all(holds):
        raise BadState(f"expected {expected}", name)


def require_within(values: Any, name: str, low: float, high: float = MAX_COUNT) -> None:
    require((low <= values) & (values <= high), name, f"values from {low} to {high}")


def require_counts(records: Any, name: str) -> None:
    """Of every field that holds whole numbers."""
    for field, column in columns(records).items():
        if column.dtype.kind == "i":
            require_within(column, f"{name}.{field}", 0)


def saved_fields(owner: Any) -> dict[str, Any]:
    hints = type_hints(owner, include_extras=True)
    return {name: hint for name, hint in hints.items() if get_origin(hint) is not ClassVar}


def listing(value: Any) -> Any:
    if isinstance(value, Saved):
        return value.state()
    if isinstance(value, np.ndarray):
        return columns(value.copy()) if value.dtype.names else value.copy()
    if isinstance(value, np.generic):
        return value.item()
    if hasattr(value, "_asdict"):
        return {name: listing(field) for name, field in value._asdict().items()}
    if isinstance(value, list):
        return [listing(item) for item in value]
    return value


def columns(records: Any) -> State:
    return {name: records[name] for name in records.dtype.names}


def rebuilt(hint: Any, stored: Any, current: Any, sizes: Sizes) -> Any:
    """The value that `listing` turned into `stored`."""
    if get_origin(hint) in (Union, UnionType):
        hint = type(stored) if type(stored) in get_args(hint) else get_args(hint)[0]
    if get_origin(hint) is Annotated:
        dtype, *shape = hint.__metadata__
        return rebuilt_array(stored, dtype, shape[0].split() if shape else current.shape, sizes)
    if get_origin(hint) is list:
        if not isinstance(stored, list):
            raise BadState(f"expected a list, got {described(stored)}")
        return [rebuilt(get_args(hint)[0], item, None, sizes) for item in stored]
    if hasattr(hint, "_fields"):
        fields = {}
        for name, field in saved_fields(hint).items():
            value = field_of(stored, name)
            with inside(name):
                fields[name] = rebuilt(field, value, getattr(current, name, None), sizes)
        return hint(**fields)
    if type(stored) is not hint or (hint is int and abs(stored) > MAX_COUNT):
        raise BadState(f"expected {hint.__name__}, got {described(stored)}")
    return stored


def rebuilt_array(stored: Any, dtype: np.dtype[Any], shape: Any, sizes: Sizes) -> Any:
    if dtype.names:
        parts = []
        for name in dtype.names:
            column = field_of(stored, name)
            with inside(name):
                parts.append(rebuilt_array(column, dtype[name], shape, sizes))
        return np.rec.fromarrays(parts, dtype).view(dtype, np.ndarray)
    if not isinstance(stored, np.ndarray) or (stored.dtype, stored.ndim) != (dtype, len(shape)):
        raise BadState(f"expected a {len(shape)}-D array of {dtype}, got {described(stored)}")
    expected = tuple(size_of(*axis, sizes) for axis in zip(shape, stored.shape, strict=True))
    if stored.shape != expected:
        raise BadState(f"expected the shape {expected}, got {stored.shape}")
    return stored.copy()


def size_of(formula: str | int, found: int, sizes: Sizes) -> int:
    """A sum of products. It is linear in a size that is not known yet, which `found` then fixes."""
    if isinstance(formula, int) or formula == "_":
        return formula if isinstance(formula, int) else found

    def value(known: Sizes) -> int:
        terms = (term.split("*") for term in formula.split("+"))
        return sum(math.prod(int(known.get(factor, factor)) for factor in term) for term in terms)

    for name in set(re.findall("[a-z_]+", formula)) - sizes.keys():
        at_zero, at_one = (value(sizes | {name: size}) for size in (0, 1))
        sizes[name] = max((found - at_zero) // (at_one - at_zero), 0)
    return value(sizes)


def described(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"{value.dtype} of shape {value.shape}"
    return f"{value!r:.40}"
