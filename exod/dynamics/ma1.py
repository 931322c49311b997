"""Sensor noise. An error in o′ comes back, reversed, in the next change: e(t) − c·e(t − 1).

That is MA(1) noise, with a coefficient c for each observed value. Undoing it makes the noise white
again, and lets a slow drift show through sensors that hide it from any single step.

A step with no fresh reading gives no equation of its own. Its equation is added to the next,
weighted by the output's pole ρ, which cancels whatever stood in for the reading.
"""

import math
from typing import NamedTuple

import numpy as np

from exod.numeric.arrays import Bools, Floats
from exod.numeric.compile import kernel

MA1_GRID = (0.0, 0.3, 0.55, 0.7, 0.8, 0.87, 0.92, 0.96, 0.99)


class Whitening(NamedTuple):
    """white(t) = (raw(t) + carry(t)·white(t − 1))/√variance(t), where the reading is fresh."""

    carry: Floats
    variance: Floats
    fresh: Bools


@kernel
def ma1_step(
    coefficient: float, pole: float, variance: float, was_fresh: bool
) -> tuple[float, float]:
    """The innovations algorithm for MA(1): how much of the last output to add, and the variance.

    `variance` is the last one returned, or zero at the start of a chain of samples.
    """
    own = 1.0 + coefficient**2
    if variance == 0.0:
        return 0.0, own
    if was_fresh:
        return coefficient / math.sqrt(variance), own - coefficient**2 / variance
    return pole * math.sqrt(variance), own + pole * (pole * variance - 2.0 * coefficient)


@kernel
def whitening_of(coefficient: float, pole: float, follows: Bools, fresh: Bools) -> Whitening:
    carry, variance = np.empty(len(fresh)), np.empty(len(fresh))
    for t in range(len(fresh)):
        last = variance[t - 1] if t and follows[t] else 0.0
        carry[t], variance[t] = ma1_step(coefficient, pole, last, fresh[t - 1])
    return Whitening(carry, variance, fresh)


@kernel
def whiten_ma1(columns: Floats, whitening: Whitening) -> Floats:
    """Rows with no fresh reading come out as zero."""
    white, last = np.empty_like(columns), np.zeros(columns.shape[1])
    for t in range(len(columns)):
        carry, gain = whitening.carry[t], 1.0 / math.sqrt(whitening.variance[t])
        kept = 1.0 if whitening.fresh[t] else 0.0
        for j in range(columns.shape[1]):
            last[j] = gain * (columns[t, j] + carry * last[j])
            white[t, j] = kept * last[j]
    return white
