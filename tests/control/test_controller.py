from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import exod_sims
from exod import Controller, InputError, Sample
from exod.control.loop import run
from exod.policies import catalog
from exod.policies.uniform import Uniform

QUICK = {"updates": 0.25, "planning": False}
OBS = [0.5, 1.5]


def started(**options):
    controller = Controller(2, [-1.0, 0.1, 1.0], **{"settings": QUICK} | options)
    controller.reset(OBS)
    return controller


def toy_log(steps, seed=0):
    plant, rng, rows = exod_sims.make("toy", seed), np.random.default_rng(seed), []
    obs = plant.reset()[0]
    for _ in range(steps):
        action = rng.choice(plant.actions)
        next_obs, reward, terminated, truncated, _ = plant.step(action)
        rows.append((obs, action, next_obs, reward, terminated, truncated))
        obs = plant.reset()[0] if truncated else next_obs
    return plant.actions, rows


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"next_obs": [1.0, float("nan")]}, r"next_obs\[1\].*finite"),
        ({"next_obs": [1.0, 1e31]}, r"next_obs\[1\].*1e\+30"),
        ({"next_obs": [1.0, 10**400]}, r"next_obs\[1\]"),
        ({"next_obs": [1.0]}, "next_obs: expected 2 numbers, got 1"),
        ({"next_obs": ["1", "2"]}, "expected a number"),
        ({"next_obs": b"ab"}, "expected a list"),
        ({"next_obs": None}, "next_obs"),
        ({"next_obs": np.ones((2, 2))}, "next_obs"),
        ({"reward": float("inf")}, "reward.*finite"),
        ({"reward": None}, "reward: required"),
        ({"terminated": "no"}, "terminated"),
        ({"truncated": 2}, "truncated"),
        ({"action": 2}, "action: expected a value from"),
        ({"obs": [1, 2, 3]}, "obs: expected 2"),
        ({"allowed": []}, "allowed"),
        ({"allowed": [7]}, "allowed: expected one of"),
        ({"stream": 3}, "stream"),
        ({"stream": -1}, "stream"),
    ],
)
def test_a_bad_step_names_its_cause_and_changes_nothing(change, cause):
    controller = started()
    before = controller.state()
    with pytest.raises(InputError, match=cause):
        controller.step(**{"next_obs": OBS, "reward": 1.0} | change)
    np.testing.assert_equal(controller.state(), before)


junk = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=2),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=2)
    ),
    max_leaves=4,
)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.sampled_from(["next_obs", "reward", "terminated", "obs", "action", "allowed"]), junk)
def test_any_value_is_taken_or_refused_cleanly(field, value):
    controller = started(settings={"learner": "none", "tracker": "none"})
    try:
        controller.step(**{"next_obs": OBS, "reward": 1.0, field: value})
    except InputError as error:
        assert field in str(error)
    else:
        assert np.isfinite(controller.streams.rows.state).all()


@pytest.mark.parametrize(
    "variation",
    [
        {"next_obs": np.float32([1, 2]), "reward": np.float32(3), "truncated": np.False_},
        {"next_obs": [[1], [2]], "reward": [3], "terminated": 0},
        {"next_obs": (1, 2), "reward": np.array([3.0]), "action": [float(np.float32(0.1))]},
    ],
)
def test_ordinary_variations_mean_the_same(variation):
    plain, varied = started(), started()
    assert plain.step([1.0, 2.0], 3.0, action=0.1) == varied.step(**{"action": 0.1} | variation)
    np.testing.assert_allclose(plain.memory.rows.action, varied.memory.rows.action, rtol=1e-6)
    np.testing.assert_equal(plain.memory.rows.next_state, varied.memory.rows.next_state)


def test_an_ended_episode_needs_a_reset_or_a_whole_transition():
    controller = started()
    assert controller.step(OBS, 0, truncated=True).action is None
    with pytest.raises(InputError, match="reset first"):
        controller.step(OBS, 0)
    assert controller.step(OBS, 0, obs=OBS, action=1).action is not None


def test_an_obs_that_differs_starts_a_new_episode():
    controller = started()
    controller.step([0.1, 0.2], 0)
    controller.step([0.3, 0.4], 0, obs=np.float32([0.1, 0.2]))
    controller.step(OBS, 0, obs=[9, 9])
    assert controller.memory.rows.facts["successor"][:3].tolist() == [1, -1, -1]


def test_observe_mode_takes_any_action_and_no_reward():
    controller = started(mode="observe")
    assert controller.step(OBS, action=0.37).action in (-1.0, 0.1, 1.0)
    with pytest.raises(InputError, match="action: required"):
        controller.step(OBS)


def test_history_holds_the_last_transitions_newest_first():
    controller = started(settings=QUICK | {"history": 2})
    for obs, action in (([1, 1], 1), ([2, 3], -1), ([5, 7], 0.1)):
        controller.step(obs, 0, action=action)
    assert controller.streams.rows.state[0].tolist() == [5, 7, 0, 0, 0, 0, 3, 4, 0.1, 1, 2, -1]


def test_the_change_of_action_is_limited_but_allowed_comes_first():
    plant = exod_sims.make("toy")
    controller = Controller(2, plant.actions, settings=QUICK | {"max_action_change": 0.5})
    actions = [controller.reset(OBS).action] + [controller.step(OBS, 0).action for _ in range(300)]
    assert np.abs(np.diff(actions)).max() == 0.5
    assert controller.step(OBS, 0, action=-3, allowed=[2, 3]).action == 2


@pytest.mark.parametrize("learner", ["none", "qnet"])
@pytest.mark.parametrize("mode", ["control", "observe"])
def test_step_many_is_step_on_each_row(learner, mode):
    actions, rows = toy_log(800)
    one, many = (
        Controller(2, actions, settings=QUICK | {"learner": learner}, mode=mode) for _ in range(2)
    )
    each = [one.step(o2, r, end, cut, obs=o, action=a) for o, a, o2, r, end, cut in rows]
    together = many.step_many(*map(np.array, zip(*rows, strict=True)))
    assert each[-1].exo and each[-1].exo[0] == together.estimates[-1, 0]
    np.testing.assert_equal(together.action[:, 0], np.array([d.action for d in each], float))
    np.testing.assert_equal(one.state(), many.state())


def test_step_many_takes_no_row_if_one_is_bad():
    controller = started()
    with pytest.raises(InputError, match=r"row 1: obs\[0\]"):
        controller.step_many([OBS, [np.nan, 0]], [1, 1], [OBS, OBS], [0, 0])
    assert controller.samples == 0


def test_a_fault_in_a_batch_spoils_only_its_own_request():
    controller = started()
    others = [controller.add_stream() for _ in range(3)]
    results = controller.step_batch(
        [
            Sample(others[0], OBS, allowed=[1], is_reset=True),
            Sample(others[1], OBS, 1.0),
            Sample(0, OBS, 1.0, allowed=[-1]),
            Sample(others[2], "x", is_reset=True),
            Sample(0, OBS, 1.0),
        ]
    )
    assert [getattr(result, "action", "refused") for result in results] == [
        1.0, "refused", -1.0, "refused", "refused",
    ]  # fmt: skip
    assert controller.samples == 1


def test_threads_and_restores_do_not_change_the_decisions():
    def record(executor, cuts):
        plant, parts, state = exod_sims.make("toy", 5), [], None
        for steps in cuts:
            controller = Controller(2, plant.actions, settings={"updates": 1}, executor=executor)
            if state:
                controller.restore(state)
            parts.append(run(plant, controller, steps))
            state = controller.state()
        return [np.concatenate(column) for column in zip(*parts, strict=True)]

    with ThreadPoolExecutor(1) as executor:
        np.testing.assert_equal(record(executor, [200] * 6), record(None, [1200]))


def test_a_removed_stream_leaves_nothing_to_the_next():
    controller = started()
    controller.step(OBS, 5.0)
    assert controller.summary().reward_sum == 5
    controller.remove_stream(0)
    assert controller.add_stream("observe") == 0
    assert controller.summary()[:2] == ("observe", 0)


def test_an_unknown_setting_is_refused_with_a_suggestion():
    with pytest.raises(InputError, match="did you mean 'discount'"):
        started(settings={"discont": 0.9})
    with pytest.raises(InputError, match="setting 'learner'"):
        started(settings={"learner": "sarsa"})


def test_a_policy_is_told_the_stream_and_can_use_the_plant_model(monkeypatch):
    told = []

    class Watching(Uniform):
        def __init__(self, task, settings, seed):
            super().__init__(task, settings, seed)
            self.task = task

        def act(self, situations, choices):
            told.append((situations.stream.tolist(), self.task.tracker.fits))
            super().act(situations, choices)

    monkeypatch.setattr(catalog, "Uniform", Watching)
    plant = exod_sims.make("toy")
    controller = Controller(2, plant.actions, settings={"learner": "none"})
    run(plant, controller, 650, stream=controller.add_stream())
    assert (told[0], told[-1]) == (([1], 0), ([1], 1))
