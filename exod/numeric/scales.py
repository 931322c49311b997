"""Robust scales: what makes a column of order one, whatever a few wild samples say."""

from typing import NamedTuple

import numpy as np

from exod.numeric.arrays import Floats
from exod.numeric.compile import lean_kernel

# A scaled value is cut off here, so that no product of them overflows.
LIMIT = 1e6


class Scales(NamedTuple):
    """(value − centre)·gain is of order one. A constant column has a gain of zero."""

    centre: Floats
    gain: Floats

    def apply(self, values: Floats) -> Floats:
        return np.clip((values - self.centre) * self.gain, -LIMIT, LIMIT)


def trimmed_range(values: Floats, trimmed: int) -> tuple[Floats, Floats]:
    """The range of each column, without its `trimmed` lowest and highest values."""
    last = len(values) - 1 - trimmed
    ordered = np.partition(values, (trimmed, last), axis=0)
    return ordered[trimmed], ordered[last]


def winsorised(values: Floats, trimmed: int) -> Floats:
    return np.clip(values, *trimmed_range(values, trimmed))


def winsorised_moments(values: Floats, trimmed: int) -> tuple[Floats, Floats]:
    """Each column's mean and deviation. A deviation that is only rounding error is zero."""
    clipped = winsorised(values, trimmed)
    mean, deviation = clipped.mean(axis=0), clipped.std(axis=0)
    return mean, np.where(deviation > 1e-12 * np.abs(mean) + 1e-100, deviation, 0.0)


def scales_of(centre: Floats, spread: Floats) -> Scales:
    return Scales(centre, np.divide(1.0, spread, out=np.zeros_like(spread), where=spread > 0))


def copied(scales: Scales, part: slice = slice(None)) -> Scales:
    return Scales(scales.centre[part].copy(), scales.gain[part].copy())


@lean_kernel
def scaled(scales: Scales, column: int, value: float, limit: float) -> float:
    return min(max((value - scales.centre[column]) * scales.gain[column], -limit), limit)


def unit(vectors: Floats) -> Floats:
    """Scaled to length one. A zero vector becomes the first axis."""
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    usable = lengths > 1e-150
    return np.where(usable, vectors / np.where(usable, lengths, 1.0), np.eye(vectors.shape[-1])[0])
