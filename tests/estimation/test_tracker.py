"""The Tracker's contract: counts decide, state restores, and streams share a model."""

from concurrent.futures import Future, ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from exod.dynamics.fitting import units
from exod.errors import InputError
from exod.estimation.estimates import COUNT, MEAN, ONLINE, STD
from exod.estimation.reservoir import ROWS
from exod.estimation.tracker import MIN_SAMPLES
from exod.numeric.saved import listing
from exod.plant.transitions import Transitions
from tests.estimation.runs import correlation, fed, part, recorded, tracked, tracker_for

QUICK = {"first_fit": 300, "embedding_frequencies": 6}


class Stalled:
    """An executor that never gets round to anything."""

    def submit(self, *job):
        return Future()


def fleet(streams, steps):
    """Interleaved `gale` plants, each at its own phase of the wind."""
    runs = [recorded("gale", steps, seed, phase=2.4 * seed) for seed in range(streams)]
    parts = [(*run._replace(stream=run.stream + i), truth) for i, (run, truth) in enumerate(runs)]
    stacked = [np.stack(column, axis=1) for column in zip(*parts, strict=True)]
    *columns, truth = [column.reshape(-1, *column.shape[2:]) for column in stacked]
    return Transitions(*columns), truth


@pytest.mark.parametrize("kind", ["filter", "embedding", "paper", "none"])
def test_cuts_threads_and_restarts_change_nothing(kind):
    run, _ = recorded("toy", 900)
    whole = tracked(run, tracker=kind, **QUICK)
    cuts, pieces = [0, 1, 299, 300, 350, 400, 401, 560, 700, 900], []
    with ThreadPoolExecutor(1) as executor:
        tracker = tracker_for(run, executor, tracker=kind, **QUICK)
        for start, stop in pairwise(cuts):
            pieces.append(fed(tracker, part(run, slice(start, stop))))
            if stop in (299, 350, 560):
                old, tracker = tracker, tracker_for(run, executor, tracker=kind, **QUICK)
                tracker.resume(old.state(), old.labelled_samples())
    np.testing.assert_array_equal(np.vstack(pieces), whole)
    assert whole[-1, ONLINE]
    assert whole[-1, COUNT] == (kind != "none")


def test_waiting_names_the_fit_that_would_block():
    run, _ = recorded("toy", 900)
    tracker = tracker_for(run, Stalled())
    fed(tracker, part(run, slice(590)))
    assert tracker.waiting(9) is None
    assert not tracker.waiting(10).done()


def test_a_frozen_tracker_tracks_and_learns_nothing():
    run, truth = recorded("toy", 3000)
    tracker = tracker_for(run)
    fed(tracker, part(run, slice(750)))
    tracker.frozen, before, samples = True, tracker.state(), tracker.labelled_samples()
    assert correlation(fed(tracker, part(run, slice(750, None))), truth[750:], 0) > 0.98
    for name in ("model", "embedder", "layout"):
        np.testing.assert_equal(tracker.state()[name], before[name])
    np.testing.assert_equal(listing(tracker.labelled_samples()), listing(samples))


def test_retracking_changes_nothing_and_separates_streams():
    run, _ = fleet(3, 300)
    tracker = tracker_for(run)
    fed(tracker, run)
    before = tracker.state()
    for smooth in (False, True):
        alone = tracker.retrack(part(run, slice(1, None, 3)), smooth)
        np.testing.assert_allclose(tracker.retrack(run, smooth)[1::3], alone, atol=1e-9)
        assert len(tracker.retrack(part(run, slice(0)), smooth)) == 0
    np.testing.assert_equal(tracker.state(), before)


def test_a_short_log_is_fitted_on_request():
    run, truth = recorded("toy", 900)
    tracker = tracker_for(run)
    fed(tracker, part(run, slice(MIN_SAMPLES - 1)))
    tracker.fit_now()
    assert tracker.fits == 0
    fed(tracker, part(run, slice(MIN_SAMPLES - 1, 200)))
    tracker.fit_now()
    assert correlation(tracker.retrack(run), truth, 10) > 0.97


def test_a_failed_fit_keeps_the_last_model(monkeypatch):
    run, truth = recorded("toy", 3000)
    tracker = tracker_for(run)
    first = fed(tracker, part(run, slice(650)))
    monkeypatch.setattr(units, "principal_axes", lambda inputs, p: np.full((1, 3), np.nan))
    out = np.vstack([first, fed(tracker, part(run, slice(650, None)))])
    assert tracker.fits == 1
    assert correlation(out, truth) > 0.98


@pytest.mark.parametrize("streams", [16, 100])
def test_a_fleet_is_fitted_early_and_shares_one_scale(streams):
    run, truth = fleet(streams, 200)
    out = tracked(run)
    assert out[90 * streams :, ONLINE].all()
    assert correlation(out, truth, 100 * streams) > 0.97


def test_a_stream_that_joins_locks_on_at_the_common_scale():
    run, truth = recorded("gale", 3000)
    tracker = tracker_for(run)
    scale = np.polyfit(fed(tracker, run)[1000:, MEAN], truth[1000:], 1)
    for seed in range(4):
        tracker.start_stream(0)
        assert tracker.prior()[[MEAN, STD, COUNT]].tolist() == [0, 1, 1]
        joining, wind = recorded("gale", 200, seed, phase=2.4 * seed)
        assert np.abs(np.polyval(scale, fed(tracker, joining)[30:, MEAN]) - wind[30:]).mean() < 0.15


def test_memory_keeps_the_first_the_newest_and_a_spread_of_the_rest():
    run, _ = recorded("toy", 900)
    tracker = tracker_for(run)
    tracker.counts["next_fit"] = 10**9  # no fits
    for _ in range(100):
        fed(tracker, run)
    arrivals = set(tracker.sample().arrivals.tolist())
    assert len(arrivals) <= ROWS
    assert arrivals >= {*range(1, 1025), *range(88_200, 90_001)}
    assert len({arrival // 15_000 for arrival in arrivals}) >= 6


def test_misuse_is_refused():
    run, _ = recorded("toy", 900)
    tracker = tracker_for(run)
    with pytest.raises(IndexError, match="not been started"):
        fed(tracker, run._replace(stream=run.stream + 5))
    with pytest.raises(InputError, match="one row"):
        tracker.predict(run.action, run.action, run.action)


extremes = st.sampled_from([0.0, 1.0, -1.0, 0.3, 1e30, -1e30, 1e-300, 1e-30, 7e5])


@settings(derandomize=True, deadline=None, max_examples=8)
@given(arrays(np.float64, (23, 5), elements=extremes), st.sampled_from(["filter", "embedding"]))
def test_any_legal_values_give_finite_estimates(table, kind):
    run, _ = recorded("toy", 900)
    rows = np.tile(table, (20, 1))
    odd = run._replace(obs=rows[:, :2], action=rows[:, 2:3], next_obs=rows[:, 3:])
    odd, usual = part(odd, slice(450)), part(run, slice(450))
    for runs in ((odd, usual), (usual, odd)):
        tracker = tracker_for(run, tracker=kind, **QUICK)
        assert all(np.isfinite(fed(tracker, one)).all() for one in runs)
        assert np.isfinite(tracker.retrack(odd, smooth=True)).all()
        assert np.isfinite(tracker.predict(odd.obs, odd.action, odd.action)[0]).all()
