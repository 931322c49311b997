"""Stage 1 online (Li et al., section 4.3): U = PΠ by Eq. 9 and 10, and α̃ by Eq. 11.

A stream's `recursion` is one array: Π in its first D rows, and P below.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np

from exod.dynamics.model import inner, multiply
from exod.numeric.arrays import Floats
from exod.numeric.compile import kernel, lean_kernel
from exod.numeric.saved import require, require_within

# The most kernel principal components that α̃ is written in.
COMPONENTS = 8
# The ridge comes round to every coordinate within this share of the memory, 1/(1 − λ).
TOP_UP_PERIOD = 0.7


class Lift(NamedTuple):
    """x ↦ the first `linear` values of matrix·(x, 1), then Eq. 8 with the other rows as w."""

    matrix: Annotated[Floats, "_ _"]
    linear: int

    @property
    def width(self) -> int:
        return 2 * len(self.matrix) - self.linear


class Decay(NamedTuple):
    forgetting: float  # λ
    ridge: float  # ε


class Embedder(NamedTuple):
    source: Lift  # of the scaled (o, a)
    target: Lift  # of the whitened residual or, with no linear part, of the scaled o′
    decay: Decay
    metric: Annotated[Floats, "features features"]  # embeddings differ by ‖(U − U′)·metric‖
    usual: Annotated[Floats, "targets features"]  # the embedding of the whole sample
    instances: Annotated[Floats, "instances targets*features"]  # U·metric
    basis: Annotated[Floats, "components instances+1"]  # (kernel values, 1) ↦ centred components
    alpha: Annotated[Floats, "components+1"]  # α̃ in those components, then the t of Eq. 11
    bandwidth: float
    autocorrelation: float  # γ
    variance: float  # of the estimate, over the instances
    deviation: float  # the estimate's own noise, once it has unit variance
    noise: float  # the mean squared error of `usual`
    energy: float  # the mean of ‖U·metric‖²


def blank_embedder() -> Embedder:
    lift, empty = Lift(np.zeros((0, 0)), 0), np.zeros((0, 0))
    basis, alpha = np.zeros((0, 1)), np.ones(1)
    return Embedder(lift, lift, Decay(0.5, 1.0), empty, empty, empty, basis, alpha, *[1.0] * 6)


def check_embedder(embedder: Embedder, source_dim: int, target_dim: int, fitted: bool) -> None:
    lifts = embedder.target, embedder.source
    for lift, dim, width in zip(lifts, (target_dim, source_dim), embedder.usual.shape, strict=True):
        require_within(lift.linear, "linear", 0, len(lift.matrix))
        found = lift.matrix.shape[1], lift.width, width > 0
        require(found == (fitted * (dim + 1), width, fitted), "matrix", f"a lift of {dim} values")
    require_within(len(embedder.basis), "basis", fitted, fitted * COMPONENTS)
    require_within(embedder.decay.forgetting, "forgetting", 0.5, 1)


@kernel
def lifted(lift: Lift, x: Floats) -> Floats:
    rows, columns = lift.matrix.shape
    pairs = rows - lift.linear
    features = np.empty(rows + pairs)
    for i in range(rows):
        value = lift.matrix[i, columns - 1]
        for j in range(columns - 1):
            value += lift.matrix[i, j] * x[j]
        if i < lift.linear:
            features[i] = min(max(value, -5.0), 5.0)
        else:
            features[i] = math.cos(value) / math.sqrt(pairs)
            features[i + pairs] = math.sin(value) / math.sqrt(pairs)
    return features


@lean_kernel
def restart(recursion: Floats, decay: Decay) -> None:
    for i in range(recursion.shape[0]):
        for j in range(recursion.shape[1]):
            recursion[i, j] = 1.0 / decay.ridge if i == j else 0.0


@kernel
def top_ups(decay: Decay, size: int) -> tuple[int, float]:
    """How many coordinates get their ridge back at each step, and how much."""
    count = min(size, math.ceil((1.0 - decay.forgetting) * size / TOP_UP_PERIOD))
    return count, decay.ridge * (1.0 - decay.forgetting) * size / count


@lean_kernel
def downdate(recursion: Floats, pulled: Floats, divisor: float, gain: float) -> None:
    """Π ← gain·(Π − g·gᵀ), with g = pulled/√divisor. That form keeps Π exactly symmetric."""
    size, root = recursion.shape[1], math.sqrt(gain / divisor)
    for i in range(size):
        pulled[i] *= root
    for i in range(size):
        for j in range(size):
            recursion[i, j] = gain * recursion[i, j] - pulled[i] * pulled[j]


@kernel
def recurse(recursion: Floats, decay: Decay, source: Floats, target: Floats, step: int) -> Floats:
    """Eq. 9 and 10, with the ridge put back. Return what U predicted for `target` beforehand."""
    size, forgetting = len(source), decay.forgetting
    pulled, expected = np.empty(size), np.empty(len(target))
    multiply(recursion[:size], source, pulled)
    multiply(recursion[size:], pulled, expected)
    downdate(recursion, pulled, forgetting + inner(source, pulled), 1.0 / forgetting)
    count, amount = top_ups(decay, size)
    for turn in range(count):
        coordinate = (step * count + turn) % size
        for j in range(size):
            pulled[j] = recursion[coordinate, j]
        downdate(recursion, pulled, 1.0 / amount + pulled[coordinate], 1.0)
    for i in range(len(target)):
        for j in range(size):
            recursion[size + i, j] = forgetting * recursion[size + i, j] + target[i] * source[j]
    return expected


@kernel
def embedded(recursion: Floats, metric: Floats) -> Floats:
    """U·metric, flat."""
    size = len(metric)
    return np.dot(np.dot(recursion[size:], recursion[:size]), metric).ravel()


@kernel
def components_of(embedder: Embedder, point: Floats) -> Floats:
    instances = embedder.instances
    likeness, components = np.ones(len(instances) + 1), np.empty(len(embedder.basis))
    for n in range(len(instances)):
        squares = 0.0
        for j in range(len(point)):
            squares += (instances[n, j] - point[j]) ** 2
        likeness[n] = math.exp(-squares / embedder.bandwidth)
    multiply(embedder.basis, likeness, components)
    return components


@lean_kernel
def adapt(embedder: Embedder, now: Floats, before: Floats) -> None:
    """Eq. 11. In the eigenbasis of K_U its inverse disappears, and it is Oja's rule."""
    alpha, size = embedder.alpha, len(now)
    alpha[size] += 1.0
    value = inner(now, alpha)
    pull = value + embedder.autocorrelation * inner(before[:size], alpha)
    pull /= alpha[size] * embedder.variance * (1.0 + embedder.autocorrelation)
    for i in range(size):
        alpha[i] += pull * (now[i] - value * alpha[i])
    # Eq. 11 keeps the length only to first order.
    length = math.sqrt(inner(alpha[:size], alpha))
    for i in range(size):
        alpha[i] /= length


@lean_kernel
def against_usual(
    embedder: Embedder, source: Floats, target: Floats, expected: Floats
) -> tuple[float, float, float]:
    """The squared errors of U and of the usual embedding, and how far U leant the right way."""
    error = blind = agreement = 0.0
    for i in range(len(target)):
        usual = inner(source, embedder.usual[i])
        error += (target[i] - expected[i]) ** 2
        blind += (target[i] - usual) ** 2
        agreement += (target[i] - usual) * (expected[i] - usual)
    return error / embedder.noise, blind / embedder.noise, agreement / embedder.noise
