"""What every simulator promises."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from exod.plant.actions import ActionSet
from exod_sims import PLANTS, make

pytestmark = pytest.mark.parametrize("name", PLANTS)


def build(name, seed, **options):
    return make(name, seed, **options, **({"series": [3, 1, 4, 1, 5]} if name == "gusts" else {}))


def roll(plant, steps, policy_seed=0):
    """The results of `step`, by column."""
    rng, rows = np.random.default_rng(policy_seed), []
    plant.reset()
    for _ in range(steps):
        if isinstance(plant.actions, list):
            action = plant.actions[rng.integers(len(plant.actions))]
        elif "low" in plant.actions:
            action = rng.uniform(plant.actions["low"], plant.actions["high"])
        else:
            action = [np.cos(angle := rng.uniform(0, 2 * np.pi)), np.sin(angle)]
        *row, info = plant.step(action)
        rows.append((*row, info["hidden"]))
        if any(row[2:]):
            plant.reset()
    return list(zip(*rows, strict=True))


def test_it_follows_gymnasiums_convention(name):
    plant = build(name, 0)
    first, info = plant.reset()
    obs, rewards, terminated, truncated, hidden = roll(plant, 250)
    assert np.shape([first, *obs]) == (251, plant.obs_dim)
    assert all(np.isfinite(column).all() for column in (obs, rewards, [info["hidden"], *hidden]))
    assert {type(reward) for reward in rewards} == {float}
    assert {type(flag) for flag in terminated + truncated} == {bool}
    assert not np.logical_and(terminated, truncated).any()
    assert not any(map(np.shares_memory, obs, obs[1:], strict=False))
    assert plant.t == 250


def test_the_daemon_would_take_its_actions(name):
    plant = build(name, 0)
    learner = getattr(plant, "settings", {}).get("learner")
    assert ActionSet(plant.actions).kind == "listed" or learner == "gpsarsa" or plant.objective


def test_the_seed_decides_everything(name):
    first, again, other = (roll(build(name, seed), 50) for seed in (1, 1, 2))
    for column, repeated in zip(first, again, strict=True):
        assert_array_equal(column, repeated)
    assert not (np.array_equal(first[0], other[0]) and first[1] == other[1])


def test_reset_takes_a_seed(name):
    fresh, used = build(name, 0), build(name, 0)
    used.reset()
    assert_array_equal(fresh.reset(seed=7)[0], used.reset(seed=7)[0])


def test_episodes_are_cut_where_asked(name):
    assert roll(build(name, 0, episode_steps=2), 6)[3] == (False, True) * 3


def test_neither_actions_nor_episodes_move_an_exogenous_variable(name):
    first = roll(build(name, 0), 30)[4]
    second = roll(build(name, 0, episode_steps=7), 30, policy_seed=1)[4]
    # What hidden-speed hides is part of its state.
    assert np.array_equal(first, second) == (name != "hidden-speed")
