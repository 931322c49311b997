"""Far-apart points make every kernel a delta, and HSE-POMDP then solves the tiger problem."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from exod.experiments.li2018.hse import HsePolicy, Samples

LISTEN, DISCOUNT = 2, 0.75
REWARDS = np.array([[-100.0, 10.0, -1.0], [10.0, -100.0, -1.0]])  # by the tiger's side, and action
HEARD = np.array([[0.8, 0.2], [0.2, 0.8]])
MOVES = np.array([np.full((2, 2), 0.5), np.full((2, 2), 0.5), np.eye(2)])
# Ten samples of each side and action, in exactly the true proportions.
SIDE, ACTION, COPY = (grid.ravel() for grid in np.mgrid[:2, :3, :10])


def far(values):
    return 100.0 * np.reshape(values, (-1, 1))


@pytest.fixture(scope="module")
def policy():
    heard, next_side = SIDE ^ (COPY >= 8), np.where(ACTION == LISTEN, SIDE, COPY % 2)
    samples = Samples(far(SIDE), far(heard), ACTION, REWARDS[SIDE, ACTION], far(next_side))
    return HsePolicy(samples, 3, DISCOUNT, ridge=1e-6, support=60)


def exact_action_values(belief):
    qmdp = REWARDS + DISCOUNT * 10 / (1 - DISCOUNT)  # whoever sees the tiger earns 10 at each step
    ahead = [((HEARD.T * (belief @ move)) @ qmdp).max(axis=1).sum() for move in MOVES]
    return belief @ REWARDS + DISCOUNT * np.array(ahead)


def test_beliefs_and_values_are_those_of_bayes_rule(policy):
    belief, exact = policy.first_belief(far(0)[0]), HEARD[:, 0]
    for action, heard in [(LISTEN, 0), (LISTEN, 0), (LISTEN, 1), (0, 1), (LISTEN, 1)]:
        assert_allclose(np.bincount(SIDE, belief), exact, atol=1e-5)
        assert_allclose(policy.action_values(belief), exact_action_values(exact), atol=1e-3)
        belief = policy.correct(policy.predict(belief, action), far(heard)[0])
        exact = exact @ MOVES[action] * HEARD[:, heard]
        exact /= exact.sum()
