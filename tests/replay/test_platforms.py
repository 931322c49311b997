"""What needs no daemon needs no Unix. Windows is imitated by taking away what it lacks."""

import subprocess
import sys

import pytest

from tests.replay.runs import COLUMNS, drifting

WITHOUT_UNIX = """
import os, sys
sys.modules.update(fcntl=None, resource=None, termios=None, pwd=None, grp=None)
del os.sched_yield, os.fdatasync, os.fchown
from exod.cli.main import main
sys.exit(main())
"""


def exod_without_unix(folder, *arguments):
    command = [sys.executable, "-c", WITHOUT_UNIX, *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)


def test_a_log_is_replayed_and_its_model_used_again(tmp_path):
    drifting().head(700).write_csv(tmp_path / "log.csv")
    outputs = ("--report", "r.html", "--out", "out.parquet", "--save-model", "m.exod")
    for more in (outputs, ("--from-model", "m.exod")):
        result = exod_without_unix(tmp_path, "replay", "log.csv", *COLUMNS, *more)
        assert "Drift found" in result.stdout, result.stderr


@pytest.mark.parametrize("command", ["serve", "demo"])
def test_the_daemon_says_what_it_needs(tmp_path, command):
    result = exod_without_unix(tmp_path, command)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "needs Linux or macOS" in result.stderr
