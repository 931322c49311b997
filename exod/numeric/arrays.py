"""Names for the array types that kernels take. Every array is C-contiguous and writable."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

Array = TypeVar("Array", bound=NDArray[Any])


def with_rows(array: Array, rows: int) -> Array:
    """`array` if it has `rows` rows, or else a longer copy that ends in zeros."""
    if len(array) >= rows:
        return array
    # Growing by a fraction keeps the total cost of adding rows one by one linear.
    longer: Any = np.zeros((max(rows, len(array) * 5 // 4), *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer
