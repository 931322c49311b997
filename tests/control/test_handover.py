"""Who acts, how hands change, and when a handover is refused."""

import numpy as np
import pytest
from scipy.signal import lfilter

from exod import Controller, InputError, NotReady
from exod.policies.predictive import monitor
from tests.control.processes import Loop, mean_error, watched

FIXED = {"setpoint_steps": 10**6}
QUICK = {"learner": "qnet", "updates": 1, "planning": False}


def moves(run):
    return np.abs(np.diff(run["action"], axis=0))


def test_from_nothing_it_tests_within_its_bound_and_then_takes_over():
    run, usual = Loop(mode="control").run(1000), Loop().run(1000)
    testing = run["source"] == "explore"
    assert (
        testing[:499].all() and not testing[501:].any() and set(run["source"][700:]) == {"policy"}
    )
    assert 0 < np.abs(run["action"] - run["fallback"])[testing].max() <= 5 + 1e-9
    assert mean_error(run) < mean_error(usual)


@pytest.mark.parametrize("settings", [{"test_signal": 0}, {"max_exploration": 0}])
def test_the_test_signal_can_be_switched_off(settings):
    run = Loop(mode="control", settings=settings).run(50)
    assert set(run["source"]) == {"fallback"} and (run["action"] == run["fallback"]).all()


def test_with_no_fallback_it_tests_around_the_action_that_it_holds():
    controller = Controller(1, {"low": 0, "high": 100}, objective={"targets": [0]})
    controller.reset(0, setpoints=1)
    decisions = [controller.step(0.0, action=20)] + [
        controller.step(step % 7) for step in range(300)
    ]
    assert {(d.source, d.action) for d in decisions} == {("explore", 15), ("explore", 25)}
    controller.frozen = True
    assert (controller.step(0).source, controller.step(1).action) == ("hold", 20)


def test_a_fixed_setpoint_log_is_not_ready_without_a_fallback():
    loop = watched(**FIXED)
    loop.controller.remove_stream(0)
    with pytest.raises(NotReady, match=r"fallback.*setpoint.*force"):
        loop.controller.add_stream()
    assert loop.controller.streams.open() == []
    stream = loop.controller.add_stream(force=True)
    assert loop.controller.reset([120.0], setpoints=120, stream=stream).source == "explore"


def test_a_fixed_setpoint_log_with_a_fallback_does_no_harm_and_learns():
    usual, loop = watched(**FIXED).run(200), watched(**FIXED).hand_over()
    assert mean_error(loop.run(200)) < 1.2 * mean_error(usual)
    assert "policy" in loop.run(1600)["source"]


@pytest.mark.parametrize("kind", ["coarse", "saturating"])
def test_feedback_that_is_not_linear_is_no_excitation(kind):
    rng, level, integral, pipe, rows = np.random.default_rng(1), 0.0, 0.0, [0.0] * 3, []
    for load in lfilter([0.02], [1, -0.99], rng.standard_normal(1500)):
        seen = round(level / 0.02) * 0.02 if kind == "coarse" else level + rng.normal(0, 0.005)
        integral, most = integral - 0.1 * seen, 1.0 if kind == "coarse" else 0.25
        pipe.append(np.clip(integral - 2 * seen, -most, most))
        rows.append((seen, pipe[-1]))
        level += (pipe[-4] + load - level) / 15
    obs, action = np.transpose(rows)
    controller = Controller(1, {"low": -1, "high": 1}, mode="observe", objective={"targets": [0]})
    controller.step_many(obs[:-1], action[:-1], obs[1:], setpoints=0 * obs[1:])
    with pytest.raises(NotReady):
        controller.set_mode(0, "control")


def test_both_changes_of_hands_are_bumpless_and_a_suspect_target_hands_back():
    loop = watched().fix_setpoint(135.0)
    loop.run(3)
    taking = loop.hand_over().run(3)
    assert moves(taking)[0] <= 5 + 1e-9
    loop.fix_setpoint(105.0).run(1)
    loop.sense = lambda obs: [-9999.0]
    blind = loop.run(40)
    assert set(blind["source"][1:]) == {"fallback"} and moves(blind).max() <= 5 + 1e-9
    assert abs(blind["action"] - blind["fallback"])[1] > 5
    assert (blind["action"] == blind["fallback"])[25:].all()
    summary = loop.controller.summary()
    assert summary.handbacks == 1 and "sensor" in summary.reason
    loop.sense = list
    assert loop.run(10)["source"][-1] == "policy"


def test_with_no_fallback_a_suspect_target_holds_the_action():
    loop = watched().hand_over()
    loop.sends_fallback = False
    loop.run(30)
    loop.sense = lambda obs: [-9999.0]
    run = loop.run(20)
    assert set(run["source"][1:]) == {"hold"} and not moves(run).any()


@pytest.mark.parametrize(
    "fault",
    [lambda action: 100 - np.array(action), lambda action: 5 * np.array(action) - 200],
    ids=["reversed", "five times the gain"],
)
def test_it_hands_back_when_its_predictions_fail(fault):
    loop = watched().hand_over()
    loop.run(140)
    loop.actuate = fault
    assert "fallback" in loop.run(150)["source"]
    assert loop.controller.summary().handbacks >= 1


def test_a_failed_model_gets_no_second_try_while_it_is_refitted():
    (state,) = np.zeros(1, monitor.MONITOR)
    monitor.fail(state)
    assert all(monitor.is_failing(state, False, True) for _ in range(3 * monitor.FIRST_WAIT))
    assert not monitor.is_failing(state, False, False)


def test_an_upset_is_no_failure():
    loop = watched().fix_setpoint(120.0).hand_over()
    loop.run(100)
    loop.plant.loads = [load + 6 for load in loop.plant.loads]
    run = loop.run(300)
    assert set(run["source"]) == {"policy"} and abs(run["error"][150:].mean()) < 0.5


def test_a_plant_far_outside_the_model_is_left_to_its_fallback():
    controller = watched().controller
    stream = controller.add_stream()
    decision = controller.reset([165.0], setpoints=120, fallback=30, stream=stream)
    assert (decision.source, decision.action) == ("fallback", [30])
    assert "outside" in controller.summary(stream).reason


def test_a_target_with_no_setpoint_is_not_controlled():
    controller = watched().controller
    assert controller.reset([120.0], stream=controller.add_stream()).source == "hold"


def reward_learner(action_of, steps=700):
    controller = Controller(1, {"low": -1, "high": 1, "levels": 9}, mode="observe", settings=QUICK)
    rng, level, memory = np.random.default_rng(0), 0.0, {"integral": 0.0, "last": 1.0}
    for step in range(steps):
        action = action_of(rng, level - 0.5 * np.sign(np.sin(step / 40)), memory)
        before, level = level, 0.9 * level + 0.1 * action + rng.normal(0, 0.01)
        controller.step(level, -abs(level), obs=before, action=action)
    return controller


def pi_loop(rng, error, memory):
    memory["integral"] -= 0.05 * error
    return np.clip(memory["integral"] - 0.5 * error, -1, 1)


def thermostat(rng, error, memory):
    memory["last"] = memory["last"] if abs(error) < 0.3 else -np.sign(error)
    return memory["last"]


@pytest.mark.parametrize("controller", [pi_loop, thermostat, lambda *_: 0.5])
def test_a_learner_that_watched_no_exploration_is_not_ready(controller):
    watcher = reward_learner(controller)
    for handover in (watcher.add_stream, lambda: watcher.set_mode(0, "control")):
        with pytest.raises(NotReady, match="never explored"):
            handover()
    assert watcher.mode() == "observe"
    watcher.set_mode(0, "control", force=True)
    assert watcher.step(0.0, 0.0).source in ("policy", "explore")


@pytest.mark.parametrize(
    "controller",
    [
        lambda rng, *_: rng.uniform(-1, 1),
        lambda rng, *state: rng.uniform(-1, 1) if rng.random() < 0.2 else pi_loop(rng, *state),
    ],
)
def test_a_learner_that_watched_exploration_takes_over(controller):
    watcher = reward_learner(controller)
    watcher.set_mode(0, "control")
    assert watcher.mode() == "control"


def test_a_learner_with_a_fallback_stays_near_what_it_has_seen():
    grid = {"low": [0], "high": [100], "levels": 41}
    loop = Loop(actions=grid, settings=QUICK)
    before = loop.run(900)
    run = loop.hand_over().run(600)
    low, high = before["obs"].min(), before["obs"].max()
    assert 2 * low - high < run["obs"].min() and run["obs"].max() < 2 * high - low
    assert {"policy", "explore"} <= set(run["source"])


def test_a_new_learner_with_a_fallback_does_not_act_at_random():
    controller = Controller(1, {"low": 0, "high": 100, "levels": 41}, settings=QUICK)
    controller.reset(0, fallback=31)
    decisions = [controller.step(step % 5, 0, fallback=31) for step in range(200)]
    assert max(abs(decision.action - 31) for decision in decisions) <= 5


@pytest.mark.parametrize(
    ("fallback", "cause"), [([1, 2], "fallback: expected 1"), (np.nan, "fallback.*finite")]
)
def test_a_bad_fallback_changes_nothing(fallback, cause):
    controller = Controller(1, [0, 1])
    with pytest.raises(InputError, match=cause):
        controller.reset(0, fallback=fallback)
    assert controller.reset(0).source == "explore"


def test_the_test_signal_rests_while_the_fit_that_it_asked_for_is_under_way():
    loop = watched(setpoint_steps=10**6)
    loop.run(600)
    loop.hand_over()
    while not loop.controller.tracker.awaits_asked_fit:
        assert loop.run(1)["source"][0] != "policy"
    assert set(loop.run(100)["source"][1:]) == {"fallback"}
