"""Names for the columns of an array that was stored packed."""

from typing import Any

import numpy as np

from exod.numeric.saved import State

KINDS = {"": np.float64, "int": np.int64, "bool": np.bool_, "byte": np.uint8}


def named(packed: Any, names: str) -> State:
    """`names` has a word for each column, such as `reward`, `stream:int` or `open:bool`."""
    fields = [name.partition(":") for name in names.split()]
    return {
        name: column.astype(KINDS[kind])
        for (name, _, kind), column in zip(fields, packed.T, strict=True)
    }


def zeros(shape: tuple[int, ...], names: str) -> State:
    """Columns that a later format added."""
    fields = [name.partition(":") for name in names.split()]
    return {name: np.zeros(shape, KINDS[kind]) for name, _, kind in fields}


def renamed(state: State, **new_names: str) -> State:
    return {new_names.get(name, name): value for name, value in state.items()}
