import gymnasium
import numpy as np
import pytest

from exod.bridges.drift import Drift, Drifting
from exod.bridges.wrapper import WithEstimate
from exod.errors import InputError


def drifting(env_id, name, shift=0.0):
    return Drifting(gymnasium.make(env_id), Drift(name, shift=shift))


def play(env, steps, seed=0):
    """Act at random. Returns the observations and the true hidden values."""
    env.action_space.seed(seed)
    env.reset(seed=seed)
    rows, truth = [], []
    for _ in range(steps):
        obs, _, terminated, truncated, info = env.step(env.action_space.sample())
        rows.append(obs)
        truth.append(info["hidden"])
        if terminated or truncated:
            env.reset()
    return np.array(rows), np.array(truth)


@pytest.mark.parametrize(("env_id", "name"), [("Pendulum-v1", "g"), ("CartPole-v1", "force_mag")])
def test_the_appended_estimate_follows_the_parameter(env_id, name):
    env = WithEstimate(drifting(env_id, name), size=2)
    rows, truth = play(env, 2500)
    plain, _ = play(drifting(env_id, name), 2500)
    np.testing.assert_array_equal(rows[:, :-2], plain)
    assert env.observation_space.contains(rows[-1])
    assert not rows[0, -2:].any()
    assert abs(np.corrcoef(rows[1500:, -2], truth[1500:])[0, 1]) > 0.9


def test_a_second_environment_shares_the_model_and_its_scale():
    training = WithEstimate(drifting("Pendulum-v1", "g"), size=1)
    rows, truth = play(training, 2500)
    to_gravity = np.polyfit(rows[1500:, -1], truth[1500:], 1)
    training.controller.frozen = True
    other = WithEstimate(drifting("Pendulum-v1", "g", 0.4), size=1, controller=training.controller)
    rows, truth = play(other, 400, seed=1)
    assert np.abs(np.polyval(to_gravity, rows[50:, -1]) - truth[50:]).mean() < 1.0


def test_a_size_that_cannot_be_filled_is_refused():
    with pytest.raises(InputError, match="size"):
        WithEstimate(gymnasium.make("CartPole-v1"), size=5)
