"""Actions that must never be sent."""

import copy
import pickle

import numpy as np
import pytest

import exod_sims
from exod import Controller, InputError, Sample
from exod.control.limits import turned
from exod.control.loop import run
from tests.gp.test_in_controller import GP, KINDS, Mimic

RANDOM = {"learner": "none", "tracker": "none"}


@pytest.mark.parametrize(
    "mask",
    [
        [False, False, True, True],
        [0, 0, 1, 1],
        np.array([False, False, True, True]),
        np.array([0, 0, 1, 1], np.int8),
        [np.True_, np.False_],
        [[False], [True]],
        True,
        [2, 3, 2.0],
    ],
)
def test_a_mask_is_not_read_as_values(mask):
    controller = Controller(1, [0, 1, 2, 3], settings=RANDOM)
    with pytest.raises(InputError, match=r"send the value of each allowed action once.*\[2, 3\]"):
        controller.reset(0.0, allowed=mask)
    (result,) = controller.step_batch([Sample(0, 0.0, allowed=mask, is_reset=True)])
    assert isinstance(result, InputError)
    assert {controller.reset(0.0, allowed=[2, 3]).action for _ in range(40)} == {2, 3}


@pytest.mark.parametrize(
    ("actions", "limit", "least"),
    [
        ([0, 1, 2], 0.99, 1),
        ([0, 1, 10, 11], 2, 9),
        ({"low": [0, 0], "high": [1, 10], "levels": 3}, 0.5, 5),
    ],
)
def test_a_limit_that_would_hold_an_action_is_refused(actions, limit, least):
    with pytest.raises(InputError, match=f"max_action_change.*gap of {least} "):
        Controller(1, actions, settings=RANDOM | {"max_action_change": limit})
    controller = Controller(1, actions, settings=RANDOM | {"max_action_change": least})
    controller.reset(0.0)
    assert len({str(controller.step(0.0, 0.0).action) for _ in range(300)}) == len(
        controller.actions
    )


def test_the_spacing_of_a_grid_is_limit_enough():
    grid = {"low": 0, "high": 1, "levels": 11}
    assert Controller(1, grid, settings=RANDOM | {"max_action_change": 0.1}).reset(0).action <= 1


@pytest.mark.parametrize("settings", [RANDOM, GP, GP | {"gp_exploration": "ucb"}])
@pytest.mark.parametrize("actions", [{"low": [-1, 0], "high": [1, 5]}, {"directions": 3}])
def test_continuous_actions_move_within_the_limit(actions, settings):
    controller = Controller(1, actions, settings=settings | {"max_action_change": 0.2})
    rng, taken, decision = np.random.default_rng(0), [], controller.reset(0.0)
    for step in range(1000):
        taken.append(decision.action)
        decision = controller.step(rng.normal(), taken[-1][0], truncated=step % 50 == 49)
        decision = controller.reset(0.0) if decision.action is None else decision
    assert 0.15 < np.abs(np.diff(taken, axis=0)).max() <= 0.2 + 1e-12
    assert np.ptp(taken, axis=0).min() > 1
    if "directions" in actions:
        np.testing.assert_allclose(np.linalg.norm(taken, axis=1), 1)
    else:
        assert np.array_equal(np.clip(taken, actions["low"], actions["high"]), taken)


def test_each_row_of_many_is_limited_from_its_own_action():
    controller = Controller(1, {"low": 0, "high": 9}, settings=RANDOM | {"max_action_change": 0.5})
    taken, zeros = np.linspace(0, 9, 40), np.zeros(40)
    advice = controller.step_many(zeros, taken, zeros, zeros).action[:, 0]
    assert np.abs(advice - taken).max() == pytest.approx(0.5)


def test_a_direction_turns_even_towards_its_opposite():
    start = np.array([1.0, 0.0])
    assert np.linalg.norm(turned(start, -start, 0.3) - start) == pytest.approx(0.3)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("listed", {"tracker": "none", "planning": False, "updates": 1}),
        *((kind, GP) for kind in KINDS),
        ("listed", GP | {"gp_exploration": "sampling"}),
        ("directions", GP | {"gp_exploration": "variance"}),
    ],
)
@pytest.mark.parametrize("steps", [1, 900])
def test_a_frozen_model_is_greedy(kind, settings, steps):
    trained = Controller(1, KINDS[kind], settings=settings)
    run(Mimic(), trained, steps)
    trained.frozen = True
    for controller in (trained, copy.deepcopy(trained)):
        decisions = [controller.reset(0.4) for _ in range(300)]
        assert len({str(decision.action) for decision in decisions}) == 1
        assert decisions[0].probability == (1 if kind == "listed" else None)
        assert controller.summary().exploration == 0
    trained.frozen = False
    assert len({str(trained.reset(0.4).action) for _ in range(300)}) > 1 or settings != GP


def test_a_pickled_controller_decides_as_the_original_does():
    plant = exod_sims.make("toy")
    first = Controller(2, plant.actions, settings={"updates": 1, "max_action_change": 2})
    run(plant, first, 550)
    second = pickle.loads(pickle.dumps(first))
    np.testing.assert_equal(run(copy.deepcopy(plant), first, 200), run(plant, second, 200))
