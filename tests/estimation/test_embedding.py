"""Stage 1's recursions, each against a batch answer."""

from itertools import pairwise

import numpy as np
import pytest
import scipy.linalg

from exod.estimation.embedding import instances, projection
from exod.estimation.embedding import recursion as embedding
from exod.estimation.embedding.recursion import Decay, Lift, blank_embedder


def recursion_after(source, target, decay):
    recursion = np.empty((source.shape[1] + target.shape[1], source.shape[1]))
    embedding.restart(recursion, decay)
    for step, pair in enumerate(zip(source, target, strict=True)):
        embedding.recurse(recursion, decay, *pair, step)
    return np.vsplit(recursion, [source.shape[1]])


@pytest.mark.parametrize("decay", [Decay(0.92, 5.0), Decay(0.99, 0.3), Decay(0.5, 1.0)])
def test_recursion_is_ridge_regression(decay):
    rng, (forgetting, ridge) = np.random.default_rng(0), decay
    source, target = rng.standard_normal((300, 20)), rng.standard_normal((300, 3))
    inverse, products = recursion_after(source, target, decay)
    weight = forgetting ** np.arange(300)[::-1]
    count, amount = embedding.top_ups(decay, 20)
    diagonal = np.bincount(np.arange(300 * count) % 20, amount * np.repeat(weight, count))
    diagonal += ridge * forgetting**300
    gram = source.T * weight @ source + np.diag(diagonal)
    np.testing.assert_allclose(inverse, np.linalg.inv(gram), atol=1e-10)
    np.testing.assert_allclose(products, target.T * weight @ source, atol=1e-10)
    assert diagonal.mean() == pytest.approx(ridge)


def test_recursion_stays_bounded_and_symmetric_without_excitation():
    source = np.tile(np.random.default_rng(0).standard_normal(15), (20_000, 1))
    inverse, _ = recursion_after(source, source[:, :1].copy(), Decay(0.92, 5.0))
    np.testing.assert_allclose(inverse, inverse.T, atol=1e-14)
    assert np.linalg.eigvalsh(inverse).min() > 0
    assert np.linalg.eigvalsh(inverse).max() < 2 / 5.0


def test_fourier_features_approach_the_gram_form_of_equation_3():
    rng = np.random.default_rng(0)
    x, y, probes = rng.standard_normal((30, 2)), rng.standard_normal((30, 1)), np.eye(2)
    lift = Lift(np.pad(rng.standard_normal((500, 2)), ((0, 0), (0, 1))), 0)
    weight = 0.95 ** np.arange(30)[::-1]
    explicit = instances.ridge_embedding(instances.lift_all(lift, x), y, weight, 1.0)[0]

    def gaussian(left, right):
        return np.exp(-((left[:, None] - right) ** 2).sum(axis=2) / 2)

    exact = y.T @ np.linalg.solve(gaussian(x, x) + np.diag(1 / weight), gaussian(x, probes))
    np.testing.assert_allclose(explicit @ instances.lift_all(lift, probes).T, exact, atol=0.03)


def test_offline_coefficients_solve_equation_6():
    points = np.cumsum(np.random.default_rng(0).standard_normal((9, 12)), axis=0)
    gram = np.exp(-instances.squared_distances(points) / 40)
    basis, alpha = instances.leading_function(gram, 1.0)
    centring = np.eye(9) - 1 / 9
    k = centring @ gram @ centring
    lagged = k[:, :-1] @ k[:, 1:].T
    _, vectors = scipy.linalg.eigh(k @ k + (lagged + lagged.T) / 2, k + np.ones((9, 9)))
    np.testing.assert_allclose(np.abs(k @ vectors[:, -1]), np.abs(k @ basis.T @ alpha), atol=1e-8)


@pytest.mark.parametrize(("autocorrelation", "winner"), [(0.0, 0), (1.0, 1)])
def test_equation_11_finds_the_batch_eigenvector(autocorrelation, winner):
    """The first component varies most, and the second persists."""
    rng = np.random.default_rng(0)
    components = rng.standard_normal((20_000, 3)) * (1.0, 0.0, 0.3)
    components[:, 1] = 1.2 * np.sin(np.arange(20_000) / 10)
    embedder = blank_embedder()._replace(
        alpha=np.array([0.6, 0.6, 0.5, 10.0]), autocorrelation=autocorrelation, variance=0.2
    )
    for before, now in pairwise(components):
        embedding.adapt(embedder, now, before)
    lagged = components[1:].T @ components[:-1]
    batch = components.T @ components + autocorrelation * (lagged + lagged.T) / 2
    top = np.linalg.eigh(batch)[1][:, -1]
    assert np.argmax(np.abs(top)) == winner
    assert abs(top @ embedder.alpha[:3]) > 0.995


def projection_problem(width):
    """Of three observed values, only the first follows a law that changes."""
    rng = np.random.default_rng(1)
    inputs, next_obs = rng.standard_normal((600, 4)), rng.standard_normal((600, 3))
    next_obs[:, 0] = 1.4 * np.sin(np.arange(600) / 40) + 0.1 * next_obs[:, 0]
    spans = instances.windows(np.arange(600) == 0, 0.95, 16)
    frequencies = rng.standard_normal((10, width + 1)), rng.standard_normal((10, width))
    return projection.Problem(inputs, next_obs, *frequencies, spans, 1.0, 1.0)


@pytest.mark.parametrize("width", [1, 2])
def test_projection_gradient_matches_finite_differences(width):
    problem = projection_problem(width)
    start = np.linalg.qr(np.random.default_rng(2).standard_normal((3, width)))[0]
    embeddings = projection.Embeddings(problem, start)
    bandwidth = instances.bandwidth_for(embeddings.distances)
    coefficients = embeddings.best_coefficients(bandwidth)

    def worth(matrix):
        return projection.Embeddings(problem, matrix).objective(coefficients, bandwidth)[0]

    nudges = 1e-6 * np.eye(start.size).reshape(-1, *start.shape)
    slopes = [(worth(start + nudge) - worth(start - nudge)) / 2e-6 for nudge in nudges]
    np.testing.assert_allclose(embeddings.gradient(coefficients, bandwidth).ravel(), slopes, 1e-5)


def test_projection_finds_the_subspace_that_drifts():
    found = projection.best_projection(projection_problem(1), np.random.default_rng(0))
    assert abs(found[0, 0]) > 0.98
