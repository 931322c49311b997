"""The paper's projection W_d, found with α̃ by the alternating optimisation of Eq. 6 and 7."""

from dataclasses import dataclass

import numpy as np

from exod.estimation.embedding import instances
from exod.estimation.embedding.recursion import Lift
from exod.numeric.arrays import Floats

ALTERNATIONS = 4
STEPS = 4
CANDIDATES = 8


@dataclass(frozen=True)
class Problem:
    """ζ = Wᵀo is lifted with the action by `source` frequencies, and ζ′ by `target` ones."""

    inputs: Floats  # (n, d): scaled o, then a
    next_obs: Floats  # (n, p)
    source: Floats  # (k, subspace + d − p)
    target: Floats  # (k, subspace)
    spans: list[tuple[slice, Floats]]
    ridge: float
    autocorrelation: float

    def lifts(self, projection: Floats) -> tuple[Lift, Lift]:
        width, no_offset = projection.shape[1], np.zeros((len(self.source), 1))
        source = [self.source[:, :width] @ projection.T, self.source[:, width:], no_offset]
        target = [self.target @ projection.T, no_offset]
        return Lift(np.hstack(source), 0), Lift(np.hstack(target), 0)


class Embeddings:
    """The instances' embeddings under one projection."""

    def __init__(self, problem: Problem, projection: Floats) -> None:
        self.problem = problem
        source_lift, target_lift = problem.lifts(projection)
        self.source = instances.lift_all(source_lift, problem.inputs)
        self.target = instances.lift_all(target_lift, problem.next_obs)
        self.solved = [
            instances.ridge_embedding(self.source[span], self.target[span], weight, problem.ridge)
            for span, weight in problem.spans
        ]
        self.points = np.array([embedding.ravel() for embedding, _ in self.solved])
        self.distances = instances.squared_distances(self.points)
        self.lagged = instances.lagged(len(self.points), problem.autocorrelation)

    def best_coefficients(self, bandwidth: float) -> Floats:
        gram = np.exp(-self.distances / bandwidth)
        basis, alpha = instances.leading_function(gram, self.problem.autocorrelation)
        return alpha @ basis

    def objective(self, coefficients: Floats, bandwidth: float) -> tuple[float, Floats]:
        """Eq. 6 for α̃ scaled to meet its constraint, and the derivative by K_U."""
        gram = np.exp(-self.distances / bandwidth)
        values = instances.centred(gram) @ coefficients
        norm, pull = coefficients @ values + 1e-300, self.lagged @ values
        worth = float(values @ pull / norm)
        by_gram = np.outer(2 * (pull - pull.mean()) - worth * coefficients, coefficients) / norm
        return worth, (by_gram + by_gram.T) / 2

    def gradient(self, coefficients: Floats, bandwidth: float) -> Floats:
        """Eq. 7, by the chain rule through K_U, each U, and the features."""
        problem = self.problem
        by_distance = -self.objective(coefficients, bandwidth)[1] / bandwidth
        by_distance *= np.exp(-self.distances / bandwidth)
        by_points = 4 * (np.diag(by_distance.sum(axis=1)) - by_distance) @ self.points
        by_source, by_target = np.zeros_like(self.source), np.zeros_like(self.target)
        for (span, weight), (embedding, inverse), by_point in zip(
            problem.spans, self.solved, by_points, strict=True
        ):
            by_p = by_point.reshape(embedding.shape) @ inverse
            source = self.source[span] * weight[:, None]
            misfit = self.target[span] * weight[:, None] - source @ embedding.T
            pulled = source @ by_p.T
            by_target[span] += pulled
            by_source[span] += misfit @ by_p - pulled @ embedding
        p, width = problem.next_obs.shape[1], problem.target.shape[1]
        through_source = by_phase(self.source, by_source) @ problem.source[:, :width]
        through_target = by_phase(self.target, by_target) @ problem.target
        return problem.inputs[:, :p].T @ through_source + problem.next_obs.T @ through_target


def by_phase(features: Floats, by_features: Floats) -> Floats:
    (cos, sin), (by_cos, by_sin) = np.hsplit(features, 2), np.hsplit(by_features, 2)
    return cos * by_sin - sin * by_cos


def best_projection(problem: Problem, rng: np.random.Generator) -> Floats:
    """Algorithm 1's offline loop, from the best of a few random subspaces."""
    p, width = problem.next_obs.shape[1], problem.target.shape[1]
    if p == width:
        return np.eye(p)
    candidates = [np.linalg.qr(rng.standard_normal((p, width)))[0] for _ in range(CANDIDATES)]
    # One bandwidth for all, or no projection could have more variance than another.
    bandwidth = instances.bandwidth_for(Embeddings(problem, candidates[0]).distances)

    def worth(projection: Floats) -> float:
        embeddings = Embeddings(problem, projection)
        return embeddings.objective(embeddings.best_coefficients(bandwidth), bandwidth)[0]

    projection = max(candidates, key=worth)
    for _ in range(ALTERNATIONS):
        projection, before = climb(problem, projection, bandwidth), projection
        if np.linalg.norm(projection - before) < 1e-2:
            break
    return projection


def climb(problem: Problem, start: Floats, bandwidth: float) -> Floats:
    """Fix α̃ at its best for `start`, and improve W by conjugate gradient on the Grassmannian."""
    import pymanopt

    manifold = pymanopt.manifolds.Grassmann(*start.shape)
    coefficients = Embeddings(problem, start).best_coefficients(bandwidth)

    def cost(projection: Floats) -> float:
        return -Embeddings(problem, projection).objective(coefficients, bandwidth)[0]

    def gradient(projection: Floats) -> Floats:
        return -Embeddings(problem, projection).gradient(coefficients, bandwidth)

    on_manifold = pymanopt.function.numpy(manifold)
    task = pymanopt.Problem(manifold, on_manifold(cost), euclidean_gradient=on_manifold(gradient))
    optimiser = pymanopt.optimizers.ConjugateGradient(
        max_iterations=STEPS, max_time=np.inf, verbosity=0
    )
    found = optimiser.run(task, initial_point=start).point
    return found if np.isfinite(found).all() else start
