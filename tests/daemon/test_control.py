"""From a log to shadow to control, through the commands and the socket."""

import json

import numpy as np
import polars as pl
import pytest

from exod_protocol import Refused
from exod_sims import make
from tests.daemon.harness import Daemon, eventually

COLUMNS = "--action", "heater", "--target", "air=wanted"
RANGE = {"low": 0, "high": 100}


def write_log(path, steps=1200, **options):
    plant, rows = make("dryer", 100, **options), []
    obs = plant.reset()[0]
    for _ in range(steps):
        row = {"air": obs[0], "wanted": plant.setpoints[0], "heater": plant.own_action()[0]}
        obs, reward, *_ = plant.step(row["heater"])
        rows.append(row | {"earned": reward})
    pl.DataFrame(rows).write_csv(path)


def drive(stream, plant, steps):
    """Returns the last decision, and each reading."""
    decision, readings = stream.reset(plant.reset()[0], setpoints=plant.setpoints), []
    for _ in range(steps):
        readings.append(plant.step(decision.action)[0][0])
        decision = stream.step(readings[-1], setpoints=plant.setpoints)
    return decision, np.array(readings)


def test_a_log_gets_a_forecast_and_its_model_takes_control(tmp_path, exod):
    write_log("dryer.csv")
    options = *COLUMNS, "--limit", "air=:126", "--actions", json.dumps(RANGE)
    found = exod.findings("dryer.csv", *options, "--save-model", "d.exod", "--report", "d.html")
    assert found["forecast"]["low"] <= found["forecast"]["ratio"] <= found["forecast"]["high"]
    assert found["forecast_reason"] is None and found["columns"]["limit"] == ["air=:126"]
    page = (tmp_path / "d.html").read_text()
    assert "times the present controller" in page and "with exod" in page and "high limit" in page
    with Daemon(tmp_path) as daemon:
        exod("model", "import", "d.exod", "--state", daemon.state)
        client, plant = daemon.client(), make("dryer", 101, setpoint_steps=10**6)
        plant.setpoint_range = [135.0], [135.0 + 1e-9]
        stream = client.open("line", 1, RANGE, model="d")
        decision, readings = drive(stream, plant, 200)
        assert decision.source == "policy" and 122 < readings[100:].mean() < readings.max() < 126.5
        changed = stream.configure(objective={"limits": [{"obs": 0, "high": 20}]})["objective"]
        assert changed == {"targets": [0], "limits": [{"obs": 0, "high": 20}]}
        assert drive(stream, plant, 30)[0].unmet == [0]
        assert eventually(lambda: daemon.events("limit_unmet"))[0]["stream"] == "line"
        assert 'exod_stream_limit_high{model="d",sensor="air",stream="line"} 20.0' in daemon.get()
        assert "the limit on air is not being met" in exod("status", "--connect", daemon.endpoint)
        with pytest.raises(Refused, match="low below high"):
            stream.configure(objective={"limits": [{"obs": 0, "low": 9, "high": 1}]})


@pytest.mark.parametrize(
    "columns",
    [
        (*COLUMNS, "--actions", json.dumps(RANGE)),
        ("--obs", "air", "--action", "heater", "--reward", "earned", "--actions=0,50,100"),
    ],
    ids=["predictive", "qnet"],
)
def test_a_quiet_log_is_not_ready_until_it_is_forced(tmp_path, exod, columns):
    write_log("quiet.csv", 700, setpoint_steps=10**6)
    found = exod.findings("quiet.csv", *columns, "--save-model", "q.exod")
    assert found["forecast"] is None and found["forecast_reason"]
    actions = RANGE if "--target" in columns else [0, 50, 100]
    with Daemon(tmp_path) as daemon:
        exod("model", "import", "q.exod", "--state", daemon.state)
        client = daemon.client()
        with pytest.raises(Refused, match="force") as refusal:
            client.open("line", 1, actions, model="q")
        assert refusal.value.code == "not_ready" and not client.status()["streams"]
        stream = client.open("line", 1, actions, model="q", mode="observe")
        with pytest.raises(Refused, match="fallback"):
            stream.configure(mode="control")
        assert stream.configure(mode="control", force=True)["mode"] == "control"
        daemon.kill()
    with Daemon(tmp_path) as daemon:
        assert daemon.client().open("line", 1, actions)
        assert daemon.client().status("line")["mode"] == "control"


def test_a_handover_has_a_forecast_and_replays_exactly(tmp_path, exod):
    with Daemon(tmp_path) as daemon:
        exod("sim", "dryer", "--steps", 1100, "--handover", 900, "--connect", daemon.endpoint)
        status = daemon.client().status("dryer")
        assert (status["source"], status["in_charge"], status["reason"]) == ("policy", True, None)
        assert status["forecast"] == status["models"][0]["forecast"]
        assert status["forecast"]["ratio"] < 0.7
        assert 'exod_stream_source{model="dryer",stream="dryer"} 0.0' in daemon.get()
    exod("export", "dryer", "--state", daemon.state, "--out", "d.csv")
    assert pl.read_csv("d.csv")["source"][[10, -1]].to_list() == ["fallback", "policy"]
    for found in (exod.findings("dryer", "--state", daemon.state), exod.findings("d.csv")):
        assert found["reproduced"] and found["forecast"]["ratio"] < 0.7
