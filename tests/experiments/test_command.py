"""`exod experiment` in real processes."""

import signal
import subprocess
import sys

import pytest
from distributed import LocalCluster

from exod.cli.main import main

CHAIN = ["chain", "--seeds", "2", "--episodes", "10"]


@pytest.fixture
def experiment(monkeypatch, capsys):
    """Runs the command here, which spares the imports. Gives its exit code, output and errors."""
    monkeypatch.setattr(signal, "signal", lambda *_: None)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["exod", "experiment", *map(str, arguments)])
        return main(), *capsys.readouterr()

    return run


def written(folder):
    return {path.name: path.stat().st_mtime_ns for path in (folder / "runs").glob("*.npz")}


def test_it_resumes_and_a_cluster_gives_the_same_results(experiment, tmp_path):
    local, remote = tmp_path / "local", tmp_path / "remote"
    code, out, progress = experiment(*CHAIN, "--out", local, "--jobs", 1)
    assert code == 0
    assert "| 0.55 " in out
    assert "4 of 4 runs" in progress
    table, before = (local / "chain.csv").read_text(), written(local)

    lost, torn, *kept = before
    (local / "runs" / lost).unlink()
    (local / "runs" / torn).write_bytes(b"PK")
    with LocalCluster(
        host="127.0.0.1",
        n_workers=1,
        threads_per_worker=2,
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        local_directory=str(tmp_path / "dask"),
    ) as cluster:
        for folder in (local, remote):
            code, *_ = experiment(*CHAIN, "--out", folder, "--scheduler", cluster.scheduler_address)
            assert code == 0
            assert (folder / "chain.csv").read_text() == table
    assert all(written(local)[name] == before[name] for name in kept)


def test_an_interrupted_run_keeps_what_was_finished(tmp_path):
    command = [sys.executable, "-m", "exod", "experiment", "chain", "--seeds", "500", "--jobs", "1"]
    with subprocess.Popen([*command, "--out", tmp_path], stderr=subprocess.PIPE, text=True) as run:
        try:
            assert run.stderr.readline() == "chain: 0 of 1000 runs\n"
            assert run.stderr.readline() == "chain: 1 of 1000 runs\n"
        finally:
            run.terminate()
        # Standard error closes only when the workers have gone too.
        assert "Traceback" not in run.communicate(timeout=60)[1]
    assert run.returncode == 130
    assert 1 <= len(written(tmp_path)) < 1000


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["mase"], "did you mean 'maze'"),
        (["maze", "--steps", 500], "use --episodes"),
        (["toy", "--steps", 500], "offline steps"),
        (["toy", "--quick", "--full"], "not both"),
        (["toy", "--methods", "exod,blnd"], "did you mean 'blind'"),
        (["toy", "--set", "discount=2"], "discount"),
        (["toy", "--csv", "demand.csv"], "reads no file"),
        (["antenna", "--csv", "demand.csv"], "none negative"),
        (["chain", "--out", "demand.csv"], "not a folder"),
        (["chain", "--scheduler", "nonsense://"], "--scheduler"),
    ],
)
def test_wrong_input_gets_one_line(arguments, message, experiment, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "demand.csv").write_text("load\n1\n-1\n")
    code, _, errors = experiment(*arguments)
    assert code == 2
    assert message in errors.splitlines()[-1]
