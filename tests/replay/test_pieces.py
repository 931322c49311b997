import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from exod.replay import send
from exod.replay.actions import grid, logged_actions
from exod.replay.affine_map import AffineFit
from exod.replay.report.outline import Outline
from exod.replay.writing import write_table
from exod.traces import Layout, read_trace

CUTS = st.lists(st.integers(0, 3000), max_size=5).map(sorted)


@settings(derandomize=True, deadline=None, max_examples=20)
@given(CUTS)
def test_a_fit_from_sums_equals_least_squares(cuts):
    rng = np.random.default_rng(0)
    estimate = rng.normal(size=(3000, 2))
    truth = 1e8 + estimate @ [2.0, -1.0] + rng.normal(size=3000)
    estimate[:50], truth[70] = np.nan, np.nan
    fit = AffineFit()
    for part in zip(np.split(estimate, cuts), np.split(truth, cuts), strict=True):
        fit.add(*part)
    known = np.isfinite(estimate[:, 0] + truth)
    design = np.column_stack([np.ones(3000), estimate])[known]
    weights = np.linalg.lstsq(design, truth[known] - 1e8)[0]
    assert [fit.map().offset - 1e8, *fit.map().slopes] == pytest.approx(weights, abs=1e-5)
    assert fit.map().correlation == pytest.approx(np.corrcoef(design @ weights, truth[known])[0, 1])


@settings(derandomize=True, deadline=None, max_examples=20)
@given(CUTS)
def test_an_outline_keeps_each_bins_mean_and_range(cuts):
    values = np.random.default_rng(0).normal(size=(3000, 1))
    values[::7] = np.nan
    outline = Outline(3000)
    for part in np.split(values, cuts):
        outline.add({"step": part})
    bins = values.reshape(1000, 3)
    np.testing.assert_allclose(outline.mean("step")[:, 0], np.nanmean(bins, axis=1))
    np.testing.assert_array_equal(outline.high["step"][:, 0], np.nanmax(bins, axis=1))


def trace_of(path, **columns):
    pl.DataFrame(columns).write_parquet(path / "log.parquet")
    return read_trace(path / "log.parquet", Layout())


def test_few_actions_are_listed_and_many_become_a_grid(tmp_path):
    few = trace_of(tmp_path, obs=np.zeros(6), action=[1.0, -0.0, 0.0, 0.5, 1 + 1e-12, 9.0])
    assert logged_actions(few) == [0, 0.5, 1]
    many = trace_of(tmp_path, obs=np.zeros(102), action=np.arange(102.0))
    assert logged_actions(many) == list(range(0, 101, 10))
    assert [len(grid(np.zeros(dim), np.ones(dim))) for dim in (2, 3, 7, 16)] == [121, 125, 128, 33]


def test_sending_keeps_the_logged_pace_but_not_a_long_gap(tmp_path):
    time = [0.0, 2.0, 4.0, 6.0, 5000.0, 5002.0, 5004.0]
    trace = trace_of(tmp_path, time=time, obs=np.zeros(7), action=np.zeros(7))
    assert [due for due, _, _ in send.steps(trace)] == [0, 2, 4, 24, 26]


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_failed_write_leaves_the_old_file(tmp_path, name):
    def frames():
        yield pl.DataFrame({"a": [1]})
        raise OSError("disk full")

    (tmp_path / name).write_text("old")
    with pytest.raises(OSError, match="disk full"):
        write_table(tmp_path / name, frames())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
