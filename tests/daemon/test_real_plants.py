"""Names, inputs, setpoints and bad readings, through the socket and through replay."""

import json
import math
from itertools import pairwise

import numpy as np
import polars as pl
import pytest

from exod import Controller
from exod.errors import InputError
from exod_protocol import Refused
from exod_sims import make
from tests.daemon.harness import Daemon, eventually

DESCRIPTION = {
    "names": {"obs": ["air", "<b>outdoor"], "actions": ["heater"]},
    "inputs": [1],
    "objective": {"targets": [0], "tolerance": [0.5]},
}
STUCK = range(1300, 1400)


def dryer_log(steps=1500):
    """With an input, some readings missing, and the air's sensor stuck for a while."""
    plant, rng, rows = make("dryer", 100), np.random.default_rng(0), []
    obs, info = plant.reset()
    for step in range(steps):
        air = rows[STUCK[0]]["air"] if step in STUCK[1:] else float(obs[0])
        air = None if step % 50 == 7 and step not in STUCK else air
        row = {"air": air, "outdoor": rng.normal(), "wanted": info["setpoints"][0]}
        rows.append(row | {"heater": (action := plant.own_action())[0]})
        obs, *_, info = plant.step(action)
    return rows


def test_a_live_process_is_described_tracked_and_exported(tmp_path, exod):
    rows = dryer_log()
    with Daemon(tmp_path) as daemon:
        client = daemon.client()
        assert {"names", "inputs", "setpoints", "missing", "suspect"} < {*client.ping()["features"]}
        stream = client.open("d", 2, [0, 50, 100], mode="observe", **DESCRIPTION)
        stream.reset([rows[0]["air"], None], setpoints=rows[0]["wanted"])
        for step, (last, row) in enumerate(pairwise(rows[: STUCK[-1]]), 1):
            obs = [row["air"], row["outdoor"]]
            decision = stream.step(obs, action=last["heater"], setpoints=[row["wanted"]])
            assert decision.action is not None
            if 1000 < step <= STUCK[0]:
                assert (decision.verdict, decision.suspect) == ("drift", [])
        assert (decision.verdict, decision.suspect) == ("too_little_information", [0])
        status = client.status("d")
        assert status["faults"] == {"air": "stuck"} and status["setpoints"] == {
            "air": row["wanted"]
        }
        assert status["models"][0]["names"] == DESCRIPTION["names"]
        (response,) = status["models"][0]["responses"]
        assert abs(response["dead_time"] - 9) <= 1 and response["source"] == "heater"
        shown = exod("status", "--connect", daemon.endpoint)
        assert "the sensor air is stuck" in shown and "air answers heater after a dead" in shown
        assert eventually(lambda: daemon.events("sensor_suspect"))[0]["sensor"] == "air"
        assert 'exod_stream_suspect{model="d",sensor="air",stream="d"} 1.0' in daemon.get()
    exod("export", "d", "--state", daemon.state, "--out", "d.csv")
    assert pl.read_csv("d.csv")["next_obs_0"].null_count() == sum(
        r["air"] is None for r in rows[: STUCK[-1]]
    )
    assert exod.findings("d.csv")["reproduced"]


def test_wild_rewards_are_logged(tmp_path):
    with Daemon(tmp_path) as daemon:
        stream = daemon.client().open("w", 1, [0, 1], settings={"tracker": "none"})
        stream.reset([0.0])
        for step in range(300):
            stream.step([math.sin(step)], 9999.0 if step < 3 else math.cos(step))
        (event,) = eventually(lambda: daemon.events("wild_rewards"))
        assert event["model"] == "w" and event["level"] == "warning"


def test_a_log_is_replayed_with_its_inputs_targets_and_faults(exod):
    pl.DataFrame(dryer_log()).write_csv("dryer.csv")
    columns = "--action", "heater", "--input", "outdoor", "--target", "air=wanted"
    found = exod.findings("dryer.csv", *columns)
    assert (found["conclusion"], found["counts"]["transitions"]) == ("drift", 1499)
    assert found["columns"]["obs"] == ["air", "outdoor"]
    ((sensor, kind, readings, first, _),) = (fault.values() for fault in found["faults"])
    assert (sensor, kind, readings, first["step"]) == ("air", "stuck", 99, STUCK[0])
    assert "The sensor air was stuck" in exod("replay", "dryer.csv", *columns).replace("'", "")


def test_a_reopened_model_takes_new_names_but_no_new_inputs(tmp_path):
    with Daemon(tmp_path) as daemon:
        client = daemon.client()
        client.open("d", 2, [0, 1]).reset([0, 0])
        stream = client.open("d", 2, [0, 1], names={"obs": ["a", "b"]}, objective={"targets": [1]})
        stream.step([0, None], 0.0, setpoints=3)
        assert client.open("d", 2, [0, 1]).seq == 2
        for other in ({"inputs": [0]}, {"objective": {"targets": [0]}}):
            with pytest.raises(Refused) as refusal:
                client.open("d", 2, [0, 1], **other)
            assert refusal.value.code == "mismatch"
    with Daemon(tmp_path) as daemon:
        assert daemon.client().status("d")["setpoints"] == {"b": 3.0}


@pytest.mark.parametrize(
    ("description", "cause"),
    [
        ({"names": ["a", "b"]}, "names: expected a map"),
        ({"names": {"ob": ["a", "b"]}}, "obs"),
        ({"names": {"obs": ["a"]}}, "expected 2 names"),
        ({"names": {"obs": ["a", "a"]}}, "twice"),
        ({"names": {"actions": [3]}}, "must be a string"),
        ({"inputs": [2]}, "from 0 to 1"),
        ({"inputs": [True, False]}, "indexes"),
        ({"inputs": [0, 1]}, "at least one"),
        ({"objective": {}}, "objective.targets"),
        ({"objective": {"targets": [0]}, "inputs": [0]}, "not inputs"),
        ({"objective": {"targets": [0], "tolerance": [0]}}, "positive"),
    ],
    ids=json.dumps,
)
def test_a_bad_description_is_refused_by_name(description, cause):
    with pytest.raises(InputError, match=cause):
        Controller(2, [0, 1], **description)


@pytest.mark.parametrize("tracker", ["filter", "none"])
def test_only_nil_is_a_missing_reading_and_no_nan_reaches_the_policy(tracker):
    controller = Controller(
        2, [0, 1], settings={"tracker": tracker, "learner": "qnet"}, objective={"targets": [0]}
    )
    controller.reset([None, 1.0])
    for bad, cause in (
        ({"next_obs": [math.nan, None]}, "is nil"),
        ({"setpoints": [1, 2]}, "1 number"),
    ):
        with pytest.raises(InputError, match=cause):
            controller.step(**{"next_obs": [0, 0], "reward": 0} | bad)
    with pytest.raises(InputError, match="row 1: next_obs"):
        controller.step_many([[0, None]] * 2, [0, 0], [[0, 0], [math.nan, None]], [0, 0])
    assert controller.samples == 0
    controller.step([2.0, None], 0.0)
    controller.step_many([[2.0, None]], [1], np.ma.masked_invalid([[math.nan, 5.0]]), [0.0])
    assert controller.memory.rows.next_state[:2, :2].tolist() == [[2, 1], [2, 5]]
    assert controller.summary().breaks == 0
    with pytest.raises(InputError, match="no targets"):
        Controller(1, [0, 1]).reset([0], setpoints=[1])
