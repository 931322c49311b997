"""A linear filter, as importing scipy.signal would add a third to every start."""

import numpy as np

from exod.numeric.arrays import Floats
from exod.numeric.compile import kernel


@kernel
def first_order(values: Floats, present: float, previous: float, pole: float) -> Floats:
    """y(t) = present·x(t) + previous·x(t − 1) + pole·y(t − 1), from rest."""
    filtered, carried = np.empty(len(values)), 0.0
    for t, value in enumerate(values):
        filtered[t] = present * value + carried
        carried = previous * value + pole * filtered[t]
    return filtered
