"""Each way to choose an action, against the posterior's own values on a fine grid."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from exod.learning.gp import greedy
from exod.learning.gp.prior import isotropic
from exod.numeric.random import generator
from exod.policies.gp import exploration
from tests.gp.batch import random_episodes, trained

ANGLES = np.linspace(0, 2 * np.pi, 1440, endpoint=False)
CIRCLE = np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])
LEVELS = np.linspace(0, 1, 7)[:, None]
ANY = np.zeros(0, np.bool_)


def on_directions(seed):
    rng = np.random.default_rng(seed)
    episodes = random_episodes(rng, [True, False] * 4, directions=2)
    return trained(episodes, isotropic(2, 0.3, 10.0, 1.0, 2), 0.9, 0.1), rng.random(2)


def on_levels(seed):
    """A point's first coordinate is the state, and its second the action."""
    rng = np.random.default_rng(seed)
    prior = isotropic(2, 0.3, 10.0, 1.0)._replace(state_dim=1, options=LEVELS, mean=2.0)
    return trained(random_episodes(rng, [True, False] * 4), prior, 0.9, 0.01), rng.random(1)


def values_at(learner, state, actions):
    return np.array([learner.value(np.append(state, action)) for action in actions]).T


@pytest.mark.parametrize("seed", range(4))
def test_directions(seed):
    learner, state = on_directions(seed)
    posterior, rng = learner.posterior, np.random.default_rng(0)
    means, variances = values_at(learner, state, CIRCLE)
    best = greedy.greedy_direction(posterior, state)
    assert_allclose(best, CIRCLE[means.argmax()], atol=3e-3)
    near = greedy.state_nearness(posterior, state[None])
    assert_allclose(greedy.best_values(posterior, near), means.max(), atol=1e-4)

    belief = exploration.belief_at(posterior, state)
    doubtful = exploration.probing_direction(belief, "variance", 0.0, rng)
    assert_allclose(doubtful, CIRCLE[variances.argmax()], atol=3e-3)
    hopeful = exploration.probing_direction(belief, "ucb", 2.0, rng)
    mean, variance = learner.value(np.append(state, hopeful))
    assert mean + 2 * variance**0.5 > (means + 2 * variances**0.5).max() - 0.01


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.lists(st.sampled_from([0.0, 1.0, -1.0, 1e-12, 0.3]), min_size=9, max_size=9))
def test_the_least_certain_direction_survives_ties_and_zeros(entries):
    root = np.reshape(entries, (3, 3))
    covariance = root @ root.T
    found = exploration.least_certain_direction(covariance)
    lifted = np.column_stack([np.ones(1 + len(CIRCLE)), [found, *CIRCLE]])
    variances = ((lifted @ covariance) * lifted).sum(axis=1)
    assert np.linalg.norm(found) == pytest.approx(1)
    assert variances[0] >= variances.max() - 1e-7


@pytest.mark.parametrize("seed", range(4))
def test_listed_actions(seed):
    learner, state = on_levels(seed)
    posterior, rng = learner.posterior, np.random.default_rng(0)
    means, variances = values_at(learner, state, LEVELS)
    belief = exploration.belief_at(posterior, state)
    assert_allclose([belief.mean + 2, belief.covariance.diagonal()], [means, variances], atol=1e-9)

    allowed = np.arange(len(LEVELS)) != means.argmax()
    index, action = greedy.greedy_action(posterior, state, allowed, np.zeros((0, 1)), generator(0))
    assert index == means.argsort()[-2]
    assert action == LEVELS[index]
    near = greedy.state_nearness(posterior, state[None])
    assert_allclose(greedy.best_values(posterior, near, allowed[None]), means[index])
    for rule, merit in ("variance", variances), ("ucb", means + 2 * variances**0.5):
        assert exploration.probing_option(belief, rule, 2.0, ANY, rng) == merit.argmax()
        others = merit < merit.max()
        assert exploration.probing_option(belief, rule, 2.0, others, rng) == merit.argsort()[-2]


@pytest.mark.parametrize("seed", range(4))
def test_sampling_finds_the_best_of_a_range(seed):
    learner, state = on_levels(seed)
    means, _ = values_at(learner, state, np.linspace(0, 1, 500))
    index, action = greedy.greedy_action(
        learner.posterior, state, ANY, np.array([[0.0], [1.0]]), generator(0)
    )
    assert index == -1
    assert 0 <= action[0] <= 1
    assert learner.value(np.append(state, action))[0] > means.max() - 1e-3


def test_posterior_sampling_picks_an_action_as_often_as_it_may_be_best():
    belief = exploration.Belief(np.array([0.0, 1.0]), np.array([[1.0, 0.5], [0.5, 1.0]]))
    rng = np.random.default_rng(0)
    picks = [exploration.probing_option(belief, "sampling", 0.0, ANY, rng) for _ in range(2000)]
    # The difference has mean 1 and variance 1.
    assert np.mean(picks) == pytest.approx(0.841, abs=0.025)
