"""Stage 2 online: given the model, each sample measures the hidden values linearly."""

import math
from typing import NamedTuple

import numpy as np

from exod.dynamics.kalman import condense
from exod.dynamics.ma1 import ma1_step
from exod.dynamics.model import TAILS, PlantModel, Workspace, expected_change, multiply, own_pole
from exod.estimation import bank as banks
from exod.estimation.bank import Bank
from exod.estimation.estimates import BLIND_ERROR, ERROR, MEAN, STD
from exod.numeric.arrays import Floats, Records
from exod.numeric.compile import kernel, lean_kernel
from exod.numeric.scales import LIMIT, scaled

# A step that neither forecast explains, such as a jump, would swamp the mean of both errors.
MOST_SHARED_ERROR = 50.0
# Model error persists from step to step, so it misleads more than its variance suggests.
LEVERAGE_COST = 4.0


class Carried(NamedTuple):
    """What a stream's last sample leaves for the whitening of its next."""

    outputs: Records  # (p,) of CARRY
    white: Floats  # (2 + k, p)


class Measurement(NamedTuple):
    """One sample, as the filter sees it."""

    white: Floats  # (2 + k, p): the residual under W₀, then the other effects, all whitened
    error: Floats  # (p,): what the forecast of the hidden values leaves of that residual
    expected: Floats  # (p,): o′
    evidence: Floats  # (k, k + 1), weighted
    ahead: Bank  # the bank before the sample


@kernel
def new_measurement(model: PlantModel) -> Measurement:
    blocks, p = model.weights.shape[:2]
    evidence, ahead = np.empty((blocks - 2, blocks - 1)), banks.new_bank()
    return Measurement(np.empty((blocks, p)), np.empty(p), np.empty(p), evidence, ahead)


@lean_kernel
def look_ahead(model: PlantModel, bank: Bank, measurement: Measurement, out: Floats) -> None:
    """Write the hidden values that are expected before the sample."""
    k = len(measurement.evidence)
    if k:
        banks.look_ahead(bank, k, model.process, model.damping, measurement.ahead)
    for j in range(k):
        out[MEAN + j] = banks.level(measurement.ahead, j, 0.0)[0]


@lean_kernel
def expect(
    model: PlantModel,
    effects: Floats,
    carried: Carried,
    obs: Floats,
    levels: Floats,
    expected: Floats,
) -> None:
    """Write the next observation that the model expects, and work out each output's carry."""
    for i in range(len(obs)):
        own = carried.outputs[i]
        own.carry, own.variance = ma1_step(
            model.ma1_coefficients[i], own_pole(model, i), own.variance, own.fresh
        )
        expected[i] = obs[i] + expected_change(model, effects, levels, i)


@lean_kernel
def to_white_residual(
    model: PlantModel, effects: Floats, carried: Carried, obs: Floats, next_obs: Floats
) -> int:
    """Turn W₀'s row of `effects` into the residual, and whiten every row in time.

    An output with no fresh reading becomes zero. Returns how many have one.
    """
    count = 0
    for i in range(len(obs)):
        own = carried.outputs[i]
        effects[0, i] = scaled(model.change_scales, i, next_obs[i] - obs[i], LIMIT) - effects[0, i]
        gain = 1.0 / math.sqrt(own.variance)
        for block in range(len(effects)):
            value = min(max(effects[block, i], -LIMIT), LIMIT) + own.carry * carried.white[block, i]
            carried.white[block, i] = gain * value
            effects[block, i] = gain * value * own.evidence
        count += own.evidence
    return count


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
    model: PlantModel,
    space: Workspace,
    usual: Floats,
    measurement: Measurement,
    out: Floats,
) -> float:
    """Fill in the errors. Return how much less the error is than at `usual`."""
    white, k, p = measurement.white, len(measurement.evidence), len(measurement.error)
    for block in range(2 + k):
        multiply(model.whitener, space.effects[block], white[block])
    for i in range(p):
        out[BLIND_ERROR] = min(out[BLIND_ERROR] + (white[0, i] - white[-1, i]) ** 2 / p, LIMIT)
    at_usual = squared_error(white, usual, measurement.error)
    squares = squared_error(white, out[MEAN:], measurement.error)
    out[ERROR] = min(squares / p, LIMIT)
    shrink = MOST_SHARED_ERROR / max(min(out[ERROR], out[BLIND_ERROR]), MOST_SHARED_ERROR)
    out[ERROR], out[BLIND_ERROR] = shrink * out[ERROR], shrink * out[BLIND_ERROR]
    return (at_usual - squares) * (TAILS + p) / (TAILS + min(squares, at_usual)) / model.spread


@lean_kernel
def measure(
    model: PlantModel,
    leverage: float,
    fresh: int,
    bank: Bank,
    measurement: Measurement,
    out: Floats,
) -> float:
    """Update `bank`, and write the estimate. Return the sample's weight, its leverage aside."""
    evidence, k = measurement.evidence, len(measurement.evidence)
    # What no hidden value explains tells how noisy this sample is.
    tails = TAILS + max(fresh - k, 0)
    noise = (TAILS + condense(measurement.white, k, evidence)) / tails
    if not k:
        return 1.0 / noise
    variance = model.spread * noise * (1.0 + LEVERAGE_COST * leverage)
    weight = banks.correct(measurement.ahead, evidence, variance, tails, bank)
    for j in range(k):
        mean, own = banks.level(bank, j, model.lead)
        out[MEAN + j] = min(max(mean, model.bounds[0, j]), model.bounds[1, j])
        out[STD + j] = math.sqrt(own + model.model_error_variance[j])
        for column in range(k + 1):
            evidence[j, column] *= math.sqrt(weight / variance)
    return weight / noise
