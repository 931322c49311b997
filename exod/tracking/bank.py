"""A stream's belief about its hidden values: four Kalman filters that interact (Blom's IMM).

One expects a calmer drift than the fit found, one the same, one a brisker, and one a jump.
"""

import math

import numpy as np

from exod.numeric.arrays import Floats
from exod.numeric.compile import kernel, lean_kernel
from exod.numeric.transitions import MAX_HIDDEN
from exod.tracking.kalman import advance, forget, observe

MODES = 4
FITTED = 1
# The chance of going from the row's mode to the column's in one step.
SWITCH = np.array(
    [
        [0.993, 0.005, 0.001, 0.001],
        [0.005, 0.992, 0.002, 0.001],
        [0.02, 0.03, 0.949, 0.001],
        [0.3, 0.3, 0.2, 0.2],
    ]
)
CALMER = 0.03
BRISKER = 10.0
BRISK_VARIANCE = 0.005
JUMP_VARIANCE = 0.5
# A sample with less weight than this in every mode is a surprise.
SURPRISE = 0.4
# A bank is one belief for each mode, and a last row with these columns.
CHANCE, SCORE, STREAK = range(3)
BANK_SHAPE = (MODES, 2 + 2 * MAX_HIDDEN, 2 * MAX_HIDDEN)


def mode_noises(process: Floats) -> Floats:
    levels = np.diag(np.tile([1.0, 0.0], len(process) // 2))
    brisk = BRISKER * process + BRISK_VARIANCE * levels
    return np.stack([CALMER * process, process, brisk, process + JUMP_VARIANCE * levels])


@lean_kernel
def clear(bank: Floats, k: int, noises: Floats) -> None:
    for mode in range(MODES):
        forget(bank[mode], k, noises[mode])
        bank[mode, -1, CHANCE], bank[mode, -1, STREAK] = SWITCH[FITTED, mode], 0.0


@lean_kernel
def merge(bank: Floats, k: int, shares: Floats, merged: Floats) -> None:
    """The one belief with the mean and covariance of the mixture."""
    for i in range(2 * k):
        total = 0.0
        for mode in range(MODES):
            total += shares[mode] * bank[mode, 0, i]
        merged[0, i] = total
        for j in range(i + 1):
            total = 0.0
            for mode in range(MODES):
                apart = (bank[mode, 0, i] - merged[0, i]) * (bank[mode, 0, j] - merged[0, j])
                total += shares[mode] * (bank[mode, 1 + i, j] + apart)
            merged[1 + i, j] = merged[1 + j, i] = total


@kernel
def look_ahead(bank: Floats, k: int, noises: Floats, ahead: Floats) -> None:
    """Write into `ahead` the bank one step later, before any evidence."""
    shares = np.empty(MODES)
    for mode in range(MODES):
        chance = 0.0
        for source in range(MODES):
            shares[source] = bank[source, -1, CHANCE] * SWITCH[source, mode]
            chance += shares[source]
        for source in range(MODES):
            shares[source] /= chance
        merge(bank, k, shares, ahead[mode])
        advance(ahead[mode], k, noises[mode])
        ahead[mode, -1, CHANCE] = chance


@lean_kernel
def level_variance(belief: Floats, k: int, row: Floats) -> float:
    total = 0.0
    for i in range(k):
        for j in range(k):
            total += row[i] * belief[1 + 2 * i, 2 * j] * row[j]
    return max(total, 0.0)


@kernel
def take_in(belief: Floats, evidence: Floats, variance: float, tails: float) -> tuple[float, float]:
    """Update one mode under Student-t noise. Return the log likelihood and the weight given."""
    k = len(evidence)
    squares, volume = 0.0, 1.0
    for row in range(k):
        innovation = evidence[row, k]
        for j in range(k):
            innovation -= evidence[row, j] * belief[0, 2 * j]
        spread = variance + level_variance(belief, k, evidence[row])
        squares += innovation**2 / spread
        volume *= spread / variance
    # Scaling the whole gain, and not just the noise, also tames an outlier at a high precision.
    doubt = (tails + squares) / (tails + k)
    gain = np.empty(2 * k + 1)
    for row in range(k):
        own = max(doubt - 1.0, 0.0) * level_variance(belief, k, evidence[row])
        observe(belief, k, evidence[row], doubt * variance + own, gain)
    return -0.5 * (math.log(volume) + (tails + k) * math.log(doubt)), 1.0 / doubt


@lean_kernel
def correct(ahead: Floats, evidence: Floats, variance: float, tails: float, bank: Floats) -> float:
    """Write into `bank` the bank `ahead` after the evidence. Return the evidence's weight."""
    k, best, weight = len(evidence), -math.inf, 0.0
    for mode in range(MODES):
        bank[mode, -1, SCORE], own_weight = take_in(ahead[mode], evidence, variance, tails)
        best = max(best, bank[mode, -1, SCORE])
        weight = max(weight, own_weight)
        for row in range(1 + 2 * k):
            for column in range(2 * k):
                bank[mode, row, column] = ahead[mode, row, column]
    total = 0.0
    for mode in range(MODES):
        bank[mode, -1, CHANCE] = ahead[mode, -1, CHANCE] * math.exp(bank[mode, -1, SCORE] - best)
        total += bank[mode, -1, CHANCE]
    for mode in range(MODES):
        bank[mode, -1, CHANCE] /= total
    lose_faith(bank, k, weight)
    return min(weight, 1.0)


@lean_kernel
def lose_faith(bank: Floats, k: int, weight: float) -> None:
    """A glitch spoils two samples. If more surprise every mode, the jump was greater than any."""
    streak = bank[0, -1, STREAK] = bank[0, -1, STREAK] + 1.0 if weight < SURPRISE else 0.0
    if streak >= 2:
        for mode in range(MODES):
            for j in range(k):
                bank[mode, 1 + 2 * j, 2 * j] += 5.0 ** min(streak, 8.0)


@lean_kernel
def level(bank: Floats, j: int) -> tuple[float, float]:
    """The mean and variance of hidden value j."""
    mean = variance = 0.0
    for mode in range(MODES):
        mean += bank[mode, -1, CHANCE] * bank[mode, 0, 2 * j]
    for mode in range(MODES):
        apart = bank[mode, 0, 2 * j] - mean
        variance += bank[mode, -1, CHANCE] * (bank[mode, 1 + 2 * j, 2 * j] + apart**2)
    return mean, max(variance, 0.0)
