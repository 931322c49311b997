"""The commands that meet a real daemon, or its journal."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from exod.cli.status_view import sparkline
from tests.daemon.harness import Daemon, eventually
from tests.replay.runs import COLUMNS, QUICK, drifting


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("daemon"), updates=1, planning=False) as daemon:
        yield daemon


@pytest.fixture
def sim(exod, daemon):
    return lambda *arguments, code=0: exod(
        "sim", *arguments, "--connect", daemon.endpoint, code=code
    )


def read(name):
    return pl.read_csv(name, infer_schema_length=None)


def test_a_journal_and_its_exports_replay_exactly(exod, daemon, sim):
    state = ("--state", daemon.state)
    sim("gale", "--stream", "exact", "--steps", 550, "--out", "first.csv")
    assert "Resuming" in sim("gale", "--stream", "exact", "--steps", 350, "--out", "second.csv")
    live = pl.concat([read("first.csv"), read("second.csv")], how="vertical_relaxed")
    for name in ("export.csv", "export.parquet"):
        exod("export", "exact", *state, "--out", name)
    shared = ["obs_0", "action_0", "reward", "next_obs_2"]
    assert read("export.csv")[shared].equals(live[shared])
    for source in (("exact", *state), ("export.csv",), ("export.parquet",)):
        assert exod.findings(*source, "--out", "out.csv")["reproduced"]
        out = read("out.csv")
        assert out["exo_0"].count() > 100
        assert out["exo_0"].equals(live["exo_0"].cast(pl.Float64))
        np.testing.assert_array_equal(out["next_action_0"][:199], live["action_0"][1:200])

    other = ("--set", "tracker=embedding", "--out", "out.csv", "--report", "report.html")
    assert exod.findings(daemon.state, "--stream", "exact", *other)["reproduced"] is False
    assert read("out.csv")["logged_0"].equals(out["exo_0"])
    assert "as the daemon published it" in Path("report.html").read_text("utf-8")
    plain = exod.findings("export.csv", "--obs", "obs", "--no-learn")
    assert (plain["reproduced"], plain["counts"]["transitions"]) == (None, 900)


def test_batches_modes_and_loose_forms_replay_exactly(exod, daemon):
    client, rng = daemon.client(), np.random.default_rng(0)
    pair = client.open_many(["left", "right"], 1, [0, 1, 2], model="pair")
    lone = client.open("lone", 2, [0, 1, 2], mode="observe")
    client.reset_many(pair, [[0.0], [1.0]])
    for step in range(120):
        client.step_many(pair, rng.normal(size=(2, 1)), rng.normal(size=2))
        next_obs = rng.normal(size=(2, 1) if step % 2 else 2)
        if step < 60:
            lone.step(next_obs, obs=[step, 0], action=0.5)
        else:
            lone.step(next_obs, 1, allowed=[1, 2])
        if step == 59:
            lone.configure(mode="control", force=True)
    assert exod.findings("right", "--state", daemon.state)["reproduced"]
    exod("export", "lone", "--state", daemon.state, "--out", "lone.csv")
    assert exod.findings("lone.csv")["reproduced"]
    exod("export", "--model", "pair", "--state", daemon.state, "--out", "pair.csv")
    assert exod.findings("pair.csv", *QUICK)["streams"] == 2
    assert "did you mean 'lone'" in exod(
        "export", "lon", "--state", daemon.state, "--out", "x.csv", code=2
    )


def test_a_sent_trace_gets_the_estimates_of_a_local_replay(exod, daemon):
    drifting().head(800).write_csv("pump.csv")
    exod("replay", "pump.csv", *COLUMNS, "--out", "out.csv")
    assert "Sent 799" in exod("replay", "pump.csv", *COLUMNS, "--send", daemon.endpoint)
    status = json.loads(exod("status", "replay-pump", "--json", "--connect", daemon.endpoint))
    assert (status["mode"], status["exo"]) == ("observe", [read("out.csv")["exo_0"][-1]])


def test_a_model_from_a_log_goes_live_with_no_warm_up(exod, daemon, sim):
    sim("gale", "--stream", "random", "--steps", 700, "--set", "learner=none", "--out", "log.csv")
    exod("replay", "log.csv", "--save-model", "trained.exod", *QUICK)
    exod("model", "import", "trained.exod", "--state", daemon.state)
    sim("gale", "--stream", "live", "--model", "trained", "--steps", 150, "--out", "live.csv")
    assert read("live.csv")["exo_0"].null_count() == 0
    assert exod.findings("live", "--state", daemon.state)["reproduced"]


def test_gusts_follow_a_users_file(sim):
    Path("wind.csv").write_text("Mast 4\n\nseconds;ux;uy\n0;1,5;0\n1;2,5;0\n")
    sim("gusts", "--csv", "wind.csv", "--column", "UX", "--steps", 4, "--out", "log.csv")
    assert read("log.csv")["truth_0"].to_list() == pytest.approx([-0.6, 0.6, -0.6, 0.6])


@pytest.mark.parametrize("name", ["toy", "antenna", "maze", "chain", "hidden-speed"])
def test_each_kind_of_simulator_runs(sim, name):
    assert "mean reward" in sim(name, "--steps", 120, "--out", "log.parquet")
    assert len(pl.read_parquet("log.parquet")) == 120


def test_a_changed_plant_needs_a_fresh_stream(sim):
    sim("calm", "--steps", 5)
    assert "--fresh" in sim("calm", "--steps", 5, "--option", "levels=3", code=2)
    assert "Starting" in sim("calm", "--steps", 5, "--option", "levels=3", "--fresh")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("gail",), "did you mean 'gale'"),
        (("gusts",), "give --csv"),
        (("gale", "--option", "forse=1"), "did you mean 'force'"),
        (("gale", "--option", "force=strong"), "cannot run with these options"),
        (("gale", "--set", "discount"), "expected KEY=VALUE"),
    ],
)
def test_a_wrong_simulator_is_named(sim, arguments, message):
    assert message in sim(*arguments, code=2)


def test_status_shows_a_name_as_text(exod, daemon):
    daemon.client().open("[red]a[/red]", 1, [0, 1]).step([1.0], -2.5, obs=[0.0], action=0)
    lines = exod("status", "[red]a[/red]", "--connect", daemon.endpoint).splitlines()
    assert lines[-1].split()[:5] + lines[-1].split()[-1:] == [
        "[red]a[/red]",
        "control",
        "explore",
        "warm-up",
        "1",
        "-2.5",
    ]


def test_sparklines_span_their_own_range():
    assert sparkline([None, 0.0, 7.0, 3.0]) == " ▁█▄"
    assert sparkline([5.0, 5.0]) == "▁▁"


def test_a_simulator_rides_through_a_restart(tmp_path):
    with Daemon(tmp_path, learner="none", tracker="none") as daemon:
        client = daemon.client()
        command = ["sim", "toy", "--steps", "600", "--rate", "300", "--connect", daemon.endpoint]
        with subprocess.Popen([sys.executable, "-m", "exod", *command]) as simulator:
            eventually(lambda: client.status()["totals"]["decisions"] > 10)
            daemon.kill()
            daemon.start()
        assert simulator.returncode == 0
        assert client.status("toy")["steps"] == 600


def test_the_demo_draws_its_picture(exod):
    printed = exod("demo", "--steps", 1000)
    assert float(printed.partition("true wind")[2].split()[0]) > 0.5
    assert [path.read_bytes()[:4] for path in Path().iterdir()] == [b"\x89PNG"]
