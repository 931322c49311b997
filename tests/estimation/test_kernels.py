"""Stage 2's kernels, each against dense linear algebra."""

import numpy as np
import pytest
import scipy.linalg
import scipy.signal
from hypothesis import given, settings
from hypothesis import strategies as st

from exod.dynamics import kalman
from exod.dynamics.features import SHAPES, atoms_of, features_of, single_terms, times
from exod.dynamics.fitting.design import products
from exod.dynamics.fitting.offset_noise import UNKNOWN, innovations
from exod.dynamics.fitting.process import deviances
from exod.dynamics.fitting.score import FOLDS, STRETCH, held_out_errors
from exod.dynamics.fitting.stepwise import TargetTotals, stepwise
from exod.dynamics.fitting.subsets import best_subset
from exod.dynamics.jumps import with_jumps
from exod.dynamics.kalman import Motion
from exod.dynamics.ma1 import whiten_ma1, whitening_of
from exod.dynamics.memory import (
    CHANNEL,
    advance_channels,
    channel_series,
    no_memory,
    rebuild_channels,
    record_step,
    with_channels,
)
from exod.dynamics.modes import MODES
from exod.dynamics.posterior import Smoother
from exod.estimation import bank

quick = settings(derandomize=True, deadline=None, max_examples=12)
seeds = st.integers(0, 10**6)
DAMPING = 0.95


def level_prior(starts, noise, persistence=1.0):
    """The joint covariance of every level, from the states as sums of shocks."""
    k = len(noise) // 2
    motion = np.kron(np.eye(k), [[persistence, 1], [0, DAMPING]])
    first = np.kron(np.eye(k), np.diag([kalman.PRIOR_VARIANCE, 0]))
    first[1::2, 1::2] = noise[1::2, 1::2] / (1 - DAMPING**2)
    shocks = [noise + start * (motion @ first @ motion.T) for start in starts]
    carry = np.kron(np.diag(1.0 * ~starts[1:], -1), motion)
    response = np.linalg.inv(np.eye(len(carry)) - carry)
    return (response @ scipy.linalg.block_diag(*shocks) @ response.T)[::2, ::2]


def random_problem(seed, k, n=25):
    rng = np.random.default_rng(seed)
    starts = (rng.random(n) < 0.1) | (np.arange(n) == 0)
    return rng.standard_normal((n, k, k + 1)), starts, np.diag(rng.uniform(1e-3, 0.05, 2 * k))


@quick
@given(seeds, st.integers(1, 4), st.floats(0.8, 1))
def test_smoother_is_gaussian_conditioning(seed, k, persistence):
    evidence, starts, noise = random_problem(seed, k)
    rows, n = scipy.linalg.block_diag(*evidence[:, :, :-1]), len(starts)
    prior = level_prior(starts, noise, persistence)
    covariance = np.linalg.inv(np.linalg.inv(prior) + rows.T @ rows)
    mean = covariance @ rows.T @ evidence[:, :, -1].ravel()
    smoother = Smoother.of(evidence, starts, Motion(noise, DAMPING, persistence))
    levels = smoother.levels()
    np.testing.assert_allclose(levels.mean.ravel(), mean, atol=1e-7)
    blocks = np.einsum("titj->tij", covariance.reshape(n, k, n, k))
    np.testing.assert_allclose(levels.covariance, blocks, atol=1e-7)
    ratio = np.linalg.solve(prior, covariance)
    divergence = np.trace(ratio) - n * k - np.linalg.slogdet(ratio)[1]
    divergence += mean @ np.linalg.solve(prior, mean)
    assert smoother.divergence(levels) == pytest.approx(divergence, abs=1e-5)


@quick
@given(seeds, st.floats(0.8, 1))
def test_grid_likelihood_is_the_gaussian_density(seed, persistence):
    evidence, starts, noise = random_problem(seed, 1, 60)
    row, z = evidence[:, 0].T
    squares, volume = deviances(
        row**2, row * z, starts, np.diag(noise).reshape(2, 1).copy(), (DAMPING, persistence)
    )
    covariance = np.outer(row, row) * level_prior(starts, noise, persistence) + np.eye(60)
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
    bank.clear(belief, 2, noises, DAMPING)
    for sample in evidence:
        bank.look_ahead(belief, 2, noises, DAMPING, ahead)
        bank.correct(ahead, sample, 1.0, 1e9, belief)
    mean, covariance = Smoother.of(
        evidence, np.arange(25) == 0, Motion(noise, DAMPING, 1.0)
    ).levels()
    assert bank.level(belief, 1, 0.0) == pytest.approx(
        (mean[-1, 1], covariance[-1, 1, 1]), rel=1e-5
    )


@quick
@given(seeds, st.floats(0, 0.95))
def test_undoing_ma1_noise_is_whitening_by_cholesky(seed, coefficient):
    rng = np.random.default_rng(seed)
    columns, follows = rng.standard_normal((30, 2)), rng.random(30) < 0.9
    links = np.diag(-coefficient * follows[1:], 1)
    root = np.linalg.cholesky((1 + coefficient**2) * np.eye(30) + links + links.T)
    expected = np.linalg.solve(root, columns)
    whitening = whitening_of(coefficient, 1.0, follows, np.ones(30, bool))
    np.testing.assert_allclose(whiten_ma1(columns, whitening), expected, atol=1e-9)


def summed_over_gaps(fresh, pole):
    """The matrix that adds each step without a reading to the next one that has one."""
    times, rows = np.arange(len(fresh)), np.flatnonzero(fresh)
    spans = zip(np.append(-1, rows), rows, strict=False)
    return np.array([(times > a) * (times <= b) * pole ** np.abs(b - times) for a, b in spans])


def ma1_covariance(coefficient, n):
    return scipy.linalg.toeplitz([1 + coefficient**2, -coefficient, *[0] * (n - 2)])


@quick
@given(seeds, st.floats(0, 0.95), st.floats(0.1, 1))
def test_steps_without_a_reading_are_summed_exactly(seed, coefficient, pole):
    rng = np.random.default_rng(seed)
    columns, fresh = rng.standard_normal((30, 2)), rng.random(30) < 0.5
    summing = summed_over_gaps(fresh, pole)
    root = np.linalg.cholesky(summing @ ma1_covariance(coefficient, 30) @ summing.T)
    white = whiten_ma1(columns, whitening_of(coefficient, pole, np.ones(30, bool), fresh))
    np.testing.assert_allclose(white[fresh], np.linalg.solve(root, summing @ columns), atol=1e-8)
    assert not white[~fresh].any()


@quick
@given(seeds, st.floats(0, 0.95))
def test_innovations_whiten_a_drifting_offset_seen_through_ma1_noise(seed, coefficient):
    rng, starts, noise = np.random.default_rng(seed), np.arange(40) == 0, np.diag([0.02, 0.003])
    columns, fresh = rng.standard_normal((40, 3)), (rng.random(40) < 0.8) | (np.arange(40) == 39)
    summing = summed_over_gaps(fresh, 0.9)
    prior = level_prior(starts, noise) + UNKNOWN - kalman.PRIOR_VARIANCE
    covariance = summing @ (prior + ma1_covariance(coefficient, 40)) @ summing.T
    whitening = whitening_of(coefficient, 0.9, ~starts, fresh)
    white, volume = innovations(
        columns, whitening, np.ones(40), starts, Motion(noise, DAMPING, 1.0)
    )
    # The filter takes the offset for constant over the noise's short memory, so this is not exact.
    exact = summing @ columns
    exact = exact.T @ np.linalg.solve(covariance, exact)
    np.testing.assert_allclose(np.diag(white.T @ white), np.diag(exact), rtol=0.35)
    assert volume == pytest.approx(np.linalg.slogdet(covariance)[1], rel=0.25)


@quick
@given(seeds)
def test_channels_are_delays_and_lags_online_and_in_a_fit(seed):
    sources = np.random.default_rng(seed).standard_normal((400, 2))
    channels = np.array([(1, 100, 0.0), (1, 7, 0.9), (0, 2, 0.0)], CHANNEL)
    memory = with_channels(no_memory(np.array([False, True]), 1), channels)
    memory = memory._replace(jumps=np.array([99.0]))
    late = [np.append(np.full(d, sources[0, s]), sources[:-d, s]) for s, d, _ in channels]
    lagged = scipy.signal.lfilter([0.1], [1, -0.9], late[1] - late[1][0]) + late[1][0]
    expected = np.column_stack([late[0], lagged, sources[:, 0] - late[2]])
    np.testing.assert_allclose(channel_series(memory, channels, sources, np.arange(400)), expected)
    history, values, rebuilt = np.zeros(memory.rings[-1]), np.zeros(3), np.zeros(3)
    for step, row in enumerate(sources):
        record_step(memory.rings, history, step, row[:1], row[1:])
        advance_channels(memory, history, step, values)
        np.testing.assert_allclose(values, expected[step], atol=1e-12)
    rebuild_channels(memory, history, 400, rebuilt)
    np.testing.assert_allclose(rebuilt[:2], values[:2], atol=1e-6)


@quick
@given(seeds)
def test_the_best_subset_swaps_a_proxy_for_the_true_regressor(seed):
    rng = np.random.default_rng(seed)
    features = rng.standard_normal((300, 30))
    features[:, 1] = features[:, 20] + 0.3 * features[:, 1]
    target = features[:, 20] - features[:, 9] + 0.1 * rng.standard_normal(300)
    prices = np.array([0.0] + [25.0] * 29)
    chosen = best_subset(np.column_stack([target, features]), prices, np.array([False, True]), 300)
    assert sorted(chosen) == [0, 9, 20]


@quick
@given(seeds, st.integers(90, 200))
def test_held_out_errors_are_those_of_a_regression_without_the_fold(seed, n):
    rng = np.random.default_rng(seed)
    columns, weight = rng.standard_normal((n, 4)), rng.random(n)
    errors, folds = held_out_errors(columns, weight), np.arange(n) // STRETCH % FOLDS
    for fold in range(FOLDS):
        others = (columns * np.sqrt(weight)[:, None])[folds != fold]
        own = columns[folds == fold]
        expected = own[:, 0] - own[:, 1:] @ np.linalg.lstsq(others[:, 1:], others[:, 0], None)[0]
        np.testing.assert_allclose(errors[folds == fold], expected, atol=1e-3)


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
    found = with_jumps(evidence, np.arange(400) == 0, Motion(np.diag([1e-3, 1e-8]), DAMPING, 1.0))
    assert np.flatnonzero(found).tolist() == [0, 150, 250]
