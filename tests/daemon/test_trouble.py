"""Trouble is survived, and shown."""

import errno
import itertools
import json
import os
import subprocess
import sys
import time
from urllib.error import HTTPError

import msgpack
import pytest

from exod import Controller
from exod.control.loop import run
from exod.daemon import log
from exod.daemon.hosting import archive, host
from exod.estimation import tracker
from exod.policies.gp import values
from exod.storage import files
from exod.storage.journal import record_payload
from exod.storage.records import framed
from exod.storage.snapshot import read_snapshot
from tests.daemon.bench import ACTIONS, QUICK, Bench, code, sample
from tests.daemon.harness import Daemon, eventually
from tests.gp.test_in_controller import Mimic
from tests.storage.history import History
from tests.storage.test_upgrades import unpacked


@pytest.fixture
def events(monkeypatch):
    """The log lines of one event, for a daemon in this process."""
    monkeypatch.setattr(log, "_lines", lines := log.Queue())
    return lambda name: [e for e in map(json.loads, list(lines.queue)) if e["event"] == name]


def series(daemon, name):
    return {s.labels.get("stream"): s.value for s in daemon.samples() if s.name == name}


def rewrite_journal(bench, change):
    """As another version might have written it."""
    folder = bench.store.folder("a")
    records = [change(*record) for record in History(folder).records()]
    payloads = (
        record_payload(t, msgpack.packb(ask), msgpack.packb(got)) for t, ask, got in records
    )
    folder.journal(0).write_bytes(b"".join(map(framed, payloads)))


def test_after_an_inexact_recovery_the_action_is_the_one_that_was_sent(benches, events):
    bench = benches(max_action_change=1)
    bench.open(actions=list(range(50)))
    ours = bench.run(1, 5)[-1]["action"]
    sent = (ours + 25) % 50
    bench.crash()
    rewrite_journal(
        bench, lambda t, ask, got: (t, ask, got | {"action": sent} if got["seq"] == 5 else got)
    )
    bench.start()
    assert bench.run(5, 5)[0]["action"] == sent and events("recovery_inexact")
    assert abs(bench.run(6, 6)[0]["action"] - sent) <= 1
    assert bench.ask("status", "a")["last_action"] == [sent]


def test_a_mask_in_an_old_journal_does_not_strand_the_model(bench, events):
    bench.open(), bench.run(1, 1)
    reply = bench.ask(**sample(2) | {"allowed": [0, 1]})
    bench.crash()
    mask = {"allowed": [False, True, 1]}
    rewrite_journal(bench, lambda t, ask, got: (t, ask | mask if "allowed" in ask else ask, got))
    bench.start()
    assert bench.ask(**sample(2) | mask) == reply and not events("recovery_inexact")
    assert code(bench.ask(**sample(3) | mask)) == "bad_value"


def test_a_limit_below_the_spacing_is_refused_and_unloads_nothing(benches):
    bench, held = benches(), {"max_action_change": 0.5}
    bench.open("a", model="m")
    for reply in (bench.open("b", model="m", settings=held), bench.open("c", settings=held)):
        assert code(reply) == "bad_value" and "gap of 1 " in reply["error"]["message"]
    assert list(bench.host.loaded) == ["m"] and dict(bench.store.rosters()) == {"m": {"a"}}
    assert code(benches(**held).open()) == "bad_value"


def test_a_stored_limit_below_the_spacing_still_loads_and_is_logged(tmp_path, events, exod):
    recipe, bench = unpacked("format-1", "held", tmp_path)["recipe"], Bench(tmp_path / "state")
    actions = {"low": -3, "high": 3, "levels": 13}
    assert bench.open("held", actions=actions, settings=recipe["settings"])["seq"] > 300
    assert "gap of 0.5" in events("action_held")[0]["detail"]
    bench.crash()
    assert exod.findings("held", "--state", "state", "--no-learn")["counts"]["transitions"] == 300


def test_a_limit_reaches_a_continuous_model_from_open_and_from_the_daemon(benches):
    bench, continuous = benches(learner="gpsarsa"), {"actions": {"low": 0, "high": 9}, "model": "m"}

    def greatest_change(stream, first):
        actions = [reply["action"] for reply in bench.run(first, first + 30, stream)]
        return max(abs(after - before) for before, after in itertools.pairwise(actions))

    bench.open("a", **continuous), bench.open("b", **continuous | {"model": "b"})
    assert greatest_change("a", 1) > 2
    bench.open("c", **continuous, settings={"max_action_change": 1})
    assert greatest_change("a", 32) == pytest.approx(1) and not bench.host.model_failures
    bench.restart(max_action_change=0.25)
    assert greatest_change("b", 1) == pytest.approx(0.25)


@pytest.mark.parametrize(
    ("part", "module", "function", "settings"),
    [
        ("tracker", tracker, "fit_sample", {"tracker": "filter", "first_fit": 100}),
        ("policy", values, "refit", {"learner": "gpsarsa"}),
    ],
)
def test_a_failed_fit_is_logged_and_survives_a_reload(
    benches, events, monkeypatch, part, module, function, settings
):
    monkeypatch.setattr(module, function, lambda *_: {}["unexpected"])
    bench = benches(**settings)
    bench.open()
    assert not any(map(code, bench.run(1, 260)))
    (event,) = events("fit_failed")
    assert (event["model"], event["part"], event["cause"]) == ("a", part, "KeyError('unexpected')")
    assert bench.service.tally.failed_fits == 1 and "Traceback" in event["trace"]
    bench.restart()
    assert not any(map(code, bench.run(261, 270))) and not bench.host.model_failures
    monkeypatch.undo()
    last = bench.run(271, 700)[-1]
    assert last["phase"] == "online" and (part == "tracker" or last["value"] is not None)


def test_a_failed_fit_is_a_warning_in_python(monkeypatch, caplog):
    monkeypatch.setattr(tracker, "fit_sample", lambda *_: 1 / 0)
    run(Mimic(), Controller(1, ACTIONS, settings={"learner": "none", "first_fit": 100}), 210)
    assert "a fit of the tracker failed: ZeroDivisionError" in caplog.text


def test_a_failed_sync_is_cleared_only_by_a_new_checkpoint(bench, monkeypatch):
    def failing(path):
        raise OSError(errno.EIO, os.strerror(errno.EIO))

    monkeypatch.setattr(host, "RETRY_SECONDS", 0)
    bench.open()
    with monkeypatch.context() as patch:
        patch.setattr(archive, "sync", failing)
        bench.run(1, 9)
        eventually(lambda: bench.ask("status")["trouble"])
        bench.host.sweep(), bench.settle()
        assert bench.ask("status")["trouble"][0]["kind"] == "sync"
    bench.run(10, 20)
    eventually(lambda: not bench.host.archive.unsynced)
    time.sleep(archive.SYNC_SECONDS)
    assert bench.ask("status")["trouble"]
    eventually(lambda: bench.host.sweep() or not bench.ask("status")["trouble"])
    checkpoints = bench.store.folder("a").checkpoints()
    assert read_snapshot(checkpoints[21])["streams"][0]["seq"] == 20


def test_macos_flushes_the_drives_cache(tmp_path, monkeypatch):
    import fcntl

    calls = []
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda descriptor, command: calls.append(command))
    files.replace(tmp_path / "file", [b"data"])
    assert calls == [51, 51]  # the file, and its folder


@pytest.mark.parametrize("every", [7, 1000])
def test_a_missing_newest_journal_is_reported(benches, events, every):
    bench = benches(checkpoint_every=every)
    bench.open(), bench.run(1, 10), bench.settle(), bench.restart()
    assert bench.open()["seq"] == 10 and not events("journal_missing")
    bench.crash()
    journals = bench.store.folder("a").journals()
    bench.store.folder("a").journal(7 if every == 7 else 0).unlink()
    for position in journals.keys() - {0, 7}:
        journals[position].unlink(), bench.store.folder("a").checkpoint(position).unlink()
    bench.start()
    assert bench.open()["seq"] == (6 if every == 7 else 0)
    assert "is missing" in events("journal_missing")[0]["detail"]
    assert bench.host.archive.failures["journal"] == 1


def test_dropped_history_is_logged(benches, events):
    bench = benches(checkpoint_every=10, history_mb=0.001)
    bench.open()
    for seq in range(1, 60):
        bench.run(seq, seq), bench.settle()
    last = events("history_dropped")[-1]
    assert (last["model"], last["records"]) == ("a", min(bench.store.folder("a").journals()))


def test_breaks_and_absent_streams_show_in_the_metrics(tmp_path):
    seen = "exod_stream_last_seen_timestamp_seconds"
    with Daemon(tmp_path, **QUICK) as daemon:
        streams = daemon.client().open_many(["gone", "back", "closed"], 2, ACTIONS)
        for stream in streams:
            stream.reset([0, 0]), stream.step([1, 1], 0, obs=[0, 0])
        streams[0].step([2, 2], 0, obs=[5, 5]), streams[0].reset([7, 7])
        assert series(daemon, "exod_stream_breaks_total") == {"gone": 1, "back": 0, "closed": 0}
        assert series(daemon, "exod_fit_failures_total") == {None: 0}
        streams[2].close()
        before, file = series(daemon, seen), daemon.state / "sightings"
        eventually(lambda: file.exists() and len(msgpack.unpackb(file.read_bytes())) == 2)
        daemon.kill(), daemon.start()
        assert series(daemon, seen) == pytest.approx(before, abs=2, rel=0)
        streams[1].step([1, 1], 0)
        assert series(daemon, seen)["back"] > before["back"]
        assert daemon.stop() == 0
        assert set(series(daemon.start(), seen)) == {"gone", "back"}
        streams[0].close()
        assert set(series(daemon, seen)) == {"back"}


def test_more_models_than_descriptors_are_all_served(tmp_path):
    names = [f"m{index}" for index in range(60)]  # at two descriptors each
    with Daemon(tmp_path, prefix=["prlimit", "--nofile=100:100"], **QUICK) as daemon:
        client = daemon.client()
        streams = client.open_many(names, 2, ACTIONS)
        client.reset_many(streams, [[0, 0]] * len(names))
        assert [stream.step([1, 1], 0).seq for stream in streams] == [2] * len(names)
        assert daemon.get("/readyz") == "ok\n" and not client.status()["trouble"]
        assert daemon.events("model_unloaded")[0]["reason"] == "descriptors"


def test_clients_that_take_every_descriptor_do_not_stop_the_daemon(tmp_path):
    with Daemon(tmp_path, prefix=["prlimit", "--nofile=100:100"], **QUICK) as daemon:
        stream = daemon.client().open("a", 2, ACTIONS)
        stream.reset([0, 0])
        crowd = [daemon.client() for _ in range(100)]
        time.sleep(host.GRACE_SECONDS + 1)  # by when a resting model makes it look at its memory
        assert stream.step([1, 1], 0).seq == 2
        for client in crowd:
            client.close()
        eventually(lambda: not daemon.client().status()["trouble"])
        assert daemon.client().open("b", 2, ACTIONS).seq == 0 and daemon.stop() == 0


def test_a_read_only_state_folder_is_not_ready(tmp_path):
    unprivileged = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    with Daemon(tmp_path, prefix=unprivileged, **QUICK) as daemon:
        assert daemon.get("/readyz") == "ok\n"
        subprocess.run(["chmod", "-R", "a-w", daemon.state], check=True)
        try:
            with pytest.raises(HTTPError, match="503") as refused:
                daemon.get("/readyz")
            assert b"cannot write to the state folder" in refused.value.read()
            daemon.kill(), daemon.launch()
            assert daemon.process.wait(60) == 1
            said = f"exod: cannot write to the state folder {daemon.state}: Permission denied\n"
            assert daemon.log.read_text() == said
        finally:
            subprocess.run(["chmod", "-R", "u+w", daemon.state], check=True)
