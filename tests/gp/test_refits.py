import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime
from scipy.stats import multivariate_normal

from exod.learning.gp.prior import isotropic
from exod.plant.description import PlantDescription
from exod.plant.transitions import EXPLORED, TERMINATED
from exod.policies.gp.scales import fit_scales, gradients
from exod.policies.gp.segments import SegmentReader
from exod.policies.memory import TRANSITION_FACTS, ReplayMemory
from tests.gp.batch import paper_kernel


def test_the_gradient_is_that_of_the_marginal_likelihood():
    rng = np.random.default_rng(0)
    points, targets, start = rng.normal(size=(20, 2)), rng.normal(size=20), rng.normal(size=6) / 2

    def loss(flat):
        embedded = points @ flat[2:].reshape(2, 2)
        gram = paper_kernel(1.0, np.exp(flat[0]), 2)(embedded, embedded)
        likelihood = multivariate_normal(cov=gram + np.exp(flat[1]) * np.eye(20)).logpdf(targets)
        return -likelihood

    found = gradients(isotropic(2, 1, 1, 1), points, targets, start[2:].reshape(2, 2), start[:2])
    assert_allclose(np.append(*found), approx_fprime(start, loss), atol=1e-4)


def test_scales_find_the_one_direction_that_matters_in_any_units():
    rng, logs, units = np.random.default_rng(0), np.array([0.0, -1.0]), np.array([1e6, 1e-6, 1.0])
    plain = rng.normal(size=(1000, 3)) * [1, 1, 0]
    targets = 1e4 * (np.sin(2 * (plain[:, 0] + plain[:, 1])) + 0.3 * rng.normal(size=1000))
    prior = isotropic(3, np.inf, 1, 1)
    for _ in range(5):
        prior = fit_scales(prior, logs, 7 + plain * units, targets, rng)
    along, across, constant = np.linalg.norm(
        [[1, 1, 0], [1, -1, 0], [0, 0, 1]] * units @ prior.metric, axis=1
    )
    assert along > 10 * across
    assert constant == 0
    assert prior.noise**0.5 == pytest.approx(3e3, rel=0.2)


def test_a_scale_that_has_collapsed_comes_back_when_it_is_needed():
    rng, logs = np.random.default_rng(0), np.array([0.0, -1.0])
    points = rng.normal(size=(500, 2))
    prior = isotropic(2, 1, 1, 1)._replace(metric=np.ones((2, 2)))
    for _ in range(3):
        prior = fit_scales(prior, logs, points, np.sin(2 * points @ [1, -1]), rng)
    assert np.linalg.norm([1, -1] @ prior.metric) > 1


@pytest.mark.parametrize(
    ("trace", "expected"),
    [
        (1.0, [1 + 0.5 * (3 + 0.5 * 5), 3 + 0.5 * 5, 5, 2 + 0.5 * (4 + 50), 4 + 50]),
        # Sample 3 was a random action, so sample 1 leans wholly on the estimate.
        (0.5, [1 + 25 + 0.25 * 29.25, 3 + 25 + 0.25 * 5, 5, 2 + 50, 4 + 50]),
    ],
)
def test_returns_follow_each_stream_and_never_cross_to_another(trace, expected):
    facts = np.zeros(5, TRANSITION_FACTS)
    facts["reward"], facts["stream"] = [1, 2, 3, 4, 5], [0, 1, 0, 1, 0]
    facts["successor"], facts["flags"][3:] = [6, 7, 8, -1, -1], [EXPLORED, TERMINATED]
    memory = ReplayMemory(PlantDescription.of(1, {"low": 0, "high": 1}), 1, capacity=6)
    memory.make_room(6)
    memory.advance(9)  # so that the rows wrap round
    memory.rows.facts[memory.latest(5)] = facts
    segments = SegmentReader(0.5, trace, False, 0).segments(memory, memory.latest(5))
    assert_allclose(segments.returns(np.full(5, 100.0)), expected)
