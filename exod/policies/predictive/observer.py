"""What a plan starts from: the outputs without their sensor noise, and what is pushing them.

An estimate is [o, b, v, v's slope]. The offsets b take up whatever the hidden values v do not,
which leaves no steady error. The gain is that of the steady Kalman filter for the plant model.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag, solve_discrete_are

from exod.dynamics.linear import Past, add_linear
from exod.dynamics.memory import drivers_of
from exod.dynamics.model import (
    MAX_HIDDEN,
    PlantModel,
    Workspace,
    evaluate,
    expected_change,
    multiply,
    noise_std,
)
from exod.dynamics.modes import FITTED
from exod.numeric.arrays import Floats
from exod.numeric.compile import kernel, lean_kernel

# An offset's move in a step, in deviations of the noise that the sensor does not account for.
# A fit to a calm stretch finds next to none, and would leave a later load in place for long.
OFFSET_MOVE, LEAST_OFFSET_MOVE = 0.25, 0.03
# An offset and a level look alike in the long run. With these the filter has a steady state.
OFFSET_PERSISTENCE, LEVEL_PERSISTENCE = 0.9999, 0.98
LEAST_SHARE = 0.01  # of the noise, for the sensor and for the plant


class Observer(NamedTuple):
    transition: Floats  # (size, size): of an estimate, without the drivers
    gain: Floats  # (size, p)
    deviation: Floats  # (p,): of an innovation; infinite for a value that is not forecast
    covariance: Floats  # (size, size): of a forecast one step ahead
    process: Floats  # (size, size): what each further step adds


def estimate_size(obs_dim: int) -> int:
    return 2 * (obs_dim + MAX_HIDDEN)


def observer_of(model: PlantModel) -> Observer:
    p = len(model.sensors)
    forecast = ~drivers_of(model.memory)[:p] & (model.change_scales.gain > 0)
    transition, unit = transition_of(model), np.ones(estimate_size(p))
    ma1, pole = model.ma1_coefficients, np.maximum(np.diag(transition)[:p], 0.1)
    unit[: 2 * p] = np.tile(np.where(forecast, noise_std(model) / np.sqrt(1 + ma1**2), 1.0), 2)
    # MA(1) noise is a sensor's error, which comes back by the pole, plus the plant's own.
    sensor = np.clip(ma1 / pole, LEAST_SHARE, 1.0) * forecast + 1e-9
    plant = np.maximum(1 + ma1**2 - sensor * (1 + pole**2), LEAST_SHARE * (1 - ma1) ** 2)
    hidden = np.pad(model.process[FITTED], (0, 2 * (MAX_HIDDEN - model.k)))
    order = np.argsort(np.arange(2 * MAX_HIDDEN) % 2, kind="stable")
    offsets = np.maximum(OFFSET_MOVE * (1 - ma1), LEAST_OFFSET_MOVE) ** 2 * forecast
    process = block_diag(np.diag(plant), np.diag(offsets), hidden[np.ix_(order, order)])
    kept = np.repeat([1, OFFSET_PERSISTENCE, LEVEL_PERSISTENCE, 1], [p, p, MAX_HIDDEN, MAX_HIDDEN])
    scaled = kept[:, None] * transition * unit / unit[:, None]
    process = (process + process.T) / 2
    covariance = solve_discrete_are(scaled.T, np.eye(len(unit), p), process, np.diag(sensor))
    innovation = covariance[:p, :p] + np.diag(sensor)
    return Observer(
        transition,
        np.linalg.solve(innovation, covariance[:p]).T * unit[:, None] / unit[:p],
        np.where(forecast, np.sqrt(np.diag(innovation)) * unit[:p], np.inf),
        covariance * np.outer(unit, unit),
        process * np.outer(unit, unit),
    )


def transition_of(model: PlantModel) -> Floats:
    """Each hidden value has the effect that it has in the middle of the plant's range."""
    p, gain = len(model.sensors), model.change_scales.gain
    transition = np.eye(estimate_size(p))
    transition[:p, :p] += model.linear[:p].T
    transition[:p, p : 2 * p] = np.eye(p)
    transition[:p, 2 * p : 2 * p + model.k] = (
        model.weights[1:-1, :, 0] / np.where(gain, gain, np.inf)
    ).T
    transition[2 * p :, 2 * p :] = np.kron([[1, 1], [0, model.damping]], np.eye(MAX_HIDDEN))
    return transition


def forecast_deviations(observer: Observer, steps: int) -> Floats:
    """(steps, p): of the outputs, from one step ahead on."""
    covariance, variances = observer.covariance, []
    for _ in range(steps):
        variances.append(np.diag(covariance)[: len(observer.deviation)])
        covariance = observer.transition @ covariance @ observer.transition.T + observer.process
    return np.sqrt(variances)


@lean_kernel
def restart(estimate: Floats, obs: Floats) -> None:
    for i in range(len(obs)):
        estimate[i], estimate[len(obs) + i] = obs[i], 0.0


@lean_kernel
def advance_hidden(estimate: Floats, damping: float) -> None:
    for j in range(len(estimate) - 2 * MAX_HIDDEN, len(estimate) - MAX_HIDDEN):
        estimate[j] += estimate[j + MAX_HIDDEN]
        estimate[j + MAX_HIDDEN] *= damping


@kernel
def observe(
    observer: Observer,
    model: PlantModel,
    space: Workspace,
    past: Past,
    action: Floats,
    readings: Floats,
    estimate: Floats,
) -> Floats:
    """Move `estimate` through the step that `past` ends with. Returns the innovations.

    A reading that is no evidence is NaN.
    """
    p = len(readings)
    innovations = np.zeros(p)
    evaluate(model, estimate[:p], action, past.channels, space)
    for i in range(p):
        estimate[i] += expected_change(model, space.effects, estimate[2 * p :], i) + estimate[p + i]
        innovations[i] = 0.0 if np.isnan(readings[i]) else readings[i] - estimate[i]
    advance_hidden(estimate, model.damping)
    for row in range(len(estimate)):
        for i in range(p):
            estimate[row] += observer.gain[row, i] * innovations[i]
    return innovations


@kernel
def driven_innovations(
    observer: Observer, model: PlantModel, past: Past, action: Floats, error: Floats, anew: bool
) -> Floats:
    """What the drivers would add to the innovations of an observer that ignored them.

    `error` is what they have added to its error so far.
    """
    p = len(observer.deviation)
    driven, ahead = np.zeros(p), np.empty(len(error))
    add_linear(model.memory, model.linear, np.zeros(p), action, past, driven)
    for row in range(len(error) if anew else 0):
        error[row] = -driven[row - p] if p <= row < 2 * p else 0.0
    multiply(observer.transition, error, ahead)
    for i in range(p):
        driven[i] = ahead[i] = ahead[i] + driven[i]
    multiply(observer.gain, driven, error)
    for row in range(len(error)):
        error[row] = ahead[row] - error[row]
    return driven
