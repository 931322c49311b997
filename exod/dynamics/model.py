"""What a fit leaves behind: y = (W₀ + Σⱼ vⱼWⱼ)φ(x) + noise, in the published scale of v."""

from typing import Annotated, NamedTuple

import numpy as np

from exod.dynamics.features import FACTORS, SHAPES, fill_atoms, fill_features
from exod.dynamics.modes import MODES
from exod.numeric.arrays import Floats, Ints
from exod.numeric.compile import kernel, lean_kernel
from exod.numeric.saved import require_within
from exod.numeric.scales import LIMIT, Scales, scaled

MAX_HIDDEN = 4
# Degrees of freedom of the Student-t noise.
TAILS = 5.0
# A sample with less weight than this is an outlier, and its error is not carried to the next.
OUTLIER = 0.1


class PlantModel(NamedTuple):
    """The inputs x are o and a, then some principal components. y is the change in o."""

    input_scales: Scales
    change_scales: Scales
    axes: Annotated[Floats, "principal obs_dim+action_dim"]
    terms: Annotated[Ints, f"terms {FACTORS}"]  # the atoms of each feature in φ
    weights: Annotated[Floats, "2+hidden obs_dim terms"]  # W₀, each Wⱼ, what a blind model adds
    leverage: Annotated[Floats, "terms terms"]  # (ΦᵀΦ + ridge)⁻¹
    ma1_coefficients: Annotated[Floats, "obs_dim"]
    whitener: Annotated[Floats, "obs_dim obs_dim"]  # the inverse root of the noise's covariance
    process: Annotated[Floats, f"{MODES} 2*hidden 2*hidden"]  # v's noise in each mode
    spread: float  # the noise variance of the evidence
    model_error_variance: float  # what the model's own error adds to an estimate's
    published: int  # how many values: k, unless one has lost all effect
    own_lag: int  # 1 if the hidden values follow from past actions, and so are no drift
    epoch: int
    fits: int
    discovered_at: int  # the fit that found these values; beliefs from before it mean nothing

    @property
    def k(self) -> int:
        return len(self.weights) - 2

    @property
    def young(self) -> bool:
        """Whether the hidden values were found so lately that their shape may still be wrong."""
        return self.k > 0 and self.fits - self.discovered_at < 2


def blank_model(obs_dim: int, action_dim: int) -> PlantModel:
    """Predicts no change, with the greatest leverage."""
    inputs = obs_dim + action_dim
    return PlantModel(
        input_scales=Scales(np.zeros(inputs), np.ones(inputs)),
        change_scales=Scales(np.zeros(obs_dim), np.ones(obs_dim)),
        axes=np.zeros((0, inputs)),
        terms=np.zeros((1, FACTORS), np.int64),
        weights=np.zeros((2, obs_dim, 1)),
        leverage=np.full((1, 1), LIMIT),
        ma1_coefficients=np.zeros(obs_dim),
        whitener=np.eye(obs_dim),
        process=np.zeros((MODES, 0, 0)),
        spread=1.0,
        model_error_variance=0.0,
        published=0,
        own_lag=0,
        epoch=0,
        fits=0,
        discovered_at=0,
    )


def check_model(model: PlantModel) -> None:
    require_within(model.terms, "terms", 0, SHAPES * sum(model.axes.shape))
    require_within(model.published, "published", model.k, MAX_HIDDEN)
    require_within(model.discovered_at, "discovered_at", 0, model.fits)
    require_within(model.own_lag, "own_lag", 0, 1)
    require_within(model.epoch, "epoch", 0)


def noise_std(model: PlantModel) -> Floats:
    """The deviation of one step's prediction error, in the plant's units."""
    gain = model.change_scales.gain
    spread = np.linalg.norm(np.linalg.inv(model.whitener), axis=1)
    spread *= np.sqrt(1 + model.ma1_coefficients**2)
    return spread * (gain > 0) / np.where(gain, gain, 1.0)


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
    inputs, (blocks, p, size) = model.axes.shape[0] + model.axes.shape[1], model.weights.shape
    atoms = np.empty(1 + SHAPES * inputs)
    return Workspace(np.empty(inputs), atoms, np.empty(size), np.empty(size), np.empty((blocks, p)))


@lean_kernel
def evaluate(model: PlantModel, obs: Floats, action: Floats, space: Workspace) -> float:
    """Fill `space` for one observation and action, and return their leverage."""
    inputs, p = space.inputs, len(obs)
    for i in range(p + len(action)):
        inputs[i] = scaled(model.input_scales, i, obs[i] if i < p else action[i - p], LIMIT)
    multiply(model.axes, inputs, inputs[p + len(action) :])
    fill_atoms(inputs, space.atoms)
    fill_features(space.atoms, model.terms, space.features)
    for block in range(len(model.weights)):
        multiply(model.weights[block], space.features, space.effects[block])
    multiply(model.leverage, space.features, space.pulled)
    return abs(inner(space.features, space.pulled))


@kernel
def predict(model: PlantModel, obs: Floats, action: Floats, exo: Floats) -> tuple[Floats, Floats]:
    """The next observations and their leverages. Hidden values that `exo` lacks count as zero."""
    next_obs, leverages, space = obs.copy(), np.empty(len(obs)), workspace(model)
    for t in range(len(obs)):
        leverages[t] = evaluate(model, obs[t], action[t], space)
        for i in range(obs.shape[1]):
            change, gain = space.effects[0, i], model.change_scales.gain[i]
            for j in range(min(len(model.weights) - 2, exo.shape[1])):
                change += exo[t, j] * space.effects[1 + j, i]
            change = min(max(change, -LIMIT), LIMIT)
            next_obs[t, i] += model.change_scales.centre[i] + (change / gain if gain else 0.0)
    return next_obs, leverages
