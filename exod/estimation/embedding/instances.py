"""Stage 1 offline (Li et al., section 4.2): embeddings at N instances, and α̃ by Eq. 6."""

import numpy as np

from exod.dynamics.fitting.design import inverted
from exod.estimation.embedding.recursion import COMPONENTS, Decay, Embedder, Lift, lifted
from exod.numeric.arrays import Bools, Floats, Ints
from exod.numeric.compile import kernel


@kernel
def lift_all(lift: Lift, rows: Floats) -> Floats:
    features = np.empty((len(rows), 2 * len(lift.matrix) - lift.linear))
    for t in range(len(rows)):
        for j, value in enumerate(lifted(lift, rows[t])):
            features[t, j] = value
    return features


def windows(starts: Bools, forgetting: float, count: int) -> list[tuple[slice, Floats]]:
    """For evenly spaced instances, the samples that each remembers, and their weights Λ."""
    memory = 1.0 / (1.0 - forgetting)
    first = np.maximum.accumulate(np.where(starts, np.arange(len(starts)), 0))
    age = np.arange(len(starts)) - first
    ripe = np.flatnonzero(age >= min(memory, np.median(age)))
    ends: Ints = ripe[np.linspace(0, len(ripe) - 1, count).astype(int)] + 1
    spans = [slice(max(first[end - 1], end - int(5 * memory)), end) for end in ends]
    return [(span, forgetting ** np.arange(span.stop - span.start)[::-1]) for span in spans]


def ridge_embedding(
    source: Floats, target: Floats, weight: Floats, ridge: float
) -> tuple[Floats, Floats]:
    """U and Π: Eq. 3 in explicit features."""
    weighted = source * weight[:, None]
    inverse = inverted(weighted.T @ source + ridge * np.eye(source.shape[1]))
    return target.T @ weighted @ inverse, inverse


def squared_distances(points: Floats) -> Floats:
    products = points @ points.T
    return np.maximum(np.add.outer(np.diag(products), np.diag(products)) - 2 * products, 0.0)


def bandwidth_for(distances: Floats) -> float:
    return 8.0 * float(np.median(distances)) + 1e-12


def centred(gram: Floats) -> Floats:
    return gram - gram.mean(axis=0) - gram.mean(axis=1)[:, None] + gram.mean()


def lagged(count: int, autocorrelation: float) -> Floats:
    """M such that vᵀMv is Eq. 6's variance plus γ times Eq. 5, for the instances' values v."""
    shift = np.eye(count, k=1)
    return (np.eye(count) + autocorrelation * (shift + shift.T) / 2) / count


def leading_function(gram: Floats, autocorrelation: float) -> tuple[Floats, Floats]:
    """Solve Eq. 6 for α̃ = basisᵀ·alpha, in the leading eigenvectors of the centred `gram`."""
    values, vectors = np.linalg.eigh(centred(gram))
    roots, vectors = np.sqrt(np.maximum(values[-COMPONENTS:], 1e-9)), vectors[:, -COMPONENTS:]
    components = vectors * roots
    objective = components.T @ lagged(len(gram), autocorrelation) @ components
    basis = (vectors / roots).T
    return basis - basis.mean(axis=1, keepdims=True), np.linalg.eigh(objective)[1][:, -1]


def fit_embedder(
    lifts: tuple[Lift, Lift],
    samples: tuple[Floats, Floats],
    spans: list[tuple[slice, Floats]],
    decay: Decay,
    autocorrelation: float,
) -> Embedder:
    source, target = lift_all(lifts[0], samples[0]), lift_all(lifts[1], samples[1])
    n, size = source.shape
    # The paper's distance is Theorem 4.1's. With residuals it is weighted by where the plant goes.
    second = source.T @ source / n + 1e-9 * np.eye(size)
    metric = np.linalg.cholesky(second) if lifts[1].linear else np.eye(size)
    usual = ridge_embedding(source, target, np.ones(n), decay.ridge)[0]
    local = [ridge_embedding(source[at], target[at], w, decay.ridge)[0] for at, w in spans]
    points = (np.array(local) @ metric).reshape(len(spans), -1)
    distances = squared_distances(points)
    bandwidth = bandwidth_for(distances)
    gram = np.exp(-distances / bandwidth)
    basis, alpha = leading_function(gram, autocorrelation)
    values = alpha @ basis @ centred(gram)
    variance = float(values.var()) + 1e-12
    return Embedder(
        *lifts,
        decay,
        metric,
        usual,
        points,
        np.column_stack([basis, -basis @ gram.mean(axis=1)]),
        np.append(alpha, n),
        bandwidth,
        float(autocorrelation),
        variance,
        deviation=float(np.sqrt(np.mean(np.diff(values) ** 2) / variance)) + 1e-3,
        noise=float(((target - source @ usual.T) ** 2).sum() / n) + 1e-9,
        energy=float((points**2).sum() / len(points)),
    )
