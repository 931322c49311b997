"""A stream's belief about its hidden values: four Kalman filters that interact (Blom's IMM)."""

import math
from typing import NamedTuple

import numpy as np

from exod.dynamics.kalman import Motion, advance, forget, observe
from exod.dynamics.model import MAX_HIDDEN
from exod.dynamics.modes import FITTED, MODES, SWITCH
from exod.numeric.arrays import Floats, Ints
from exod.numeric.compile import kernel, lean_kernel

# A sample with less weight than this in every mode is a surprise.
SURPRISE = 0.4
BELIEFS_SHAPE = (MODES, 1 + 2 * MAX_HIDDEN, 2 * MAX_HIDDEN)


class Bank(NamedTuple):
    beliefs: Floats  # one for each mode, in the form that `kalman` describes
    mode_probabilities: Floats
    surprises: Ints  # (1,): how many in a row


@kernel
def new_bank() -> Bank:
    return Bank(np.zeros(BELIEFS_SHAPE), np.zeros(MODES), np.zeros(1, np.int64))


@lean_kernel
def clear(bank: Bank, k: int, noises: Floats, damping: float) -> None:
    for mode in range(MODES):
        forget(bank.beliefs[mode], k, Motion(noises[mode], damping, 1.0))
        bank.mode_probabilities[mode] = SWITCH[FITTED, mode]
    bank.surprises[0] = 0


@lean_kernel
def merge(bank: Bank, k: int, shares: Floats, merged: Floats) -> None:
    """The one belief with the mean and covariance of the mixture."""
    for i in range(2 * k):
        total = 0.0
        for mode in range(MODES):
            total += shares[mode] * bank.beliefs[mode, 0, i]
        merged[0, i] = total
        for j in range(i + 1):
            total = 0.0
            for mode in range(MODES):
                apart = (bank.beliefs[mode, 0, i] - merged[0, i]) * (
                    bank.beliefs[mode, 0, j] - merged[0, j]
                )
                total += shares[mode] * (bank.beliefs[mode, 1 + i, j] + apart)
            merged[1 + i, j] = merged[1 + j, i] = total


@kernel
def look_ahead(bank: Bank, k: int, noises: Floats, damping: float, ahead: Bank) -> None:
    """Write into `ahead` the bank one step later, before any evidence."""
    shares = np.empty(MODES)
    for mode in range(MODES):
        chance = 0.0
        for source in range(MODES):
            shares[source] = bank.mode_probabilities[source] * SWITCH[source, mode]
            chance += shares[source]
        for source in range(MODES):
            shares[source] /= chance
        merge(bank, k, shares, ahead.beliefs[mode])
        advance(ahead.beliefs[mode], k, Motion(noises[mode], damping, 1.0))
        ahead.mode_probabilities[mode] = chance


@lean_kernel
def level_variance(belief: Floats, k: int, row: Floats) -> float:
    total = 0.0
    for i in range(k):
        for j in range(k):
            total += row[i] * belief[1 + 2 * i, 2 * j] * row[j]
    return max(total, 0.0)


@kernel
def update_mode(
    belief: Floats, evidence: Floats, variance: float, tails: float
) -> tuple[float, float]:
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
    inflation = (tails + squares) / (tails + k)
    gain = np.empty(2 * k + 1)
    for row in range(k):
        own = max(inflation - 1.0, 0.0) * level_variance(belief, k, evidence[row])
        observe(belief, k, evidence[row], inflation * variance + own, gain)
    return -0.5 * (math.log(volume) + (tails + k) * math.log(inflation)), 1.0 / inflation


@lean_kernel
def correct(ahead: Bank, evidence: Floats, variance: float, tails: float, bank: Bank) -> float:
    """Write into `bank` the bank `ahead` after the evidence. Return the evidence's weight."""
    k, best, weight = len(evidence), -math.inf, 0.0
    log_likelihoods = bank.mode_probabilities  # borrowed, as this kernel makes no array
    for mode in range(MODES):
        log_likelihoods[mode], own_weight = update_mode(
            ahead.beliefs[mode], evidence, variance, tails
        )
        best = max(best, log_likelihoods[mode])
        weight = max(weight, own_weight)
        for row in range(1 + 2 * k):
            for column in range(2 * k):
                bank.beliefs[mode, row, column] = ahead.beliefs[mode, row, column]
    total = 0.0
    for mode in range(MODES):
        bank.mode_probabilities[mode] = ahead.mode_probabilities[mode] * math.exp(
            log_likelihoods[mode] - best
        )
        total += bank.mode_probabilities[mode]
    for mode in range(MODES):
        bank.mode_probabilities[mode] /= total
    inflate_covariance(bank, k, weight)
    return min(weight, 1.0)


@lean_kernel
def inflate_covariance(bank: Bank, k: int, weight: float) -> None:
    """A glitch spoils two samples. If more surprise every mode, the jump was greater than any."""
    streak = bank.surprises[0] = bank.surprises[0] + 1 if weight < SURPRISE else 0
    if streak >= 2:
        for mode in range(MODES):
            for j in range(k):
                bank.beliefs[mode, 1 + 2 * j, 2 * j] += 5.0 ** min(float(streak), 8.0)


@lean_kernel
def level(bank: Bank, j: int, lead: float) -> tuple[float, float]:
    """The mean and variance of hidden value j, as its slope carries it `lead` steps on."""
    mean = square = 0.0
    at, slope = 2 * j, 2 * j + 1
    for mode in range(MODES):
        belief, chance = bank.beliefs[mode], bank.mode_probabilities[mode]
        own = belief[0, at] + lead * belief[0, slope]
        spread = belief[1 + at, at] + lead * (
            2 * belief[1 + at, slope] + lead * belief[1 + slope, slope]
        )
        mean, square = mean + chance * own, square + chance * (own**2 + spread)
    return mean, max(square - mean**2, 0.0)
