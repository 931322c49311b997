"""The Kalman filter and smoother for k hidden values, each with a level and a damped slope.

A belief is a (1 + 2k, 2k) array or the corner of a larger one: the mean, then the covariance.
Value j has its level at index 2j and its slope at 2j + 1. A sample's evidence is a (k, k + 1)
array [L | z], which says that z = L·levels + white noise.
"""

import math
from typing import NamedTuple

import numpy as np

from exod.numeric.arrays import Bools, Floats
from exod.numeric.compile import kernel, lean_kernel

# What is believed of a level before any sample.
PRIOR_VARIANCE = 2.0


class Motion(NamedTuple):
    """How the hidden values move from one step to the next."""

    noise: Floats  # (2k, 2k)
    damping: float  # what is kept of a slope
    persistence: float  # and of a level: below 1 it reverts to its mean


class Gains(NamedTuple):
    """What the filter's covariances imply, which is the same for any z."""

    ahead: Floats  # (n, k, 2k): the levels' rows of the predicted covariance
    gain: Floats  # (n, k, 2k + 1): each scalar measurement's gain, then its variance
    motion: Motion


@lean_kernel
def forget(belief: Floats, k: int, motion: Motion) -> None:
    noise, damping, _ = motion
    for i in range(2 * k):
        belief[0, i] = 0.0
        for j in range(2 * k):
            belief[1 + i, j] = noise[i, j] / (1.0 - damping**2) if i % 2 else 0.0
        if i % 2 == 0:
            belief[1 + i, i] = PRIOR_VARIANCE


@lean_kernel
def advance(belief: Floats, k: int, motion: Motion) -> None:
    noise, damping, persistence = motion
    for j in range(k):
        for row in range(1 + 2 * k):
            belief[row, 2 * j] = persistence * belief[row, 2 * j] + belief[row, 2 * j + 1]
            belief[row, 2 * j + 1] *= damping
    for j in range(k):
        for column in range(2 * k):
            belief[1 + 2 * j, column] *= persistence
            belief[1 + 2 * j, column] += belief[2 + 2 * j, column]
            belief[2 + 2 * j, column] *= damping
    for i in range(2 * k):
        for j in range(2 * k):
            belief[1 + i, j] += noise[i, j]


@lean_kernel
def observe(belief: Floats, k: int, row: Floats, variance: float, gain: Floats) -> float:
    """Take in one row of evidence. Return its innovation; `gain` ends with that's variance."""
    innovation = row[k]
    for i in range(2 * k):
        total = 0.0
        for j in range(k):
            total += belief[1 + 2 * j, i] * row[j]
        gain[i] = total
    for j in range(k):
        innovation -= row[j] * belief[0, 2 * j]
        variance += row[j] * gain[2 * j]
    for i in range(2 * k):
        share = gain[i] / variance
        belief[0, i] += share * innovation
        for j in range(i + 1):
            belief[1 + i, j] -= share * gain[j]
            belief[1 + j, i] = belief[1 + i, j]
    for i in range(2 * k):
        gain[i] /= variance
    gain[2 * k] = variance
    return innovation


@lean_kernel
def condense(whitened: Floats, k: int, evidence: Floats) -> float:
    """Turn rows 1 to k of `whitened` (the effects) and row 0 (the residual) into evidence.

    This is Gram-Schmidt, in place. Row 0 is left with what no hidden value could explain, and
    its sum of squares is returned.
    """
    width = whitened.shape[1]
    for j in range(k):
        squares = 1e-18
        for i in range(width):
            squares += whitened[1 + j, i] ** 2
        norm = math.sqrt(squares)
        for other in range(j):
            evidence[j, other] = 0.0
        evidence[j, j] = norm
        for other in range(j + 1, k + 1):
            row, product = (1 + other if other < k else 0), 0.0
            for i in range(width):
                product += whitened[1 + j, i] * whitened[row, i]
            evidence[j, other] = product / norm
            for i in range(width):
                whitened[row, i] -= product / squares * whitened[1 + j, i]
    rest = 0.0
    for i in range(width):
        rest += whitened[0, i] ** 2
    return rest


@kernel
def evidence_of(whitened: Floats) -> Floats:
    """`condense` for a run of samples, (n, 1 + k, p). Destroys its argument."""
    k = whitened.shape[1] - 1
    evidence = np.empty((len(whitened), k, k + 1))
    for t in range(len(whitened)):
        condense(whitened[t], k, evidence[t])
    return evidence


@kernel
def gains_of(evidence: Floats, starts: Bools, motion: Motion) -> Gains:
    n, k = evidence.shape[:2]
    ahead, gain = np.empty((n, k, 2 * k)), np.empty((n, k, 2 * k + 1))
    belief = np.zeros((1 + 2 * k, 2 * k))
    for t in range(n):
        if starts[t]:
            forget(belief, k, motion)
        advance(belief, k, motion)
        for j in range(k):
            for i in range(2 * k):
                ahead[t, j, i] = belief[1 + 2 * j, i]
        for j in range(k):
            observe(belief, k, evidence[t, j], 1.0, gain[t, j])
    return Gains(ahead, gain, motion)


@kernel
def forecasts(evidence: Floats, starts: Bools, gains: Gains) -> tuple[Floats, Floats]:
    """The levels expected before each sample, and the innovations over their variances."""
    n, k = evidence.shape[:2]
    levels, surprises, mean = np.empty((n, k)), np.empty((n, k)), np.zeros(2 * k)
    _, gain, (_, damping, persistence) = gains
    for t in range(n):
        for j in range(k):
            level = persistence * mean[2 * j] + mean[2 * j + 1]
            levels[t, j] = mean[2 * j] = 0.0 if starts[t] else level
            mean[2 * j + 1] *= 0.0 if starts[t] else damping
        for row in range(k):
            innovation = evidence[t, row, k]
            for j in range(k):
                innovation -= evidence[t, row, j] * mean[2 * j]
            for i in range(2 * k):
                mean[i] += gain[t, row, i] * innovation
            surprises[t, row] = innovation / gain[t, row, 2 * k]
    return levels, surprises


@kernel
def smoothed_means(evidence: Floats, starts: Bools, gains: Gains) -> Floats:
    """Durbin and Koopman's backward pass, one scalar measurement at a time."""
    n, k = evidence.shape[:2]
    levels, surprises = forecasts(evidence, starts, gains)
    ahead, gain, (_, damping, persistence) = gains
    adjoint = np.zeros(2 * k)
    for t in range(n - 1, -1, -1):
        for row in range(k - 1, -1, -1):
            pull = surprises[t, row]
            for i in range(2 * k):
                pull -= gain[t, row, i] * adjoint[i]
            for j in range(k):
                adjoint[2 * j] += evidence[t, row, j] * pull
        for j in range(k):
            for i in range(2 * k):
                levels[t, j] += ahead[t, j, i] * adjoint[i]
        for j in range(k):
            adjoint[2 * j + 1] = 0.0 if starts[t] else adjoint[2 * j] + damping * adjoint[2 * j + 1]
            adjoint[2 * j] *= 0.0 if starts[t] else persistence
    return levels


@kernel
def smoothed_covariances(evidence: Floats, starts: Bools, gains: Gains) -> Floats:
    n, k = evidence.shape[:2]
    ahead, gain, motion = gains
    covariances = np.empty((n, k, k))
    adjoint, pulled = np.zeros((2 * k, 2 * k)), np.empty(2 * k)
    for t in range(n - 1, -1, -1):
        for row in range(k - 1, -1, -1):
            # N ← l·lᵀ/s + (I − g·lᵀ)ᵀ N (I − g·lᵀ)
            own = 1.0 / gain[t, row, 2 * k]
            for i in range(2 * k):
                pulled[i] = 0.0
                for j in range(2 * k):
                    pulled[i] += adjoint[i, j] * gain[t, row, j]
                own += pulled[i] * gain[t, row, i]
            for j in range(k):
                for i in range(2 * k):
                    adjoint[2 * j, i] -= evidence[t, row, j] * pulled[i]
                    adjoint[i, 2 * j] -= evidence[t, row, j] * pulled[i]
                for i in range(k):
                    adjoint[2 * j, 2 * i] += own * evidence[t, row, j] * evidence[t, row, i]
        for a in range(k):
            for b in range(a + 1):
                total = ahead[t, a, 2 * b]
                for i in range(2 * k):
                    for j in range(2 * k):
                        total -= ahead[t, a, i] * adjoint[i, j] * ahead[t, b, j]
                covariances[t, a, b] = covariances[t, b, a] = total
            covariances[t, a, a] = max(covariances[t, a, a], 1e-12)
        step_back(adjoint, k, motion, starts[t])
    return covariances


@kernel
def step_back(adjoint: Floats, k: int, motion: Motion, start: bool) -> None:
    """N ← FᵀNF, or nothing across the start of a run."""
    _, damping, persistence = motion
    for j in range(k):
        for i in range(2 * k):
            adjoint[2 * j + 1, i] = adjoint[2 * j, i] + damping * adjoint[2 * j + 1, i]
            adjoint[2 * j, i] *= persistence
    for i in range(2 * k):
        for j in range(k):
            adjoint[i, 2 * j + 1] = adjoint[i, 2 * j] + damping * adjoint[i, 2 * j + 1]
            adjoint[i, 2 * j] *= persistence
        for j in range(2 * k):
            adjoint[i, j] = 0.0 if start else adjoint[i, j]
