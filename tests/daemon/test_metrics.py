import numpy as np
import pytest

from exod.control.controller import Controller
from exod.daemon.monitoring.stream_metrics import (
    StreamReading,
    Tracking,
    stream_metrics,
    tracking_state,
)
from tests.daemon.harness import Daemon

QUICK = {"learner": "none"}


def summary(phase="online", drift=True, verdict="drift", **facts):
    blank = Controller(1, [0, 1], settings=QUICK).summary()
    decision = blank.decision._replace(phase=phase, drift=drift, verdict=verdict)
    return blank._replace(decision=decision, **facts)


@pytest.mark.parametrize(
    ("facts", "state"),
    [
        ({"phase": "warmup"}, Tracking.WARMING_UP),
        ({"drift": False, "error": 1.9, "blind_error": 1.9}, Tracking.NO_DRIFT),
        ({"drift": False, "verdict": "too_little_information"}, Tracking.TOO_LITTLE_INFORMATION),
        ({"error": 59.0, "blind_error": 2200.0}, Tracking.TRACKING),
        ({"error": 217.0, "blind_error": 175.0}, Tracking.LOST),
        ({"drift": False, "error": 43.0, "blind_error": 43.0}, Tracking.LOST),
    ],
)
def test_tracking_verdict(facts, state):
    assert tracking_state(summary(**facts)) == state


def test_gain_is_over_the_streams_own_baseline_or_else_its_models():
    warmed = {"recent_reward": -2.0, "baseline_steps": 10, "baseline_reward_sum": -50.0}
    readings = [
        StreamReading("first", "a", 0.0, summary(**warmed)),
        StreamReading("joined", "a", 0.0, summary(recent_reward=-6.0)),
        StreamReading("watched", "b", 0.0, summary(mode="observe", **warmed)),
        StreamReading("alone", "c", 0.0, summary(recent_reward=-6.0)),
    ]
    family = next(f for f in stream_metrics(readings) if f.name == "exod_stream_reward_gain")
    assert {s.labels["stream"]: s.value for s in family.samples} == {"first": 3.0, "joined": -1.0}


def test_series_match_the_replies_are_capped_and_vanish_with_the_stream(tmp_path):
    names, rng = ['cell "7"\\ü', "b", "c"], np.random.default_rng(0)
    with Daemon(tmp_path, max_metric_streams=2) as daemon:
        streams = [daemon.client().open(name, 1, [-1, 1], settings=QUICK) for name in names]
        for stream in streams:
            stream.reset([0.0])
        level, decision = 0.0, streams[0].reset([0.0])
        for t in range(1200):
            action = decision.action
            level = 0.5 * level + action + np.sin(t / 50) + 0.05 * rng.standard_normal()
            decision = streams[0].step([level], 0.25)
        samples = daemon.samples()
        own = {s.name: s.value for s in samples if s.labels.get("stream") == names[0]}
        assert [own["exod_stream_exo"]] == decision.exo
        assert [own["exod_stream_exo_std"]] == decision.exo_std
        assert (own["exod_stream_steps_total"], own["exod_stream_reward"]) == (1200, 0.25)
        assert own["exod_stream_action"] == action
        assert own["exod_stream_tracking_state"] == Tracking.TRACKING
        assert all(sample.name.startswith("exod_") for sample in samples)
        assert [s.value for s in samples if s.name == "exod_streams"] == [3]
        assert {s.labels.get("stream") for s in samples} == {None, *names[:2]}
        streams[0].close()
        assert {s.labels.get("stream") for s in daemon.samples()} == {None, *names[1:]}
