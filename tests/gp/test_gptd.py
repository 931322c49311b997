import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from exod.learning.gp.gptd import absorb, new_trace
from exod.learning.gp.greedy import appraise
from exod.learning.gp.prior import isotropic
from exod.policies.gp.regression import Regression, with_dictionary
from exod.policies.gp.segments import discounted_sums
from tests.gp.batch import batch_posterior, paper_kernel, random_episodes, trained


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    seed=st.integers(0, 99),
    endings=st.lists(st.booleans(), min_size=1, max_size=8),
    discount=st.sampled_from([0.5, 0.95, 1.0]),
    novelty=st.sampled_from([0.01, 0.1, 3.0]),
    capacity=st.sampled_from([6, 200]),
    directions=st.sampled_from([0, 2, 3]),
    white_noise=st.booleans(),
)
def test_table_1_gives_the_batch_posterior(
    seed, endings, discount, novelty, capacity, directions, white_noise
):
    rng = np.random.default_rng(seed)
    episodes = random_episodes(rng, endings, directions)
    queries = random_episodes(rng, [False], directions)[0][0]
    prior = isotropic(2, 0.3, 10.0, 0.7, directions)._replace(opposite=0.3)
    learner = trained(episodes, prior, discount, novelty, capacity, white_noise)
    kernel = paper_kernel(0.3, 10.0, 2, 0.3 if directions else None)
    *expected, size = batch_posterior(
        kernel, episodes, queries, discount, 0.7, novelty, capacity, white_noise
    )
    assert len(learner) == size
    assert_allclose(np.transpose([learner.value(q) for q in queries]), expected, rtol=0, atol=1e-9)


def test_a_long_continuing_stream_gives_the_batch_posterior():
    rng = np.random.default_rng(0)
    episodes, queries = [(rng.random((801, 2)), rng.normal(size=800), False)], rng.random((9, 2))
    learner = trained(episodes, isotropic(2, 0.2, 10.0, 1.0), 0.95, 0.1)
    kernel = paper_kernel(0.2, 10.0, 2)
    *expected, _ = batch_posterior(kernel, episodes, queries, 0.95, 1.0, 0.1, 200, False)
    assert_allclose(np.transpose([learner.value(q) for q in queries]), expected, rtol=0, atol=1e-9)


def test_finished_episodes_give_regression_on_monte_carlo_returns():
    rng = np.random.default_rng(1)
    episodes, queries = random_episodes(rng, [True] * 4), rng.random((9, 2))
    learner = trained(episodes, isotropic(2, 0.1, 4.0, 0.5)._replace(mean=3.0), 0.9, 1e-9)
    points = np.concatenate([episode[0] for episode in episodes])
    returns = np.array(
        [r[t:] @ 0.9 ** np.arange(len(r) - t) for _, r, _ in episodes for t in range(len(r))]
    )
    kernel = paper_kernel(0.1, 4.0, 2)
    alike = kernel(queries, points)
    gain = np.linalg.solve(kernel(points, points) + 0.5 * np.eye(len(points)), alike.T).T
    expected = [3 + gain @ (returns - 3), 4 - (gain * alike).sum(axis=1)]
    assert_allclose(np.transpose([learner.value(q) for q in queries]), expected, rtol=0, atol=1e-9)


def test_a_refit_and_table_1_agree_on_one_dictionary():
    rng = np.random.default_rng(2)
    points, rewards = rng.random((300, 2)), rng.normal(1, 1, 300)
    discounts = np.append(0.8 * (rng.random(299) > 0.1), 0.0)
    returns = discounted_sums(rewards, discounts)
    prior = isotropic(2, 0.2, 2.0, 0.5)._replace(mean=float(returns.mean()))
    online, batch = (
        with_dictionary(prior, points, 30, 1e-3, np.random.default_rng(0)) for _ in range(2)
    )
    absorb(online, new_trace(online, 1e-3), points, rewards, discounts)
    regression = Regression(batch, points)
    regression.fit(returns)
    assert online.size[0] == 30
    assert_allclose(online.alpha, batch.alpha, rtol=0, atol=1e-9)
    for query in rng.random((9, 2)):
        found = [appraise(each, query, query[:0]) for each in (online, regression.posterior)]
        assert_allclose(*found, rtol=0, atol=1e-9)
