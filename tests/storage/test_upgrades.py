"""What users stored with a released exod opens, goes on as well as before, and exports.

Each sample is tried as it is, which refits its tracker, and as if its learners had been rewritten.
"""

import json
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

import gymnasium
import msgpack
import numpy as np
import polars as pl
import pytest

from exod.bridges.drift import Drift, Drifting
from exod.bridges.wrapper import WithEstimate, tracking_controller
from exod.storage.migrations import parts
from exod.storage.snapshot import as_written, read_snapshot, write_snapshot
from exod.storage.transfer import load_controller
from exod.streams.transfer import import_model
from tests.daemon.bench import Bench, sample
from tests.daemon.harness import Daemon
from tests.storage.make_samples import RECIPES
from tests.storage.plants import CONTINUED_STEPS, Plants, scores

SAMPLES = Path(__file__).parent / "samples"
FORMATS = sorted(path.name for path in SAMPLES.iterdir())
REWRITTEN = {"as-is": (), "learners": ("qnet", "gpsarsa", "gptd")}

pytestmark = pytest.mark.parametrize("version", FORMATS)


def unpacked(version, name, folder):
    with tarfile.open(SAMPLES / version / f"{name}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    facts = folder / "facts.json"
    return json.loads(facts.read_text()) if facts.exists() else None


@pytest.fixture(params=["as-is", pytest.param("learners", marks=pytest.mark.retraining)])
def rewritten(request, monkeypatch):
    """A rewritten part has no steps that lead to its version."""
    designs = REWRITTEN[request.param]
    steps = {key: step for key, step in parts.STEPS.items() if key[0] not in designs}
    monkeypatch.setattr(parts, "STEPS", steps)
    return designs


def continued(ask, facts, noise_seed):
    for request, reply in facts["last"].values():
        assert ask(request) == reply
    plants = Plants(ask, facts["recipe"])
    plants.catch_up(facts["actions"], facts["last"])
    plants.reseed(noise_seed)
    return plants, plants.run(CONTINUED_STEPS)


def earns_as_much(runs, before, share):
    """Runs of the old version differ by their spread on the plant's own noise alone."""
    for key in ("reward", "episodes"):
        now, old = np.mean([run[key] for run in runs]), [run[key] for run in before]
        paired = np.mean(old[: len(runs)])
        if now < paired - max(np.ptp(old), share * abs(paired)):
            return False
    return True


def scores_with_other_noise(version, name, noise_seed):
    with TemporaryDirectory() as folder:
        facts, bench = unpacked(version, name, Path(folder)), Bench(Path(folder, "state"))
        if model_file := next(Path(folder).glob("*.exod"), None):
            import_model(bench.store, model_file)
        log = continued(lambda request: bench.send(msgpack.packb(request)), facts, noise_seed)[1]
        bench.crash()
    return scores(log)


def assert_goes_on_as_before(ask, facts, version, name, rewritten=()):
    plants, log = continued(ask, facts, 0)
    now, before = scores(log), facts["continued"]
    share = 0.15 if rewritten else 0.05
    # A refit is another draw of a young learner's luck. One poor run is judged with the others.
    if not earns_as_much([now], before, share):
        others = [scores_with_other_noise(version, name, seed) for seed in range(1, len(before))]
        assert earns_as_much([now, *others], before, share), ([now, *others], before)

    last = max((reply["exo_epoch"], len(reply["exo"])) for _, reply in facts["last"].values())
    first = log[0][-1]
    assert first["exo_epoch"] >= last[0] and len(first["exo"]) >= last[1]
    if last[1] and before[0]["correlation"] > 0.9:
        assert now["correlation"] > before[0]["correlation"] - 0.02
    if last[1] and first["exo_epoch"] == last[0]:
        spread = np.ptp([run["line"] for run in before], axis=0).max()
        assert now["line"] == pytest.approx(before[0]["line"], abs=0.1 + spread)
    return plants.log


@pytest.mark.parametrize("name", RECIPES)
def test_a_state_folder_goes_on(version, name, rewritten, tmp_path, exod):
    facts, bench = unpacked(version, name, tmp_path), Bench(tmp_path / "state")
    folder = bench.store.folder(name)
    old_file = folder.checkpoint(max(folder.checkpoints())).read_bytes()
    log = assert_goes_on_as_before(
        lambda request: bench.send(msgpack.packb(request)), facts, version, name, rewritten
    )

    upgrades = bench.host.loaded[name].model.upgrades
    assert "the tracker was refitted" in upgrades
    if facts["recipe"]["plant"] == "gale":
        assert log[0][-1]["exo_epoch"] == 0
    bench.restart()
    assert bench.ask("status", log[-1][0])["seq"] == log[-1][-1]["seq"]
    assert not bench.host.loaded[name].model.upgrades and not bench.host.archive.repairs
    assert [path.read_bytes() for path in folder.before_upgrade.iterdir()] == [old_file]
    bench.crash()

    exod("export", "--model", name, "--state", bench.store.root, "--out", "all.parquet")
    exported = pl.read_parquet("all.parquet")
    for stream, actions in facts["actions"].items():
        taken = [*actions, *(action for own, action, *_ in log if own == stream)]
        found = exported.filter(stream=stream).select(r"^action_\d$").to_numpy()
        kept = len(found) if "history_mb" in facts["recipe"] else len(taken)
        assert kept > len(taken) - len(actions)
        np.testing.assert_array_equal(found, np.reshape(taken, (len(taken), -1))[-kept:])


def test_a_daemon_logs_the_upgrade_once(version, tmp_path):
    facts = unpacked(version, "fleet", tmp_path)
    with Daemon(tmp_path) as daemon:
        client = daemon.client()
        assert_goes_on_as_before(client.request, facts, version, "fleet")
        (event,) = daemon.events("model_upgraded")
        assert event["model"] == "fleet" and Path(event["old_file"]).is_file()
        assert client.status("closed")["closed"]
        daemon.kill(), daemon.start()
        assert client.status("left")["seq"] > facts["last"]["left"][1]["seq"]
        assert not daemon.events("model_upgraded") and not daemon.events("recovery_inexact")


def test_a_model_file_is_imported_and_loaded(version, rewritten, tmp_path):
    facts, bench = unpacked(version, "files", tmp_path), Bench(tmp_path / "state")
    import_model(bench.store, tmp_path / "model.exod")
    assert_goes_on_as_before(
        lambda request: bench.send(msgpack.packb(request)), facts, version, "files", rewritten
    )
    bench.crash()
    controller = load_controller(f"{tmp_path}/model.exod")
    assert controller.samples == facts["recipe"]["steps"]
    assert controller.reset([0, 0], stream=controller.add_stream()).phase == "online"


def test_an_exported_table_replays_as_a_journal(version, tmp_path, exod):
    facts = unpacked(version, "files", tmp_path)
    findings = exod.findings("export.parquet")
    assert findings["counts"]["transitions"] == facts["recipe"]["steps"]
    assert findings["reproduced"] is not None and findings["drift"]


def test_the_wrappers_snapshot_keeps_its_scale(version, rewritten, tmp_path):
    facts, plant = unpacked(version, "wrapper", tmp_path), gymnasium.make("Pendulum-v1")
    controller = tracking_controller(plant)
    controller.restore(read_snapshot(tmp_path / "tracker.bin"))
    env = WithEstimate(Drifting(plant, Drift("g")), size=1, controller=controller)
    env.reset(seed=0), env.action_space.seed(0)
    pairs = []
    for _ in range(CONTINUED_STEPS):
        obs, _, _, truncated, info = env.step(env.action_space.sample())
        pairs.append((info["hidden"], obs[-1]))
        if truncated:
            env.reset()
    line = np.polyfit(*np.transpose(pairs[50:]), 1)
    assert np.polyval(line, [5, 15]) == pytest.approx(np.polyval(facts["line"], [5, 15]), abs=0.15)
    assert controller.summary(env.stream).decision.exo_epoch == 0


def test_a_retired_setting_does_not_strand_a_model(version, tmp_path):
    unpacked(version, "files", tmp_path)
    stored = as_written(tmp_path / "model.exod")
    stored["settings"]["long_gone"] = 3
    write_snapshot(tmp_path / "model.exod", stored)
    bench = Bench(tmp_path / "state")
    model = import_model(bench.store, tmp_path / "model.exod")
    assert "the setting 'long_gone' is retired" in model.upgrades
    bench.crash()


def test_a_model_with_four_steps_and_no_fit_goes_on(version, tmp_path):
    unpacked(version, "untrained", tmp_path / "state")
    bench = Bench(tmp_path / "state")
    assert [reply["seq"] for reply in bench.run(8, 9)] == [8, 9]
    assert bench.ask(**sample(8))["error"]["expected"] == 10
    bench.crash()
