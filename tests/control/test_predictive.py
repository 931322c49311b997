"""Setpoints and limits under predictive control."""

from copy import deepcopy

import numpy as np
import pytest
from scipy.signal import lfilter

from exod import Controller, InputError, Sample
from tests.control.processes import WATCHED, Loop, mean_error, watched


def under_tuned_loop(name, steps):
    loop = Loop(name, options={"loop_gain": 1.0}, settings={"learner": "none", "tracker": "none"})
    loop.run(WATCHED)
    return loop.run(steps)


def travel(run):
    return np.abs(np.diff(run["action"], axis=0)).sum()


@pytest.mark.parametrize(("name", "levels"), [("dryer", None), ("dryer", 41), ("column", None)])
def test_it_beats_the_tuned_loop(name, levels):
    loop = watched(name, levels).hand_over()
    loop.run(1)
    ours, tuned = loop.run(749), under_tuned_loop(name, 750)
    assert mean_error(ours) < 0.85 * mean_error(tuned)
    assert set(ours["source"]) == {"policy"}
    assert not levels or set(ours["action"][:, 0]) <= set(np.linspace(0, 100, levels))


def test_smoothness_trades_error_against_movement():
    brisk, calm = (
        watched().restated(settings={"smoothness": price}).hand_over().run(600)
        for price in (1, 100)
    )
    assert travel(calm) < 0.5 * travel(brisk) and mean_error(calm) > mean_error(brisk)


def test_a_load_that_the_model_never_saw_leaves_no_offset():
    loop = watched(load=0.0).fix_setpoint(120.0).hand_over()
    loop.plant.loads = [2.0]
    run = loop.run(400)
    assert abs(run["error"][300:].mean()) < 0.1
    assert set(run["source"][300:]) == {"policy"}


def test_bounds_and_the_greatest_change_are_hard():
    loop = watched().restated(settings={"max_action_change": 1.5}).fix_setpoint(200.0).hand_over()
    loop.run(1)
    actions = loop.run(200)["action"]
    assert actions.max() == 100 and np.abs(np.diff(actions, axis=0)).max() <= 1.5 + 1e-9


def test_it_keeps_within_its_departure_from_the_fallback():
    loop = watched().restated(settings={"max_departure": 0.03}).hand_over()
    loop.run(1)
    run = loop.run(300)
    assert 2.9 < np.abs(run["action"] - run["fallback"]).max() <= 3 + 1e-9


def test_only_allowed_actions_are_returned():
    loop = watched(levels=41).hand_over()
    loop.run(1, allowed=[40, 60])
    run = loop.run(140, allowed=[40, 60])
    assert set(run["action"][:, 0]) == {40, 60}
    # Held at 40, the air would stay 5 degrees short.
    assert abs(run["error"][40:].mean()) < 1


@pytest.mark.parametrize("setpoint", [108.0, 131.0])
def test_three_levels_leave_no_offset(setpoint):
    # Rounding alone would leave the air almost 5 degrees off.
    run = watched(levels=3).hand_over().fix_setpoint(setpoint).run(600)
    assert abs(run["error"][200:].mean()) < 0.5


@pytest.mark.parametrize(("side", "sign"), [("high", 1), ("low", -1)])
def test_a_limit_comes_before_the_setpoint(side, sign):
    limits = [{"obs": 0, side: 120 + 8 * sign}]
    loop = watched().restated(objective={"limits": limits}).fix_setpoint(120.0).hand_over()
    loop.run(100)
    beyond = sign * (loop.fix_setpoint(120.0 + 25 * sign).run(600)["obs"] - 120) - 8
    assert np.mean(beyond <= 0) >= 0.99 and np.median(beyond) > -4


def test_a_limit_on_another_value_comes_before_the_setpoint():
    objective = {"targets": [0], "limits": [{"obs": 1, "high": 0.3}]}
    rng, controller = (
        np.random.default_rng(0),
        Controller(2, {"low": -1, "high": 1}, mode="observe", objective=objective),
    )
    state, seen = np.zeros(2), []
    decision = controller.reset(state, setpoints=0.8)
    for step in range(1000):
        if step == 700:
            controller.set_mode(0, "control")
        action = decision.action if step >= 700 else rng.uniform(-1, 1)
        state += (action - state) * (0.1, 0.3) + rng.normal(0, 0.003, 2)
        decision = controller.step(state, action=action)
        seen.append(state[1])
    assert 0.26 < np.mean(seen[800:]) < max(seen[720:]) < 0.305


def test_a_limit_that_cannot_be_met_is_named_and_the_least_harm_done():
    loop = watched().restated(objective={"limits": [{"obs": 0, "high": 40}]}).hand_over()
    assert loop.run(60)["action"][-20:].max() < 1e-6
    summary = loop.controller.summary()
    assert loop.decision.unmet == [0] and summary.limits["obs_0"] == (None, 40, True)
    assert summary.limit_breaks == 60


def test_a_measured_input_is_met_before_it_shows():
    def errors(inputs):
        rng = np.random.default_rng(0)
        weather = np.repeat(rng.normal(0, 0.3, 40), 40)
        late = np.append(np.zeros(6), weather)
        controller = Controller(
            2, {"low": -1, "high": 1}, mode="observe", inputs=[1], objective={"targets": [0]}
        )
        level, seen, pipe = 0.0, [], [0.0] * 4
        decision = controller.reset([level, 0.0], setpoints=0)
        for step in range(1599):
            if step == 1000:
                controller.set_mode(0, "control")
            action = decision.action if step >= 1000 else rng.uniform(-1, 1)
            pipe.append(action)
            level += 0.2 * (pipe[step] + late[step] - level) + rng.normal(0, 0.002)
            decision = controller.step([level, weather[step + 1] * inputs], action=action)
            seen.append(abs(level))
        return np.mean(seen[1100:])

    assert errors(inputs=True) < 0.5 * errors(inputs=False)


def test_missing_readings_do_not_interrupt_it():
    loop, rng = watched().hand_over(), np.random.default_rng(0)
    whole = deepcopy(loop).run(450)
    loop.sense = lambda obs: [None if rng.random() < 0.2 else obs[0]]
    run = loop.run(450)
    assert set(run["source"][1:]) == {"policy"} and mean_error(run) < 1.15 * mean_error(whole)


def test_a_copy_decides_alike_through_a_refit():
    first = watched().hand_over()
    first.run(50)
    second, fits = deepcopy(first), first.controller.tracker.fits
    assert first.run(650)["action"].tolist() == second.run(650)["action"].tolist()
    assert first.controller.tracker.fits > fits


def test_a_plant_joins_a_shared_model_and_is_controlled_in_batches():
    controller = watched().controller
    streams = [controller.add_stream() for _ in range(2)]
    plants = [Loop(options={"load": load}).plant for load in (0.0, 1.0)]
    samples = [
        Sample(s, p.observe(), is_reset=True, setpoints=125 + s)
        for s, p in zip(streams, plants, strict=True)
    ]
    for _ in range(140):
        decisions = controller.step_batch(samples)
        pairs = zip(streams, plants, decisions, strict=True)
        samples = [Sample(s, p.step(d.action)[0]) for s, p, d in pairs]
    assert [d.source for d in decisions] == ["policy"] * 2
    assert [s.next_obs[0] for s in samples] == pytest.approx([126, 127], abs=1.5)


def test_the_forecast_comes_true():
    loop = watched()
    forecast = loop.controller.comparison()().forecast
    usual, ours = deepcopy(loop).run(1500), loop.hand_over().run(1500)
    assert forecast.ratio == pytest.approx(mean_error(ours) / mean_error(usual), abs=0.15)
    assert forecast.low < forecast.ratio < forecast.high < 1


def test_a_log_that_cannot_tell_gets_no_forecast():
    forecast, reason, *_ = watched(setpoint_steps=10**6).controller.comparison()()
    assert forecast is None and "setpoint" in reason


def test_eight_coupled_loops():
    rng = np.random.default_rng(0)
    gains, action = np.eye(8) + rng.normal(0, 0.15, (8, 8)), rng.uniform(-1, 1, (650, 8))
    obs = lfilter([0, 0.2], [1, -0.8], np.vstack([action, action[:1]]) @ gains, axis=0)
    obs += rng.normal(0, 0.005, obs.shape)
    controller = Controller(
        8, {"low": [-1] * 8, "high": [1] * 8}, mode="observe", objective={"targets": range(8)}
    )
    controller.step_many(obs[:-1], action, obs[1:])
    controller.set_mode(0, "control")
    state, wanted = obs[-1].copy(), rng.uniform(-0.3, 0.3, 8)
    decision = controller.reset(state, setpoints=wanted)
    for _ in range(60):
        state += 0.2 * (decision.action @ gains - state)
        decision = controller.step(state + rng.normal(0, 0.005, 8))
    assert state == pytest.approx(wanted, abs=0.02)


@pytest.mark.parametrize(
    ("limits", "cause"),
    [
        ({"obs": 0, "high": 1}, "a list"),
        ([{"high": 1}], r"limits\[0\].obs"),
        ([{"obs": 0}], "low or high"),
        ([{"obs": 1, "high": 1}], "not an input"),
        ([{"obs": 0, "low": 2, "high": 1}], "low below high"),
        ([{"obs": 0, "high": 1}, {"obs": 0, "high": 2}], "has one already"),
        ([{"obs": 0, "hihg": 1}], "did you mean 'high'"),
        ([{"obs": 0, "high": float("nan")}], "finite"),
    ],
)
def test_a_bad_limit_is_refused_by_name(limits, cause):
    with pytest.raises(InputError, match=cause):
        Controller(2, [0, 1], inputs=[1], objective={"targets": [0], "limits": limits})


def test_a_plan_that_fails_numerically_costs_one_step():
    loop = watched().fix_setpoint(120.0).hand_over()
    loop.run(50)
    loop.controller.policy.loops.intent[:] = np.nan
    assert list(loop.run(5)["source"]) == ["policy", "fallback", "policy", "policy", "policy"]
