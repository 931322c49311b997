"""Simulations as ns3-gym's own examples run them, against a real daemon."""

import numpy as np
import polars as pl
import pytest

from exod.bridges.ns3.flows import identity_column
from tests.bridges import ns3_wire as wire
from tests.bridges.test_commands import (
    ACCEPTED,
    DECLINED,
    OBSERVATIONS,
    RATES,
    ns3_bridge,
    python,
    state,
)
from tests.daemon.harness import Daemon


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("ns3"), learner="none", tracker="none") as running:
        yield running


def test_an_empty_last_observation_is_a_normal_end(daemon):
    endings = [(wire.box(wire.UINT, [2], []), 0), (b"", 0), (wire.box(wire.UINT, [2], [3]), 1)]
    with ns3_bridge(daemon, "cleared", runs=3) as (process, simulation):
        for observation, reason in endings:
            ask = simulation()
            ask(wire.greeting(OBSERVATIONS, RATES)), ask(state()), ask(state(1.0))
            assert ask(wire.state(observation, 10.0, True, reason)).endswith(b"\x10\x01")
        assert (process.wait(60), process.stderr.read()) == (0, "")
    row = daemon.client().status("cleared")
    # Only a game over's reward belongs to a step.
    assert (row["steps"], row["reward_sum"]) == (4, 13.0)


def two_flows(rng, count):
    """As rl-tcp has them: the socket's ID, the time, and a window of the flow's own."""
    windows = {1: 1000, 2: 9000}
    for time, flow in enumerate(rng.choice([1, 2], count)):
        windows[flow] += rng.integers(20)
        yield [int(flow), time, int(windows[flow])]


def run_two_flows(simulation):
    ask, rows = simulation(), list(two_flows(np.random.default_rng(0), 120))
    assert ask(wire.greeting(OBSERVATIONS, RATES)) == ACCEPTED
    for row in rows:
        ask(wire.state(wire.box(wire.UINT, [3], row), row[0], game_over=row is rows[-1]))
    return np.array(rows)


def test_flows_get_streams_of_their_own_on_one_model(daemon, exod):
    with ns3_bridge(daemon, "tcp", 1, "--split-by", "0", "--drop", "1") as (process, simulation):
        rows = run_two_flows(simulation)
        assert (process.wait(60), process.stderr.read()) == (0, "")
    exod("export", "--model", "tcp", "--state", daemon.state, "--out", "out.parquet")
    table = pl.read_parquet("out.parquet")
    assert "obs_1" not in table.columns
    for flow in (1, 2):
        own, windows = table.filter(stream=f"tcp-{flow}"), rows[rows[:, 0] == flow, 2].tolist()
        assert (own["obs_0"].to_list(), own["next_obs_0"].to_list()) == (windows[:-1], windows[1:])
        assert set(own["reward"]) == {flow}


def test_a_column_that_looks_like_an_id_is_named_once(daemon):
    with ns3_bridge(daemon, "mixed", runs=2) as (process, simulation):
        run_two_flows(simulation), run_two_flows(simulation)
        assert process.wait(60) == 0
        (said,) = process.stderr.readlines()
    assert "column 0 looks like the ID of a flow" in said and "--split-by 0" in said


@pytest.mark.parametrize("seed", range(5))
def test_ids_are_told_from_other_whole_numbers(seed):
    rng, steps = np.random.default_rng(seed), np.arange(300)
    noise, walk = rng.normal(size=300), rng.normal(size=300).cumsum()
    queue = np.abs(rng.choice([-1, 0, 1], 300).cumsum())
    assert identity_column(np.column_stack([noise, steps % 3 + 7])) == 1
    assert identity_column(np.array(list(two_flows(rng, 300)), float)) == 0
    assert identity_column(np.column_stack([rng.integers(5, size=300), queue, noise, walk])) is None
    assert identity_column(np.eye(4)[steps % 4]) is None
    assert identity_column(np.column_stack([steps, steps // 200, np.ones(300)])) is None


def test_bounds_that_did_not_arrive_are_asked_for(daemon):
    unbounded = wire.greeting(OBSERVATIONS, wire.box_space(0, 0, wire.DOUBLE, [2]))
    with ns3_bridge(daemon, "unbounded", runs=1) as (process, simulation):
        assert simulation()(unbounded) == DECLINED
        assert process.wait(60) == 1 and "--bounds" in process.stderr.read()
    with ns3_bridge(daemon, "bounded", 1, "--bounds=-1:1,10:20", "--levels=2") as (_, simulation):
        ask = simulation()
        assert ask(unbounded) == ACCEPTED
        corners = {
            wire.action(wire.box(wire.FLOAT, [2], [x, y])) for x in (-1, 1) for y in (10, 20)
        }
        assert {ask(state()) for _ in range(60)} == corners


@pytest.mark.parametrize("flag", ["--bounds=1", "--bounds=2:1", "--bounds=0:inf", "--drop=a"])
def test_a_wrong_option_is_named(daemon, flag):
    process = python(daemon, "-m", "exod", "bridge", "ns3-gym", "--port=0", flag)
    assert process.communicate(timeout=60)[1].startswith(f"exod: {flag.partition('=')[0]}: ")
    assert process.returncode == 2
