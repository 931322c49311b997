"""Dead time, unmeasured lags and feedback, and the verdict where a log cannot tell."""

import numpy as np
import pytest
from scipy.signal import lfilter

from benchmarks.tracking import random_run
from benchmarks.tracking_unseen import UNSEEN
from exod import Controller
from exod.dynamics import verdicts
from exod.dynamics.responses import responses
from exod.estimation.estimates import COUNT, DRIFT, EPOCH, MEAN, STD, VERDICT
from exod.plant.transitions import FOLLOWS, Transitions
from tests.estimation.runs import (
    correlation,
    fed,
    offset_plant,
    recorded,
    simulated,
    sine,
    tracked,
    tracker_for,
    with_obs,
)


def delayed_plant(truth, dead_time, seed=100, lag=1.0):
    rng = np.random.default_rng(seed)
    action = rng.uniform(-1, 1, len(truth) + dead_time)
    inflow = lfilter([1 / lag], [1, 1 / lag - 1], action)[: len(truth)]
    obs = lfilter([0.2], [1, -0.8], inflow + 0.5 * truth + rng.normal(0, 0.05, len(truth)))
    obs, flags = np.append(0.0, obs)[:, None], np.full(len(truth), FOLLOWS)
    return Transitions(0 * flags, obs[:-1].copy(), action[dead_time:, None], obs[1:].copy(), flags)


@pytest.mark.parametrize("dead_time", [1, 10, 100])
def test_a_dead_time_is_found_and_the_drift_behind_it(dead_time):
    run = delayed_plant(sine(2000), dead_time)
    tracker = tracker_for(run)
    out = fed(tracker, run)
    assert correlation(out, sine(2000)) > 0.97
    assert out[1000:, DRIFT].all()
    ((source, observed, found, lags),) = responses(tracker.model, ["level", "valve"])
    assert (source, observed, found) == ("valve", "level", dead_time)
    assert lags == pytest.approx([5], rel=0.3)


def test_a_dead_time_and_a_lag_are_no_drift():
    run = delayed_plant(np.zeros(2000), 25, lag=15)
    tracker = tracker_for(run)
    assert not fed(tracker, run)[:, [COUNT, DRIFT]].any()
    (response,) = responses(tracker.model, ["level", "valve"])
    assert response.dead_time == 25 and response.lags == pytest.approx([15, 5], rel=0.25)


def test_a_fleet_shows_its_dead_time():
    runs = [delayed_plant(np.roll(sine(600), 50 * i), 40, seed=i) for i in range(12)]
    columns = (
        np.stack(column, axis=1).reshape(7200, *column[0].shape[1:])
        for column in zip(*runs, strict=True)
    )
    run = Transitions(*columns)._replace(stream=np.tile(np.arange(12), 600))
    tracker = tracker_for(run)
    fed(tracker, run)
    assert [response.dead_time for response in responses(tracker.model, ["o", "a"])] == [40]


@pytest.mark.parametrize(("name", "least"), [("dryer", 0.93), ("column", 0.88)])
def test_a_load_is_tracked_under_a_pi_loop(name, least):
    run, truth = recorded(name, 2500)
    out = tracked(run)
    assert correlation(out, truth) > least
    assert out[1000:, DRIFT].all()


@pytest.mark.parametrize("name", ["dryer", "column"])
def test_a_pi_loop_with_no_load_shows_no_drift(name):
    assert (tracked(recorded(name, 2000, load=0.0)[0])[1000:, VERDICT] == verdicts.NO_DRIFT).all()


def test_a_fixed_setpoint_is_too_little_information():
    out = tracked(recorded("dryer", 1200, setpoint_steps=10**6)[0])
    assert (out[:600, VERDICT] == verdicts.WARMING_UP).all()
    assert (out[600:, VERDICT] == verdicts.FEEDBACK_ONLY).all() and not out[:, DRIFT].any()


def test_an_action_that_never_moves_is_too_little_information():
    run = simulated(lambda obs, action, v: 0.6 * obs, np.zeros(800))
    assert tracked(run._replace(action=0 * run.action))[-1, VERDICT] == verdicts.CONSTANT_ACTIONS


def test_a_hidden_speed_is_no_drift_and_reaches_the_policy():
    run, speed = recorded("hidden-speed", 1500)
    out = tracked(run)
    assert not out[:, [COUNT, DRIFT]].any()
    assert np.corrcoef(out[1000:-1, STD - 1], speed[1001:])[0, 1] > 0.9


def test_a_measured_input_with_its_own_delay_is_no_drift():
    rng, n = np.random.default_rng(0), 1500
    outdoor = lfilter([0.2], [1, -0.97], rng.standard_normal(n + 21))
    run = simulated(lambda obs, action, v: 0.8 * obs + 0.3 * action + v, outdoor[:n], noise=0.05)
    obs = np.column_stack([np.append(run.obs[0], run.next_obs), outdoor[20:]])
    names = {"obs": ["room", "outdoor"], "actions": ["power"]}
    controller = Controller(
        2, [0], mode="observe", settings={"learner": "none"}, inputs=[1], names=names
    )
    assert not controller.step_many(obs[:-1], run.action, obs[1:]).estimates[:, DRIFT].any()
    assert ("outdoor", "room", 20) in [response[:3] for response in controller.responses()]


GROWING = {
    "meter": lambda n, rng: 1e9 + np.cumsum(rng.uniform(1e6, 5e6, n)),
    "hour": lambda n, rng: np.arange(n) // 4 % 24,
    "day": lambda n, rng: np.arange(n) // 96,
}


@pytest.mark.parametrize("column", GROWING)
def test_counters_and_clocks_do_no_harm(column):
    run, extra = offset_plant(sine(2500)), GROWING[column](2501, np.random.default_rng(0))
    run = run._replace(obs=np.c_[run.obs, extra[:-1]], next_obs=np.c_[run.next_obs, extra[1:]])
    out = tracked(run)
    assert correlation(out, sine(2500)) > 0.97 and not out[:, EPOCH].any()


def test_an_angle_that_is_never_wrapped_keeps_one_scale():
    out = tracked(simulated(lambda obs, action, v: obs + 5 + action + 0.5 * v, sine(2500)))
    assert correlation(out, sine(2500)) > 0.97 and not out[:, EPOCH].any()


def test_the_estimate_stays_bounded_through_a_contact():
    truth = sine(2000)
    truth[1500:1510] = 80
    out = tracked(with_obs(offset_plant(truth), np.copy))
    assert np.abs(out[:1650, MEAN]).max() < 3.5 * np.abs(out[:1500, MEAN]).max()


def test_a_drift_that_scales_a_curved_term_is_found_early():
    run, truth = random_run(UNSEEN["oscillator"](9), 9, 1500)
    assert correlation(tracked(run), truth[:, 0]) > 0.95


def test_a_quick_smooth_drift_lasts_and_keeps_its_epoch():
    truth = sine(7000, period=90)
    out = tracked(simulated(lambda obs, action, v: 0.8 * obs + (1 + 0.6 * v) * action, truth))
    assert correlation(out, truth) > 0.95
    assert not out[:, EPOCH].any()


def test_a_lasting_regime_that_the_state_shows_is_no_drift():
    def move(obs, action, v):
        pose = np.clip(obs[0] - 0.09 * np.sin(2 * np.pi * obs[0]) + 0.2 * action[0], -1.3, 2.3)
        fallen = np.round(obs[0]) % 2
        rest = (0.8 - 1.2 * fallen) * np.roll(obs[1:], 1) + (1 - 1.6 * fallen) * action[1:]
        return np.append(pose, rest)

    assert not tracked(simulated(move, np.zeros(700), 6, 6, noise=0.05, seed=3))[:, DRIFT].any()
