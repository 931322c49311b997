"""Jumps in a hidden value. The smoother starts afresh at each, and so can be stiff in between."""

import numpy as np

from exod.dynamics.kalman import Motion
from exod.dynamics.posterior import Smoother
from exod.numeric.arrays import Bools, Floats

# The squared z-score of a jump, and the least distance between two found in one search.
THRESHOLD = 20.0
APART = 24


def with_jumps(evidence: Floats, starts: Bools, motion: Motion) -> Bools:
    """`starts`, plus the places where the past and the future disagree about the levels."""
    past = Smoother.of(evidence, starts, motion).forecasts()
    ends = np.roll(starts, -1)
    future = Smoother.of(evidence[::-1].copy(), ends[::-1].copy(), motion).forecasts()
    apart = past.mean[1:] - future.mean[:0:-1]
    variance = np.einsum("tjj->tj", past.covariance[1:] + future.covariance[:0:-1])
    scores = np.append(0.0, (apart**2 / variance).max(axis=1))
    found = starts.copy()
    high = np.flatnonzero(scores > THRESHOLD)
    around = np.lib.stride_tricks.sliding_window_view(np.pad(scores, APART), 2 * APART + 1)
    found[high[scores[high] >= around[high].max(axis=1)]] = True
    return found
