"""Stage 2 online: given the model, each sample measures the hidden values linearly."""

import math
from typing import NamedTuple

import numpy as np

from exod.numeric.arrays import Floats
from exod.numeric.compile import kernel, lean_kernel
from exod.numeric.transitions import BLIND_ERROR, ERROR, MEAN, STD
from exod.tracking import bank as banks
from exod.tracking.echo import echo_step
from exod.tracking.kalman import condense
from exod.tracking.model import Model, Workspace, multiply, scaled
from exod.tracking.scales import LIMIT

# Degrees of freedom of the Student-t noise.
TAILS = 5.0
# A sample with less weight than this is an outlier, and leaves no echo.
OUTLIER = 0.1
# Model error persists from step to step, so it misleads more than its variance suggests.
LEVERAGE_COST = 4.0
# The filter takes its process noise for known, which makes it somewhat too sure.
CAUTION = 1.3


class Reading(NamedTuple):
    """One sample, as the filter sees it."""

    white: Floats  # (2 + k, p): the residual under W₀, then the other effects, all whitened
    error: Floats  # (p,): what the forecast of the hidden values leaves of that residual
    evidence: Floats  # (k, k + 1), weighted
    ahead: Floats  # the bank before the sample


@kernel
def reading_for(model: Model) -> Reading:
    blocks, p = model.weights.shape[:2]
    evidence, ahead = np.empty((blocks - 2, blocks - 1)), np.empty(banks.BANK_SHAPE)
    return Reading(np.empty((blocks, p)), np.empty(p), evidence, ahead)


@lean_kernel
def whiten(model: Model, obs: Floats, next_obs: Floats, effects: Floats, echoes: Floats) -> None:
    """Turn row 0 of `effects` into the residual, and undo the echo in every row.

    `echoes` holds the previous result, and the variances of `echo_step` in its last row.
    """
    first = model.axes.shape[1]
    for i in range(len(obs)):
        effects[0, i] = scaled(model.scales, first + i, next_obs[i] - obs[i]) - effects[0, i]
        carry, echoes[-1, i] = echo_step(model.whitener[0, i], echoes[-1, i])
        gain = 1.0 / math.sqrt(echoes[-1, i])
        for block in range(len(effects)):
            value = min(max(effects[block, i], -LIMIT), LIMIT) + carry * echoes[block, i]
            echoes[block, i] = effects[block, i] = gain * value


@lean_kernel
def squared_error(white: Floats, levels: Floats, error: Floats) -> float:
    total = 0.0
    for i in range(white.shape[1]):
        error[i] = white[0, i]
        for j in range(len(white) - 2):
            error[i] -= levels[j] * white[1 + j, i]
        total += error[i] ** 2
    return total


@lean_kernel
def forecast(
    model: Model, space: Workspace, bank: Floats, usual: Floats, reading: Reading, out: Floats
) -> float:
    """Look ahead, and fill in the errors. Return how much less the error is than at `usual`."""
    white, k, p = reading.white, len(reading.evidence), len(reading.error)
    for block in range(2 + k):
        multiply(model.whitener[1:], space.effects[block], white[block])
    for i in range(p):
        out[BLIND_ERROR] = min(out[BLIND_ERROR] + (white[0, i] - white[-1, i]) ** 2 / p, LIMIT)
    if k:
        banks.look_ahead(bank, k, model.process, reading.ahead)
    for j in range(k):
        out[MEAN + j] = banks.level(reading.ahead, j)[0]
    at_usual = squared_error(white, usual, reading.error)
    squares = squared_error(white, out[MEAN:], reading.error)
    out[ERROR] = min(squares / p, LIMIT)
    return (at_usual - squares) * (TAILS + p) / (TAILS + min(squares, at_usual)) / model.spread


@lean_kernel
def measure(model: Model, leverage: float, bank: Floats, reading: Reading, out: Floats) -> float:
    """Update `bank`, and write the estimate. Return the sample's weight, its leverage aside."""
    evidence, k, p = reading.evidence, len(reading.evidence), len(reading.error)
    # What no hidden value explains tells how noisy this sample is.
    tails = TAILS + max(p - k, 0)
    noise = (TAILS + condense(reading.white, k, evidence)) / tails
    if not k:
        return 1.0 / noise
    variance = model.spread * noise * (1.0 + LEVERAGE_COST * leverage)
    weight = banks.correct(reading.ahead, evidence, variance, tails, bank)
    for j in range(k):
        mean, own = banks.level(bank, j)
        out[MEAN + j] = min(max(mean, -LIMIT), LIMIT)
        out[STD + j] = math.sqrt(CAUTION * own + model.blur)
        for column in range(k + 1):
            evidence[j, column] *= math.sqrt(weight / variance)
    return weight / noise
