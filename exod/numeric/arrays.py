"""Names for the array types that kernels take. Every array is C-contiguous and writable."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

# Each carries its dtype, which `exod.numeric.saved` checks on load.
Floats = Annotated[NDArray[np.float64], np.dtype(np.float64)]
Singles = Annotated[NDArray[np.float32], np.dtype(np.float32)]
Ints = Annotated[NDArray[np.int64], np.dtype(np.int64)]
Bools = Annotated[NDArray[np.bool_], np.dtype(np.bool_)]
Bytes = Annotated[NDArray[np.uint8], np.dtype(np.uint8)]
# A structured array. Kernels write `rows[i].field`, and Python `rows["field"]`.
Records = NDArray[Any]


def with_rows[Array: NDArray[Any]](array: Array, rows: int) -> Array:
    """`array` if it has `rows` rows, or else a longer copy that ends in zeros."""
    if len(array) >= rows:
        return array
    # Growing by a fraction keeps the total cost of adding rows one by one linear.
    longer: Any = np.zeros((max(rows, len(array) * 5 // 4), *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer


def record(**fields: type) -> np.dtype[Any]:
    return np.dtype(list(fields.items()), align=True)


def contiguous(value: Any) -> Any:
    """An array, or nested named tuples that hold some, in the form that kernels take."""
    if isinstance(value, np.ndarray):
        return np.require(value, requirements=["C", "W"])
    return value._make(map(contiguous, value)) if hasattr(value, "_make") else value
