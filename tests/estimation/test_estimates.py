"""The published estimate, on plants of many kinds."""

import numpy as np
import pytest

from exod.estimation.estimates import BLIND_ERROR, COUNT, DRIFT, EPOCH, ERROR, MEAN, ONLINE, STD
from tests.estimation.runs import (
    correlation,
    fed,
    offset_plant,
    part,
    recorded,
    simulated,
    sine,
    tracked,
    tracker_for,
    with_obs,
)


@pytest.mark.parametrize(("name", "target"), [("toy", 0.98), ("wind", 0.92), ("gale", 0.98)])
def test_tracks_the_papers_plants_with_an_honest_deviation(name, target):
    run, truth = recorded(name, 3000)
    out = tracked(run)
    assert correlation(out, truth) > target
    assert not out[:600, ONLINE].any()
    assert (out[600:, [ONLINE, COUNT, EPOCH]] == (1, 1, 0)).all()
    assert out[600:, DRIFT].mean() > 0.9
    assert np.median(out[1000:, ERROR]) < np.median(out[1000:, BLIND_ERROR])
    slope, offset = np.polyfit(out[1000:, MEAN], truth[1000:], 1)
    missed = np.abs(slope * out[1000:, MEAN] + offset - truth[1000:])
    assert 0.85 < np.mean(missed < 2 * abs(slope) * out[1000:, STD]) < 0.99


@pytest.mark.parametrize("options", [{}, {"noise": 0.0}, {"sensor_noise": 0.05}])
def test_says_so_when_nothing_drifts(options):
    out = tracked(recorded("calm", 2500, **options)[0])
    assert out[-1, ONLINE]
    assert not out[:, [COUNT, DRIFT, MEAN]].any()


def test_scale_and_sign_hold_through_refits():
    run, truth = recorded("gale", 3000)
    out = tracked(run)
    maps = [np.polyfit(truth[t : t + 600], out[t : t + 600, MEAN], 1) for t in (600, 1500, 2400)]
    assert np.ptp(maps, axis=0).max() < 0.1


def test_notices_a_late_drift_and_its_end():
    truth = np.concatenate([np.zeros(30_000), sine(3000), np.zeros(6000)])
    out = tracked(offset_plant(truth))
    assert not out[:30_000, COUNT].any()
    assert out[31_200:33_000, DRIFT].all()
    assert correlation(out[:33_000], truth[:33_000], 31_200) > 0.97
    assert (out[-500:, [DRIFT, COUNT]] == (0, 1)).all()


def test_a_second_value_joins_without_changing_the_first():
    truth = np.column_stack([sine(5000), sine(5000, 370) * (np.arange(5000) > 2000)])
    out = tracked(simulated(lambda obs, a, v: 0.5 * obs + v[0] + (1 + v[1]) * a, truth))
    assert out[[1999, -1], COUNT].tolist() == [1, 2]
    assert not out[:, EPOCH].any()
    assert correlation(out, truth[:, 1], 3000) > 0.97
    assert abs(np.corrcoef(out[1000:, MEAN], truth[1000:, 0])[0, 1]) > 0.95


def test_finds_four_values():
    truth = np.column_stack([sine(3600, period) for period in (230, 340, 490, 770)])
    run = simulated(lambda obs, a, v: 0.5 * obs + a + np.resize(v, 5), truth, obs_dim=5)
    out = tracked(run)
    assert out[-1, COUNT] == 4
    assert min(correlation(out, column, 3000) for column in truth.T) > 0.95


@pytest.mark.parametrize(
    "truth",
    [
        np.repeat([0.0, 0.5, -0.3, 0.2, 4.0, -3.0, 1.0, 0.0, 6.0, 2.0], 250),
        np.cumsum(np.random.default_rng(1).normal(0.003, 0.03, 2500)),
    ],
    ids=["jumps", "walk"],
)
def test_follows_far_beyond_the_warm_up(truth):
    assert correlation(tracked(offset_plant(truth)), truth) > 0.97


CHANGES = {
    "units": lambda obs: obs * (1e-9, 1e12, 3.0) + (0.0, -4e13, 1e6),
    "constant": lambda obs: np.column_stack([obs, np.full(len(obs), 0.1)]),
    "duplicate": lambda obs: np.column_stack([obs, obs[:, 2], -2 * obs[:, 0]]),
    "float32": lambda obs: (obs + 300).astype(np.float32).astype(np.float64),
}


@pytest.mark.parametrize("change", CHANGES)
def test_columns_as_people_log_them(change):
    run, truth = recorded("gale", 1700)
    out = tracked(with_obs(run, CHANGES[change]))
    assert correlation(out, truth) > 0.98
    assert out[-1, COUNT] == 1


@pytest.mark.parametrize(
    "options", [{"noise": 0.0}, {"sensor_noise": 0.05}, {"episode_steps": 1}], ids=str
)
def test_exact_or_noisy_plants_and_short_episodes(options):
    run, truth = recorded("gale", 1700, **options)
    assert correlation(tracked(run), truth) > 0.97


def test_a_wide_plant_with_a_vector_action():
    rng, truth = np.random.default_rng(0), sine(1500)
    inlet, outlet = rng.standard_normal((24, 3)), rng.standard_normal(24)
    run = simulated(lambda obs, a, v: 0.6 * obs + inlet @ a + 0.1 * v * a[0] * outlet, truth, 24, 3)
    out = tracked(run)
    assert correlation(out, truth) > 0.97
    assert out[-1, COUNT] == 1


def test_a_drifting_mean_is_not_taken_for_sensor_noise():
    truth = sine(1700)
    run = simulated(lambda obs, action, v: v + 0.1 * action, truth, noise=0.4)
    assert correlation(tracked(run), truth) > 0.97


def test_the_plants_own_lag_is_no_drift():
    run = simulated(lambda o, a, v: (0.98 * o[0] + o[1], 0.92 * o[1] + a[0]), np.zeros(1500), 2)
    assert not tracked(with_obs(run, lambda obs: obs[:, :1].copy()))[:, DRIFT].any()


@pytest.mark.parametrize(("step", "wild"), [(0, 1e30), (200, 1e6), (200, 30.0), (1200, -1e30)])
def test_one_wild_sample_spoils_nothing(step, wild):
    run, truth = recorded("gale", 1700)
    run = part(run, slice(None))
    run.next_obs[step, 2] = run.obs[step + 1, 2] = run.action[step + 50] = wild
    out = tracked(run)
    assert np.isfinite(out).all()
    assert correlation(out, truth) > 0.97


def test_a_long_standstill_spoils_nothing():
    run, truth = recorded("toy", 3000)
    rows = np.concatenate([np.arange(1500), np.full(30_000, 1499), np.arange(1500, 3000)])
    out = tracked(part(run, rows))
    moving = np.r_[:1500, 31_500:33_000]
    assert np.isfinite(out).all()
    assert correlation(out[moving], truth) > 0.98
    assert (out[-1, [COUNT, EPOCH]] == (1, 0)).all()


def test_the_embedding_alone_tracks_with_a_lag():
    run, truth = recorded("gale", 3000)
    tracker = tracker_for(run, tracker="embedding")
    out = fed(tracker, run)
    assert correlation(out, truth) > 0.8
    causal, hindsight = tracker.retrack(run), tracker.retrack(run, smooth=True)
    np.testing.assert_array_equal(hindsight[:-12, MEAN], causal[12:, MEAN])
    assert out[950:, DRIFT].mean() > 0.9


def test_the_papers_method_tracks_a_slow_drift():
    truth = sine(2500, 700)
    run = simulated(lambda obs, action, v: (v, 0.5 * obs[1] + action[0]), truth, obs_dim=2)
    out = tracked(run, tracker="paper", embedding_frequencies=20, embedding_forgetting=0.97)
    assert out[999, ONLINE]
    assert correlation(out, truth) > 0.8


def test_prediction_and_hindsight():
    run, truth = recorded("toy", 3000)
    tracker = tracker_for(run)
    fed(tracker, part(run, slice(1000)))
    causal, smoothed = tracker.retrack(run), tracker.retrack(run, smooth=True)
    assert 0.99 < correlation(causal, truth, 20) < correlation(smoothed, truth, 20)
    next_obs, doubt = tracker.predict(run.obs, run.action, smoothed[:, MEAN : MEAN + 1])
    np.testing.assert_allclose((next_obs - run.next_obs).std(axis=0), tracker.noise_std, rtol=0.25)
    far = tracker.predict(100 * run.obs, run.action, smoothed[:, MEAN:STD])[1]
    assert np.median(doubt) < 0.05 < 1 < np.median(far)


def test_rare_jumps_do_not_swamp_the_errors():
    out = tracked(recorded("gale", 3000)[0])[1000:]
    assert np.minimum(out[:, ERROR], out[:, BLIND_ERROR]).max() < 51
    assert out[:, ERROR].mean() < 0.5 * out[:, BLIND_ERROR].mean()
