import errno
import os
import shutil
from contextlib import contextmanager

import pytest

from exod.daemon.hosting import host
from exod.errors import ExodError, InputError
from exod.storage.transfer import save_controller
from exod.streams.transfer import delete_model, export_model, import_model
from tests.daemon.bench import code
from tests.storage.history import History


@pytest.fixture
def expected(benches):
    straight = benches()
    straight.open()
    return straight.run(1, 150)


@pytest.fixture
def worn(benches):
    """A stream at seq 100, with several checkpoints behind it."""
    bench = benches(checkpoint_every=30)
    bench.open()
    for seq in range(1, 101):
        bench.run(seq, seq), bench.settle()
    return bench


def newest(files):
    return files[max(files)]


def spoil(path, offset):
    data = bytearray(path.read_bytes())
    data[offset] ^= 0xFF
    path.write_bytes(data)


def test_a_restart_repeats_the_last_reply_and_goes_on_exactly(worn, expected):
    worn.restart()
    assert worn.run(100, 150) == expected[99:]


@pytest.mark.parametrize(("cut", "padding", "seq"), [(5, b"", 99), (0, bytes(4096), 100)])
def test_a_torn_tail_is_cut_off_and_reported(worn, expected, cut, padding, seq):
    journal = newest(worn.store.folder("a").journals())
    journal.write_bytes(journal.read_bytes()[: -cut or None] + padding)
    worn.restart()
    assert worn.run(seq + 1, 110) == expected[seq:110]
    assert worn.host.archive.repairs == 1
    worn.restart()
    assert worn.run(111, 150) == expected[110:]


def test_a_damaged_checkpoint_and_roster_cost_nothing(worn, expected):
    folder = worn.store.folder("a")
    spoil(newest(folder.checkpoints()), 500), spoil(folder.roster, 9)
    worn.restart()
    assert worn.run(100, 150) == expected[99:]
    assert worn.host.archive.repairs == 1 and folder.read_roster() == ("a", {"a"})


def test_a_model_beyond_recovery_says_so_and_can_be_deleted(worn):
    for path in worn.store.folder("a").checkpoints().values():
        spoil(path, 30)
    worn.restart()
    assert code(worn.open()) == "storage" and worn.open("b")["seq"] == 0
    assert worn.ask("status")["trouble"][0]["model"] == "a"
    assert worn.ask("close", "a", delete=True)["deleted"] and worn.open()["seq"] == 0


@contextmanager
def full_disk(monkeypatch, room=20):
    write = os.write

    def short_write(descriptor, data):
        nonlocal room
        if not room:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        data, room = data[:room], 0
        return write(descriptor, data)

    with monkeypatch.context() as patch:
        patch.setattr(os, "write", short_write)
        yield


def test_a_full_disk_refuses_and_damages_nothing(worn, expected, monkeypatch):
    with full_disk(monkeypatch):
        for reply in [*worn.run(101, 101), *worn.run(101, 101), worn.open("b")]:
            assert code(reply) == "storage" and "No space" in reply["error"]["message"]
        assert worn.run(100, 100) == expected[99:100]
        assert worn.ask("status")["trouble"]
    assert worn.run(101, 110) == expected[100:110]
    assert not worn.ask("status")["trouble"] and len(worn.store.folders()) == 1
    worn.restart()
    assert worn.run(111, 150) == expected[110:] and not worn.host.archive.repairs


def test_a_failing_model_is_put_back_and_spares_the_others(worn, expected, monkeypatch):
    monkeypatch.setattr(host, "RETRY_SECONDS", 0)
    worn.open("b")
    worn.host.loaded["a"].model.controller.policy.act = lambda *_: 1 / 0
    assert code(worn.run(101, 101)[0]) == "internal"
    assert worn.run(1, 5, "b")[-1]["seq"] == 5
    assert worn.run(101, 150) == expected[100:]


def test_an_idle_model_is_unloaded_and_comes_back(worn, expected):
    worn.host.loaded["a"].used -= 1e6
    worn.host.sweep()
    assert worn.ask("status")["totals"]["models"] == 0
    assert worn.run(101, 150) == expected[100:]


def redone(history):
    model = history.start()
    return [(model.redo(record)[0], record.reply) for record in history.records()]


def test_the_history_replays_from_the_first_step(worn, expected):
    pairs = redone(History(worn.store.find(stream="a")))
    assert [now for now, _ in pairs[1:]] == [then for _, then in pairs[1:]] == expected[:100]
    assert len(worn.store.folder("a").checkpoints()) == 3


def test_history_is_bounded_and_learned_state_is_not_lost(benches, expected):
    bench = benches(checkpoint_every=10, history_mb=0.005)
    bench.open()
    for seq in range(1, 141):
        bench.run(seq, seq), bench.settle()
        assert bench.store.folder("a").history_bytes() <= 0.005 * 2**20
    history = History(bench.store.folder("a"))
    assert history.position > 0 and all(now == then for now, then in redone(history))
    bench.restart()
    assert bench.run(141, 150) == expected[140:]


def test_a_model_moves_between_running_daemons(worn, benches, expected, tmp_path):
    other, file = benches(), tmp_path / "a.exod"
    export_model(worn.store, "a", file)
    import_model(other.store, file)
    assert other.run(100, 150) == expected[99:]
    with pytest.raises(InputError, match="already"):
        import_model(other.store, file)
    with pytest.raises(ExodError, match="in use"):
        delete_model(worn.store, "a")
    worn.host.unload(worn.host.loaded["a"], "idle"), worn.settle()
    delete_model(worn.store, "a")
    assert worn.open()["seq"] == 0


def test_a_stream_starts_from_a_saved_controller(worn, tmp_path):
    save_controller(worn.host.loaded["a"].model.controller, tmp_path / "file")
    import_model(worn.store, shutil.copy(tmp_path / "file", tmp_path / "warm.exod"))
    assert worn.open("warm")["seq"] == 0
    assert worn.ask("status", "warm")["models"][0]["samples"] == 99
