import math

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st

from exod.bridges.drift import Drift, Drifting
from exod.bridges.grid import action_grid
from exod.bridges.gym import GymPlant
from exod.bridges.spaces import action_axes, action_vector, native_action, observation_size
from exod.errors import InputError
from exod.plant.grid import Axis

leaves = st.sampled_from(
    [
        spaces.Discrete(3, start=-1),
        spaces.Box(-0.1, 0.7, (1,), np.float32),
        spaces.Box(-2.0, 2.0, (), np.float64),
        spaces.Box(0, 100, (2, 1), np.int32),
        spaces.MultiDiscrete([2, 3], start=[5, 0]),
        spaces.MultiBinary(2),
    ]
)
pairs = st.tuples(leaves, leaves)
action_spaces = (
    leaves | pairs.map(spaces.Tuple) | pairs.map(lambda p: spaces.Dict(z=p[0], a=spaces.Tuple(p)))
)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(action_spaces)
def test_every_listed_action_is_distinct_legal_and_converts_back(space):
    actions = action_grid(action_axes(space))
    assert len(np.unique(np.array(actions), axis=0)) == len(actions)
    for value in actions[:: len(actions) // 8 + 1] + actions[-1:]:
        native = native_action(space, value)
        assert space.contains(native)
        np.testing.assert_allclose(action_vector(space, native), np.ravel(value), rtol=1e-6)


@pytest.mark.parametrize(("dims", "count"), [(1, 11), (2, 121), (3, 125), (4, 81), (6, 64)])
def test_wider_boxes_get_coarser_grids(dims, count):
    assert len(action_grid([Axis(-1, 1)] * dims)) == count


@pytest.mark.parametrize(
    ("axes", "levels", "message"),
    [
        ([Axis(-math.inf, 1)], None, "finite range"),
        ([Axis(0.2, 0.8, whole=True)], None, "holds a value"),
        ([Axis(-1, 1)] * 17, None, "more than"),
        ([Axis(0, 2**31, choice=True)], None, "more than"),
        ([Axis(-1, 1)], 1, "at least 2"),
    ],
)
def test_unusable_action_spaces_are_refused(axes, levels, message):
    with pytest.raises(InputError, match=message):
        action_grid(axes, levels)


def test_spaces_of_no_fixed_length_are_refused():
    with pytest.raises(InputError, match="fixed length"):
        observation_size(spaces.Sequence(spaces.Discrete(2)))
    with pytest.raises(InputError, match="neither discrete nor a box"):
        action_axes(spaces.Text(4))


def test_plant_matches_the_environment_stepped_by_hand_across_episodes():
    plant = GymPlant("Pendulum-v1", 3, drift=Drift("g", (2, 12), period=90), max_episode_steps=20)
    env = gymnasium.make("Pendulum-v1", max_episode_steps=20)
    np.testing.assert_array_equal(plant.reset()[0], env.reset(seed=3)[0])
    for t in range(50):
        env.unwrapped.g = 7 + 5 * math.sin(math.tau * t / 90)
        obs, reward, _, truncated, info = plant.step(2.0)
        expected = env.step(np.array([2.0], np.float32))
        np.testing.assert_allclose([*obs, reward], [*expected[0], expected[1]], atol=1e-5)
        assert (truncated, info["hidden"]) == (expected[3], pytest.approx(env.unwrapped.g))
        if truncated:
            np.testing.assert_array_equal(plant.reset()[0], env.reset()[0])


def test_a_heavier_cart_gains_less_speed():
    def speed_gained(mass):
        plant = GymPlant("CartPole-v1", drift=Drift("masscart", (mass, mass)))
        return -plant.reset()[0][1] + plant.step(1)[0][1]

    assert speed_gained(4.0) == pytest.approx(speed_gained(1.0) / 4, rel=0.05)


def test_a_series_is_rescaled_looped_and_written_into_an_array():
    env = gymnasium.make("CartPole-v1")
    env.unwrapped.field = np.zeros(3)
    env = Drifting(env, Drift("field.2", (10, 20), series=[1, 3, 2]))
    env.reset(seed=0)
    assert [env.step(0)[4]["hidden"] for _ in range(5)] == [10, 20, 15, 10, 20]
    assert env.unwrapped.field.tolist() == [0, 0, 20]


@pytest.mark.parametrize(
    ("env", "name", "message"),
    [
        ("CartPole-v1", "gravty", "did you mean 'gravity'"),
        ("CartPole-v1", "action_space", "not a number"),
        ("CartPol-v1", "gravity", "Did you mean: `CartPole`"),
    ],
)
def test_wrong_names_are_explained(env, name, message):
    with pytest.raises(InputError, match=message):
        GymPlant(env, drift=Drift(name))
