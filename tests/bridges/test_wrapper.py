import copy
import pickle

import gymnasium
import numpy as np
import pytest

from exod.bridges.drift import Drift, Drifting
from exod.bridges.gym import GymPlant, make_vector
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


@pytest.mark.parametrize("copied", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_goes_on_as_the_original_does(copied):
    env = WithEstimate(drifting("Pendulum-v1", "g"), size=1)
    play(env, 700)
    twin = copied(env)
    assert twin.controller is not env.controller
    rows = play(env, 200, seed=1)[0]
    assert rows[:, -1].any()
    np.testing.assert_array_equal(play(twin, 200, seed=1)[0], rows)


def test_a_spec_keeps_the_controller_that_was_given():
    first = WithEstimate(gymnasium.make("CartPole-v1"), size=2)
    second = WithEstimate(gymnasium.make("CartPole-v1"), size=2, controller=first.controller)
    for env in (second, gymnasium.wrappers.RecordEpisodeStatistics(second), copy.deepcopy(second)):
        made = gymnasium.make(env.spec)
        assert made.get_wrapper_attr("controller") is env.get_wrapper_attr("controller")
        assert made.reset()[0].shape == (6,)
    assert gymnasium.make(first.spec).controller is not first.controller


class Limbs(gymnasium.Env):
    def __init__(self, joints=1, reward=0.0):
        self.action_space = gymnasium.spaces.Box(-1, 1, (joints,))
        self.observation_space, self.reward, self.t = gymnasium.spaces.Box(-99, 99, (2,)), reward, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(2, np.float32), {}

    def step(self, action):
        self.t += 1
        hidden = np.sin(self.t / 50)
        obs = action[[0, -1]] + [hidden, 0] + self.np_random.normal(0, 0.05, 2)
        return np.float32(obs), self.reward, False, False, {"hidden": hidden}


@pytest.mark.parametrize("joints", [17, 60])
def test_many_action_coordinates_are_watched(joints):
    rows, truth = play(WithEstimate(Limbs(joints, reward={"any": "thing"}), size=1), 1200)
    assert abs(np.corrcoef(rows[700:, -1], truth[700:])[0, 1]) > 0.9


@pytest.mark.filterwarnings("ignore:.*WARN")
@pytest.mark.parametrize("reward", [{"speed": 1.0}, [1.0, 2.0], None, "high"])
def test_a_reward_that_is_no_number_is_explained(reward, monkeypatch):
    spec = gymnasium.envs.registration.EnvSpec("Limbs-v0", Limbs)
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    vector, plant = make_vector(spec.id, 2, None, {"reward": reward}), GymPlant(Limbs(1, reward))
    vector.reset(), plant.reset()
    for step in (lambda: vector.step(np.zeros((2, 1), np.float32)), lambda: plant.step(0.0)):
        with pytest.raises(InputError, match="the environment's reward"):
            step()
