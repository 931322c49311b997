"""What a fit leaves behind: y = (W₀ + Σⱼ vⱼWⱼ)φ(x) + noise, in the published scale of v."""

from typing import NamedTuple

import numpy as np

from exod.numeric.arrays import Floats, Ints
from exod.numeric.compile import kernel, lean_kernel
from exod.tracking.features import FACTORS, SHAPES, fill_atoms, fill_features
from exod.tracking.scales import LIMIT


class Model(NamedTuple):
    """For p observed values, d inputs (o and a), D features and k hidden values."""

    scales: Floats  # (2, d + p): the centres and gains of the inputs, then of the change
    axes: Floats  # (c, d): principal components, which follow the inputs
    terms: Ints  # (D, FACTORS)
    weights: Floats  # (2 + k, p, D): W₀, each Wⱼ, then what a blind model adds to W₀
    leverage: Floats  # (D, D): (ΦᵀΦ + ridge)⁻¹
    whitener: Floats  # (1 + p, p): each output's echo, then the inverse root of the noise
    process: Floats  # (modes, 2k, 2k)
    spread: float  # the noise variance of the evidence
    blur: float  # the variance that the model's own error adds to an estimate
    published: int  # how many values: k, unless one has lost all effect
    own_lag: int  # 1 if the hidden values follow from past actions, and so are no drift
    epoch: int
    fits: int
    born: int  # the fit that found these values; beliefs from before it mean nothing

    @property
    def k(self) -> int:
        return len(self.weights) - 2

    @property
    def young(self) -> bool:
        """Whether the hidden values were found so lately that their shape may still be wrong."""
        return self.k > 0 and self.fits - self.born < 2


def blank_model(obs_dim: int, action_dim: int) -> Model:
    """Predicts no change, and doubts it."""
    width = 2 * obs_dim + action_dim
    return Model(
        scales=np.vstack([np.zeros(width), np.ones(width)]),
        axes=np.zeros((0, obs_dim + action_dim)),
        terms=np.zeros((1, FACTORS), np.int64),
        weights=np.zeros((2, obs_dim, 1)),
        leverage=np.full((1, 1), LIMIT),
        whitener=np.vstack([np.zeros(obs_dim), np.eye(obs_dim)]),
        process=np.zeros((1, 0, 0)),
        spread=1.0,
        blur=0.0,
        published=0,
        own_lag=0,
        epoch=0,
        fits=0,
        born=0,
    )


def noise_std(model: Model) -> Floats:
    """The deviation of one step's prediction error, in the plant's units."""
    gain = model.scales[1, -model.weights.shape[1] :]
    spread = np.linalg.norm(np.linalg.inv(model.whitener[1:]), axis=1)
    return spread * np.sqrt(1 + model.whitener[0] ** 2) * (gain > 0) / np.where(gain, gain, 1.0)


@lean_kernel
def scaled(scales: Floats, column: int, value: float) -> float:
    return min(max((value - scales[0, column]) * scales[1, column], -LIMIT), LIMIT)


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
def workspace(model: Model) -> Workspace:
    inputs, (blocks, p, size) = model.axes.shape[0] + model.axes.shape[1], model.weights.shape
    atoms = np.empty(1 + SHAPES * inputs)
    return Workspace(np.empty(inputs), atoms, np.empty(size), np.empty(size), np.empty((blocks, p)))


@lean_kernel
def evaluate(model: Model, obs: Floats, action: Floats, space: Workspace) -> float:
    """Fill `space` for one observation and action, and return their leverage."""
    inputs, p = space.inputs, len(obs)
    for i in range(p + len(action)):
        inputs[i] = scaled(model.scales, i, obs[i] if i < p else action[i - p])
    multiply(model.axes, inputs, inputs[p + len(action) :])
    fill_atoms(inputs, space.atoms)
    fill_features(space.atoms, model.terms, space.features)
    for block in range(len(model.weights)):
        multiply(model.weights[block], space.features, space.effects[block])
    multiply(model.leverage, space.features, space.pulled)
    return abs(inner(space.features, space.pulled))


@kernel
def predict(model: Model, obs: Floats, action: Floats, exo: Floats) -> tuple[Floats, Floats]:
    """The next observations and their leverages. Hidden values that `exo` lacks count as zero."""
    next_obs, doubt, space = obs.copy(), np.empty(len(obs)), workspace(model)
    first = model.axes.shape[1]
    for t in range(len(obs)):
        doubt[t] = evaluate(model, obs[t], action[t], space)
        for i in range(obs.shape[1]):
            change, gain = space.effects[0, i], model.scales[1, first + i]
            for j in range(min(len(model.weights) - 2, exo.shape[1])):
                change += exo[t, j] * space.effects[1 + j, i]
            change = min(max(change, -LIMIT), LIMIT)
            next_obs[t, i] += model.scales[0, first + i] + (change / gain if gain else 0.0)
    return next_obs, doubt
