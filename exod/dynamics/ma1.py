"""Sensor noise. An error in o′ comes back, reversed, in the next change: e(t) − c·e(t − 1).

That is MA(1) noise, with a coefficient c for each observed value. Undoing it makes the noise white
again, and lets a slow drift show through sensors that hide it from any single step.
"""

import math

import numpy as np

from exod.numeric.arrays import Bools, Floats
from exod.numeric.compile import kernel

MA1_GRID = (0.0, 0.3, 0.55, 0.7, 0.82, 0.9)


@kernel
def ma1_step(coefficient: float, variance: float) -> tuple[float, float]:
    """The innovations algorithm for MA(1): how much of the last output to add, and the variance.

    `variance` is the last one returned, or zero at the start of a chain of samples.
    """
    if variance == 0.0:
        return 0.0, 1.0 + coefficient**2
    return coefficient / math.sqrt(variance), 1.0 + coefficient**2 - coefficient**2 / variance


@kernel
def whiten_ma1(columns: Floats, coefficient: float, follows: Bools) -> Floats:
    white = np.empty_like(columns)
    variance = 0.0
    for t in range(len(columns)):
        carry, variance = ma1_step(coefficient, variance if t and follows[t] else 0.0)
        gain = 1.0 / math.sqrt(variance)
        for j in range(columns.shape[1]):
            white[t, j] = gain * (columns[t, j] + (carry * white[t - 1, j] if carry else 0.0))
    return white
