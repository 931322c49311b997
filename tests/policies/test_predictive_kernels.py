"""The quadratic program and the linear rollouts, against slower answers."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.signal import lfilter

from exod.dynamics.linear import step_responses
from exod.dynamics.memory import CHANNEL, no_memory, with_channels
from exod.numeric.quadratic import multipliers
from exod.policies.predictive.horizon import apparent_dead_time, horizon_of


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(0, 10**6), st.integers(1, 6), st.sampled_from([1e-9, 1e-2]))
def test_the_program_is_solved_exactly(seed, size, softness):
    rng = np.random.default_rng(seed)
    root, rows = rng.standard_normal((size + 2, size)), rng.standard_normal((3 * size, size))
    hessian, free = root.T @ root + 0.1 * np.eye(size), 3 * rng.standard_normal(size)
    low, high = -rng.random(3 * size), rng.random(3 * size)
    push = np.linalg.solve(hessian, rows.T)
    found = free - push @ multipliers(
        rows @ push + softness * np.eye(3 * size), rows @ free, low, high
    )

    def violations(x):
        return rows @ x - np.clip(rows @ x, low, high)

    def cost(x):
        soft = np.sum(violations(x) ** 2) / softness if softness > 1e-6 else 0
        return (x - free) @ hessian @ (x - free) + soft

    within = {"type": "ineq", "fun": lambda x: np.append(rows @ x - low, high - rows @ x)}
    hard = [] if softness > 1e-6 else [within]
    slow = minimize(cost, np.zeros(size), method="SLSQP", constraints=hard, tol=1e-12)
    assert found == pytest.approx(slow.x, abs=2e-3)


def test_a_step_response_is_the_transfer_functions():
    channels = np.array([(1, 7, 0.8), (0, 1, 0.0)], CHANNEL)
    memory = with_channels(no_memory(np.array([False, True]), 1), channels)
    response = step_responses(memory, np.array([[-0.1], [0.02], [0.3], [0.25]]), 60)[0, :, 0]
    inflow = 0.02 + 0.3 * lfilter([0] * 7 + [0.2], [1, -0.8], np.ones(61))
    assert response == pytest.approx(lfilter([0, 1], [1, -1.15, 0.25], inflow))


@pytest.mark.parametrize(
    ("numerator", "poles", "least", "most"),
    [
        ([0.1], [0.9], 9, 9),
        ([-0.03], [1.0], 9, 9),
        ([0.03], [1.03], 9, 9),
        ([0.02], [0.9, 0.8], 9.5, 12),
        ([-0.1, 0.12], [0.9, 0.8], 14, 22),
    ],
    ids=["lag", "integrator", "unstable", "two lags", "inverse response"],
)
def test_the_horizon_covers_the_dead_time_of_any_shape(numerator, poles, least, most):
    course = lfilter([0] * 10 + numerator, np.poly(poles), np.ones(401))
    horizon = horizon_of(course[None, :, None])
    assert least - 1e-6 <= apparent_dead_time(course[: horizon.steps + 1]) <= most + 1e-6
    assert horizon.moves[-1] + most < horizon.steps < 200


@pytest.mark.parametrize("pole", [0.9, 0.99, 1.0, 1.03])
@pytest.mark.parametrize("dead_time", [9, 30, 100])
def test_a_leak_before_the_dead_time_does_not_hide_it(pole, dead_time):
    course = lfilter([0, 1e-5] + [0] * (dead_time - 1) + [1.0], [1, -pole], np.ones(401))
    horizon = horizon_of(course[None, :, None])
    assert horizon.dead_times[0, 0] == pytest.approx(dead_time, abs=1)
    assert horizon.steps >= dead_time + 20
