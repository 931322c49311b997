"""Stage 2's kernels, each against dense linear algebra."""

import numpy as np
import pytest
import scipy.linalg
from hypothesis import given, settings
from hypothesis import strategies as st

from exod.dynamics import kalman
from exod.dynamics.features import SHAPES, atoms_of, features_of, single_terms, times
from exod.dynamics.fitting.design import products
from exod.dynamics.fitting.process import deviances
from exod.dynamics.fitting.stepwise import TargetTotals, stepwise
from exod.dynamics.jumps import with_jumps
from exod.dynamics.ma1 import whiten_ma1
from exod.dynamics.modes import MODES
from exod.dynamics.posterior import Smoother
from exod.estimation import bank

quick = settings(derandomize=True, deadline=None, max_examples=12)
seeds = st.integers(0, 10**6)


def level_prior(starts, noise):
    """The joint covariance of every level, from the states as sums of shocks."""
    k = len(noise) // 2
    motion = np.kron(np.eye(k), [[1, 1], [0, kalman.DAMPING]])
    first = np.kron(np.eye(k), np.diag([kalman.PRIOR_VARIANCE, 0]))
    first[1::2, 1::2] = noise[1::2, 1::2] / (1 - kalman.DAMPING**2)
    shocks = [noise + start * (motion @ first @ motion.T) for start in starts]
    carry = np.kron(np.diag(1.0 * ~starts[1:], -1), motion)
    response = np.linalg.inv(np.eye(len(carry)) - carry)
    return (response @ scipy.linalg.block_diag(*shocks) @ response.T)[::2, ::2]


def random_problem(seed, k, n=25):
    rng = np.random.default_rng(seed)
    starts = (rng.random(n) < 0.1) | (np.arange(n) == 0)
    return rng.standard_normal((n, k, k + 1)), starts, np.diag(rng.uniform(1e-3, 0.05, 2 * k))


@quick
@given(seeds, st.integers(1, 4))
def test_smoother_is_gaussian_conditioning(seed, k):
    evidence, starts, noise = random_problem(seed, k)
    rows, n = scipy.linalg.block_diag(*evidence[:, :, :-1]), len(starts)
    prior = level_prior(starts, noise)
    covariance = np.linalg.inv(np.linalg.inv(prior) + rows.T @ rows)
    mean = covariance @ rows.T @ evidence[:, :, -1].ravel()
    smoother = Smoother.of(evidence, starts, noise)
    levels = smoother.levels()
    np.testing.assert_allclose(levels.mean.ravel(), mean, atol=1e-7)
    blocks = np.einsum("titj->tij", covariance.reshape(n, k, n, k))
    np.testing.assert_allclose(levels.covariance, blocks, atol=1e-7)
    ratio = np.linalg.solve(prior, covariance)
    divergence = np.trace(ratio) - n * k - np.linalg.slogdet(ratio)[1]
    divergence += mean @ np.linalg.solve(prior, mean)
    assert smoother.divergence(levels) == pytest.approx(divergence, abs=1e-5)


@quick
@given(seeds)
def test_grid_likelihood_is_the_gaussian_density(seed):
    evidence, starts, noise = random_problem(seed, 1, 60)
    row, z = evidence[:, 0].T
    squares, volume = deviances(row**2, row * z, starts, np.diag(noise).reshape(2, 1).copy())
    covariance = np.outer(row, row) * level_prior(starts, noise) + np.eye(60)
    assert squares[0] == pytest.approx(z @ np.linalg.solve(covariance, z), rel=1e-4)
    assert volume[0] == pytest.approx(np.linalg.slogdet(covariance)[1], rel=1e-4)


@quick
@given(seeds, st.integers(1, 4), st.integers(1, 6))
def test_evidence_keeps_the_sufficient_statistics(seed, k, p):
    rows = np.random.default_rng(seed).standard_normal((1, 1 + k, p))
    evidence, effects = kalman.evidence_of(rows.copy())[0], rows[0, 1:]
    expected = np.column_stack([effects @ effects.T, effects @ rows[0, 0]])
    np.testing.assert_allclose(evidence[:, :k].T @ evidence, expected, atol=1e-7)


def test_a_bank_of_equal_modes_with_light_tails_is_the_kalman_filter():
    evidence, _, noise = random_problem(0, 2)
    noises, belief, ahead = np.stack([noise] * MODES), bank.new_bank(), bank.new_bank()
    bank.clear(belief, 2, noises)
    for sample in evidence:
        bank.look_ahead(belief, 2, noises, ahead)
        bank.correct(ahead, sample, 1.0, 1e9, belief)
    mean, covariance = Smoother.of(evidence, np.arange(25) == 0, noise).levels()
    assert bank.level(belief, 1) == pytest.approx((mean[-1, 1], covariance[-1, 1, 1]), rel=1e-5)


@quick
@given(seeds, st.floats(0, 0.95))
def test_undoing_ma1_noise_is_whitening_by_cholesky(seed, coefficient):
    rng = np.random.default_rng(seed)
    columns, follows = rng.standard_normal((30, 2)), rng.random(30) < 0.9
    links = np.diag(-coefficient * follows[1:], 1)
    root = np.linalg.cholesky((1 + coefficient**2) * np.eye(30) + links + links.T)
    expected = np.linalg.solve(root, columns)
    np.testing.assert_allclose(whiten_ma1(columns, coefficient, follows), expected, atol=1e-9)


@quick
@given(seeds)
def test_stepwise_keeps_the_true_terms_and_drops_their_proxy(seed):
    rng = np.random.default_rng(seed)
    features = rng.standard_normal((400, 12))
    features[:, 7] = features[:, 2] + features[:, 5] + 0.6 * features[:, 7]
    features[:, 9] = features[:, 0]
    target = features[:, 2] + features[:, 5] + 0.05 * rng.standard_normal(400)
    price, totals = np.array([0.0] + [20.0] * 11), TargetTotals(target @ target, 400.0, 1e-9)
    chosen, weights, inverse = stepwise(features.T @ features, target @ features, price, totals, 12)
    assert sorted(chosen) == [0, 2, 5]
    kept = features[:, chosen]
    np.testing.assert_allclose(weights, np.linalg.lstsq(kept, target, rcond=None)[0], atol=1e-9)
    np.testing.assert_allclose(inverse, np.linalg.inv(kept.T @ kept), atol=1e-9)


def test_a_feature_is_the_product_of_its_atoms():
    x = np.random.default_rng(0).standard_normal((5, 2))
    terms = times(single_terms(np.array([1, 1, 0])), np.array([1 + SHAPES, 4, 5 + SHAPES]))
    step = np.sin(np.arctan(1.5 * (x[:, 1] + 1.5)))
    expected = np.column_stack([x[:, 0] * x[:, 1], x[:, 0] * np.abs(x[:, 0] - 1), step])
    np.testing.assert_allclose(features_of(atoms_of(x), terms), expected)


def test_small_products_match_numpy():
    left, right = np.random.default_rng(0).standard_normal((2, 6, 3, 3))
    np.testing.assert_allclose(products(left[:, :2], right), left[:, :2] @ right)


def test_jumps_are_placed_exactly():
    level = np.repeat([0.0, 2.0, -1.0], [150, 100, 150])
    z = 5 * level + np.random.default_rng(0).standard_normal(400)
    evidence = np.column_stack([np.full(400, 5.0), z])[:, None].copy()
    found = with_jumps(evidence, np.arange(400) == 0, np.diag([1e-3, 1e-8]))
    assert np.flatnonzero(found).tolist() == [0, 150, 250]
