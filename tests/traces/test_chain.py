from datetime import UTC, datetime, timedelta
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from exod.errors import InputError
from exod.plant.values import with_nils
from exod.traces import Layout, read_trace, table
from tests.traces.logs import read

# Each row: its stream, whether its observation and action are there, a new episode, a gap.
RARELY = st.sampled_from([False] * 9 + [True])
EVENTS = st.lists(
    st.tuples(st.integers(0, 2), RARELY, RARELY, RARELY, RARELY), min_size=1, max_size=40
)


@settings(derandomize=True, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck))
@given(EVENTS, st.integers(1, 20))
def test_transitions_match_a_row_by_row_reading(tmp_path, monkeypatch, events, chunk):
    monkeypatch.setattr(table.Table, "chunk_rows", lambda *_: chunk)
    clocks, episodes, rows = [0, 0, 0], [0, 0, 0], []
    for number, (stream, unseen, unacted, restarts, gap) in enumerate([(0, 0, 0, 0, 0), *events]):
        clocks[stream] += 5 if gap else 1
        episodes[stream] += restarts
        x, u = (None if absent else float(number) for absent in (unseen, unacted))
        rows.append(
            {"stream": f"p{stream}", "time": clocks[stream], "episode": episodes[stream]}
            | {"obs": x, "action": u, "reward": float(number)}
        )
    expected = [
        (second["reward"], first["obs"], first["action"], first["reward"], second["obs"])
        for name in ("p0", "p1", "p2")
        for first, second in pairwise(row for row in rows if row["stream"] == name)
        if first["action"] is not None
        and (second["obs"], second["action"]) != (None, None)
        and (second["time"], second["episode"]) == (first["time"] + 1, first["episode"])
    ]
    pl.DataFrame(rows).write_parquet(path := tmp_path / "log.parquet")
    found = [
        tuple(with_nils(row))
        for part in read_trace(path, Layout(max_gap=1.5)).transitions
        for row in np.column_stack([part.obs, part.action, part.reward, part.next_obs])
    ]
    # A transition comes out when its o′ is read, and not before.
    assert found == [transition[1:] for transition in sorted(expected)]


def table_of(*rows):
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


@pytest.mark.parametrize("names", [("next_x", "next_y"), ("X_next", "Y_next"), ("x'", "y'")])
def test_whole_transitions_are_taken_as_they_are(tmp_path, names):
    text = table_of(("x", "y", "u", *names), (1, 2, 0, 3, 4), (9, 9, 1, "", 9), (5, 6, 1, 7, 8))
    trace, rows = read(tmp_path / "log.csv", text)
    np.testing.assert_array_equal(rows.next_obs, [[3, 4], [np.nan, 9], [7, 8]])
    assert trace.counts.missing == 1


def test_no_transition_leads_from_an_episodes_end_to_the_next_start(tmp_path):
    text = table_of(
        ("x", "u", "Terminated"),
        *[(1, 0, "false"), (2, 0, "TRUE")],  # its last o′ is not in the log
        *[(3, 0, "false"), (4, "", "true")],  # and this one's is
        *[(5, 0, "false"), (6, 0, "false")],
    )
    trace, rows = read(tmp_path / "log.csv", text, obs="x")
    assert rows.obs[:, 0].tolist() == [1, 3, 5]
    assert rows.terminated.tolist() == [False, True, False]
    assert (trace.counts.missing, trace.counts.episode_ends) == (0, 2)


def test_a_late_reward_belongs_to_the_step_before(tmp_path):
    text = table_of(("x", "u", "reward"), (1, 0, ""), (2, 0, 10), (3, 0, 20))
    assert read(tmp_path / "log.csv", text, obs="x", late_reward=True)[1].reward.tolist() == [
        10,
        20,
    ]


def test_one_stream_can_be_kept(tmp_path):
    text = table_of(("plant", "x", "u"), ("a", 1, 0), ("b", 7, 0), ("a ", 2, 0), ("b", 8, 0))
    assert read(tmp_path / "log.csv", text, obs="x", only="a")[1].next_obs.tolist() == [[2]]
    with pytest.raises(InputError, match="found a, b"):
        read(tmp_path / "log.csv", obs="x", only="c")


def test_a_temperature_called_t_is_not_time(tmp_path):
    text = table_of(("T", "x", "u"), *((20 + t**0.5, t, 0) for t in range(30)))
    trace, _ = read(tmp_path / "log.csv", text, obs="x")
    assert (trace.roles.time, trace.counts.gaps) == ([], 0)


START = datetime(2024, 3, 4, 22, 0, tzinfo=UTC)
MOMENTS = [START + timedelta(minutes=10 * step) for step in range(30) if step != 20]


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S.%fZ", "%Y-%m-%dT%H:%M:%S+00:00", "%Y/%m/%d %H:%M",
        "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M:%S %p", "%d.%m.%Y %H:%M:%S,%f", "%d.%m.%y %H:%M",
        "%d %b %Y %H:%M:%S", "%d-%b-%Y %H:%M", "%B %d, %Y %I:%M %p", "%Y%m%dT%H:%M:%S",
        "%Y-%m-%d %H:%M:%S UTC", "%H:%M:%S",
    ],
)  # fmt: skip
def test_dates_in_any_spelling_show_the_same_gap(tmp_path, spelling):
    text = table_of(("Time", "x", "u"), *((f'"{at:{spelling}}"', 1.5, 0) for at in MOMENTS))
    trace, rows = read(tmp_path / "log.csv", text, obs="x")
    assert (trace.counts.gaps, trace.interval, trace.notes) == (1, 600, [])
    assert rows.time[0] == (START.timestamp() if "%d" in spelling else 22 * 3600)


def test_an_unreadable_time_is_named(tmp_path):
    text = table_of(("time", "x", "u"), *((f"{at:%F %T}", 1, 0) for at in MOMENTS), ("noon", 1, 0))
    with pytest.raises(InputError, match="row 31, column 'time': 'noon'"):
        read(tmp_path / "log.csv", text, obs="x")


def test_stamps_coarser_than_the_sampling_make_no_gaps(tmp_path):
    text = table_of(("time", "x", "u"), *((t // 10, t, 0) for t in range(100)))
    assert read(tmp_path / "log.csv", text, obs="x")[0].counts.transitions == 99
