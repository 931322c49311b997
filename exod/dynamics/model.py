"""What a fit leaves behind: y = (W₀ + Σⱼ vⱼWⱼ)φ(x) + noise, in the published scale of v."""

from typing import Annotated, NamedTuple

import numpy as np

from exod.dynamics.features import FACTORS, SHAPES, fill_atoms, fill_features
from exod.dynamics.memory import (
    DRIVER_DEPTH,
    MAX_CHANNELS,
    MAX_DEAD_TIME,
    PlantMemory,
    advance_channels,
    effective,
    no_memory,
    record_step,
)
from exod.dynamics.modes import MODES
from exod.dynamics.sensors import SENSOR, unknown_sensors
from exod.dynamics.verdicts import VERDICTS, WARMING_UP
from exod.numeric.arrays import Bools, Floats, Ints, Records
from exod.numeric.compile import kernel, lean_kernel
from exod.numeric.saved import require, require_within
from exod.numeric.scales import LIMIT, Scales, scaled

MAX_HIDDEN = 4
DRAWS = 8  # plausible plants that stand for a model's doubt
# Degrees of freedom of the Student-t noise.
TAILS = 5.0
# A sample with less weight than this is an outlier, and its error is not carried to the next.
OUTLIER = 0.1


class PlantModel(NamedTuple):
    """The inputs x are o, a, the memory and some principal components. y is the change in o."""

    sensors: Annotated[Records, SENSOR, "obs_dim"]
    memory: PlantMemory
    input_centres: Annotated[Floats, "obs_dim+action_dim+channels"]
    input_gains: Annotated[Floats, "obs_dim+action_dim+channels"]
    change_scales: Scales
    axes: Annotated[Floats, "principal obs_dim+action_dim"]
    terms: Annotated[Ints, f"terms {FACTORS}"]  # the atoms of each feature in φ
    weights: Annotated[Floats, "2+hidden obs_dim terms"]  # W₀, each Wⱼ, what a blind model adds
    linear: Annotated[Floats, "obs_dim+action_dim+channels obs_dim"]  # nearest to W₀, unscaled
    linear_errors: Annotated[Floats, f"{DRAWS} obs_dim+action_dim+channels obs_dim"]  # plausible
    leverage: Annotated[Floats, "terms terms"]  # (ΦᵀΦ + ridge)⁻¹
    usual_leverage: float  # the mean over the sample
    ma1_coefficients: Annotated[Floats, "obs_dim"]
    whitener: Annotated[Floats, "obs_dim obs_dim"]  # the inverse root of the noise's covariance
    process: Annotated[Floats, f"{MODES} 2*hidden 2*hidden"]  # v's noise in each mode
    damping: float
    spread: float  # the noise variance of the evidence
    lead: float  # the steps by which unmeasured lags hold back v's effect
    bounds: Annotated[Floats, "2 hidden"]  # the least and the greatest estimate
    model_error_variance: Annotated[Floats, "hidden"]  # what the model's own error adds
    excitation: Annotated[Floats, "action_dim"]  # how much each action has moved, feedback aside
    published: int  # how many values: k, unless one has lost all effect
    obstacle: int  # the verdict for a sample that cannot tell whether there is drift, or else 0
    epoch: int
    fits: int
    discovered_at: int  # the fit that found these values; beliefs from before it mean nothing

    @property
    def k(self) -> int:
        return len(self.weights) - 2


def blank_model(obs_dim: int, drivers: Bools) -> PlantModel:
    """Predicts no change, with the greatest leverage."""
    inputs = len(drivers)
    return PlantModel(
        sensors=unknown_sensors(obs_dim),
        memory=no_memory(drivers, obs_dim),
        input_centres=np.zeros(inputs),
        input_gains=np.ones(inputs),
        change_scales=Scales(np.zeros(obs_dim), np.ones(obs_dim)),
        axes=np.zeros((0, inputs)),
        terms=np.zeros((1, FACTORS), np.int64),
        weights=np.zeros((2, obs_dim, 1)),
        leverage=np.full((1, 1), LIMIT),
        usual_leverage=0.0,
        ma1_coefficients=np.zeros(obs_dim),
        linear=np.zeros((inputs, obs_dim)),
        linear_errors=np.zeros((DRAWS, inputs, obs_dim)),
        whitener=np.eye(obs_dim),
        process=np.zeros((MODES, 0, 0)),
        damping=0.0,
        spread=1.0,
        lead=0.0,
        bounds=np.zeros((2, 0)),
        model_error_variance=np.zeros(0),
        excitation=np.zeros(inputs - obs_dim),
        published=0,
        obstacle=WARMING_UP,
        epoch=0,
        fits=0,
        discovered_at=0,
    )


def check_model(model: PlantModel) -> None:
    require_within(model.terms, "terms", 0, SHAPES * (len(model.axes) + len(model.input_gains)))
    require_within(model.published, "published", model.k, MAX_HIDDEN)
    require_within(model.discovered_at, "discovered_at", 0, model.fits)
    require_within(model.obstacle, "obstacle", 0, len(VERDICTS) - 1)
    channels, depths = model.memory.channels, np.diff(model.memory.rings)
    require_within(model.memory.reach, "memory.reach", 0, DRIVER_DEPTH)
    require_within(len(channels), "memory.channels", 0, MAX_CHANNELS)
    require(
        len(model.terms) > len(model.input_gains) * bool(model.fits), "terms", "the linear ones"
    )
    require_within(channels["source"], "memory.channels.source", 0, len(depths) - 1)
    require_within(channels["delay"], "memory.channels.delay", 0, MAX_DEAD_TIME)
    require_within(model.epoch, "epoch", 0)


def noise_std(model: PlantModel) -> Floats:
    """The deviation of one step's prediction error, in the plant's units."""
    gain = model.change_scales.gain
    spread = np.linalg.norm(np.linalg.inv(model.whitener), axis=1)
    spread *= np.sqrt(1 + model.ma1_coefficients**2)
    return spread * (gain > 0) / np.where(gain, gain, 1.0)


@lean_kernel
def own_pole(model: PlantModel, output: int) -> float:
    """How much of an error in this observed value is left a step later."""
    return float(min(max(1.0 + model.linear[output, output], 0.0), 1.0))


@lean_kernel
def multiply(matrix: Floats, vector: Floats, product: Floats) -> None:
    """product ← matrix·vector, over the matrix's own rows and columns."""
    for i in range(matrix.shape[0]):
        total = 0.0
        for j in range(matrix.shape[1]):
            total += matrix[i, j] * vector[j]
        product[i] = total


@lean_kernel
def inner(left: Floats, right: Floats) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


class Workspace(NamedTuple):
    inputs: Floats
    atoms: Floats
    features: Floats
    pulled: Floats
    effects: Floats  # (2 + k, p): the features times each block of weights


@kernel
def workspace(model: PlantModel) -> Workspace:
    inputs, (blocks, p, size) = len(model.axes) + len(model.input_gains), model.weights.shape
    atoms = np.empty(1 + SHAPES * inputs)
    return Workspace(np.empty(inputs), atoms, np.empty(size), np.empty(size), np.empty((blocks, p)))


@lean_kernel
def evaluate(
    model: PlantModel, obs: Floats, action: Floats, channels: Floats, space: Workspace
) -> float:
    """Fill `space` for one step's inputs, and return their leverage."""
    inputs, p, present = space.inputs, len(obs), len(obs) + len(action)
    scales = Scales(model.input_centres, model.input_gains)
    for i in range(len(scales.gain)):
        value = obs[i] if i < p else action[i - p] if i < present else channels[i - present]
        inputs[i] = scaled(
            scales, i, effective(model.memory, i, value) if i < present else value, LIMIT
        )
    multiply(model.axes, inputs, inputs[len(scales.gain) :])
    fill_atoms(inputs, space.atoms)
    fill_features(space.atoms, model.terms, space.features)
    for block in range(len(model.weights)):
        multiply(model.weights[block], space.features, space.effects[block])
    multiply(model.leverage, space.features, space.pulled)
    return abs(inner(space.features, space.pulled))


@lean_kernel
def expected_change(model: PlantModel, effects: Floats, levels: Floats, output: int) -> float:
    """In the plant's units. Hidden values that `levels` lacks count as zero."""
    change, gain = effects[0, output], model.change_scales.gain[output]
    for j in range(min(len(effects) - 2, len(levels))):
        change += levels[j] * effects[1 + j, output]
    change = min(max(change, -LIMIT), LIMIT)
    return float(model.change_scales.centre[output] + (change / gain if gain else 0.0))


@kernel
def predict(model: PlantModel, obs: Floats, action: Floats, exo: Floats) -> tuple[Floats, Floats]:
    """The next observations and their leverages, for a plant that has long had each o and a."""
    next_obs, leverages, space = obs.copy(), np.empty(len(obs)), workspace(model)
    history, channels = np.empty(model.memory.rings[-1]), np.empty(MAX_CHANNELS)
    for t in range(len(obs)):
        record_step(model.memory.rings, history, 0, obs[t], action[t])
        advance_channels(model.memory, history, 0, channels)
        leverages[t] = evaluate(model, obs[t], action[t], channels, space)
        for i in range(obs.shape[1]):
            next_obs[t, i] += expected_change(model, space.effects, exo[t], i)
    return next_obs, leverages
