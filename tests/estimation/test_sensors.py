"""Readings that are missing, faulty, repeated or coarse."""

import numpy as np
import pytest

from exod.dynamics import sensors, verdicts
from exod.estimation.estimates import COUNT, DRIFT, EPOCH, ESTIMATE_WIDTH, MEAN, VERDICT
from exod.estimation.mending import new_mended
from tests.estimation.runs import correlation, recorded, simulated, sine, tracker_for

STEPS = 2500
RANDOM = np.random.default_rng(1).random(STEPS + 1)


def readings_of(truth, width=1):
    run = simulated(lambda obs, a, v: 0.8 * obs + a + 0.5 * v, truth, width, noise=0.05)
    return run, 40 + np.vstack([run.obs[:1], run.next_obs])


def read(run, obs):
    run = run._replace(obs=obs[:-1].copy(), next_obs=obs[1:].copy())
    out, mended = np.empty((len(obs) - 1, ESTIMATE_WIDTH)), new_mended(*run.obs.shape)
    tracker_for(run).update(run, out, mended)
    return out, mended


def stuck(obs, start=1500, steps=500):
    obs[start : start + steps, 0] = obs[start, 0]
    return obs


SPOILT = {
    "missing": lambda obs: np.where(RANDOM[:, None] < 0.2, np.nan, obs),
    "every-fourth": lambda obs: np.where(np.arange(len(obs))[:, None] % 4, np.nan, obs),
    "error-codes": lambda obs: np.where(RANDOM[:, None] < 0.02, -9999.0, obs),
    "zeros": lambda obs: np.where(RANDOM[:, None] < 0.02, 0.0, obs),
    "repeated": lambda obs: obs[np.arange(len(obs)) // 4 * 4],
    "coarse": np.round,
}


@pytest.mark.parametrize("kind", SPOILT)
def test_drift_is_tracked_through_spoilt_readings(kind):
    run, obs = readings_of(sine(STEPS))
    out, _ = read(run, SPOILT[kind](obs))
    assert np.isfinite(out).all()
    assert correlation(out, sine(STEPS)) > 0.9
    assert out[1000:, DRIFT].mean() > 0.98


@pytest.mark.parametrize("kind", SPOILT)
def test_spoilt_readings_do_not_become_drift(kind):
    run, obs = readings_of(np.zeros(STEPS))
    assert not read(run, SPOILT[kind](obs))[0][:, DRIFT].any()


@pytest.mark.parametrize("kind", SPOILT)
def test_codes_are_suspect_and_nothing_else_is(kind):
    run, obs = readings_of(sine(STEPS))
    mended = read(run, SPOILT[kind](obs.copy()))[1]
    faulty = (RANDOM[601:] < 0.02) & (kind in ("error-codes", "zeros"))
    np.testing.assert_array_equal(mended.status[600:, 0] >= sensors.STUCK, faulty)
    assert np.abs(mended.next_obs - obs[1:])[1000:].max() < 1.5


@pytest.mark.parametrize("coarse", [False, True])
def test_a_stuck_sensor_is_named_and_is_no_drift(coarse):
    run, obs = readings_of(np.zeros(STEPS))
    out, mended = read(run, stuck(obs.round() if coarse else obs))
    assert (mended.status[1600:1999] == sensors.STUCK).all()
    assert (out[1600:1999, VERDICT] == verdicts.NO_SENSOR).all()
    assert not (mended.status[2001:] >= sensors.STUCK).any()
    assert not out[:, [COUNT, DRIFT]].any()


@pytest.mark.parametrize("width", [1, 2])
def test_the_scale_outlasts_a_stuck_sensor(width):
    truth = sine(4000)
    run, obs = readings_of(truth, width)
    out = read(run, stuck(obs))[0]
    before, after = (np.polyfit(truth[t], out[t, MEAN], 1) for t in np.s_[900:1500, 3400:4000])
    assert after == pytest.approx(before, abs=0.1) and not out[:, EPOCH].any()
    if width == 2:
        assert correlation(out, truth) > 0.97


def test_a_sensor_that_falls_silent_is_suspect_but_a_rare_one_is_not():
    run, obs = readings_of(sine(STEPS), 3)
    obs[1500:, 1] = obs[np.arange(len(obs)) % 50 != 0, 2] = np.nan
    out, mended = read(run, obs)
    assert (mended.status[1520:, 1] == sensors.SILENT).all()
    assert not (mended.status[:, [0, 2]] >= sensors.STUCK).any()
    assert correlation(out, sine(STEPS)) > 0.97


def test_a_value_at_rest_on_its_limit_is_not_suspect():
    run = simulated(lambda obs, a, v: 0.9 * obs + a + v, sine(STEPS))
    obs = np.vstack([run.obs[:1], run.next_obs]).clip(None, 6.0)
    assert not (read(run, obs)[1].status >= sensors.STUCK).any()


def test_a_pendulum_with_readings_missing_is_tracked():
    run, truth = recorded("gale", STEPS)
    lost = np.random.default_rng(0).random((STEPS + 1, 3)) < 0.03
    run = run._replace(
        obs=np.where(lost[:-1], np.nan, run.obs), next_obs=np.where(lost[1:], np.nan, run.next_obs)
    )
    out = np.empty((STEPS, ESTIMATE_WIDTH))
    tracker_for(run).update(run, out)
    assert correlation(out, truth) > 0.97


def test_the_even_steps_of_a_switched_actuator_are_no_coarse_scale():
    rng = np.random.default_rng(0)
    speed = np.cumsum(rng.choice([-0.3, 0.3], 500) + rng.normal(0, 0.01, 500))[:, None]
    for values, resolution in (speed, 0.0), (np.round(speed * 2) / 2, 0.5):
        assert sensors.described_sensors(values[:-1], values[1:])["resolution"] == resolution
