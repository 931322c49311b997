import os

import pytest

# As in the `exod` command. It must be set before NumPy loads.
os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"


@pytest.fixture
def exod(monkeypatch, capsys, tmp_path):
    """The command, run in this process and in a folder of its own."""
    from tests.replay.runs import Command

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "usual-state"))
    return Command(monkeypatch, capsys)
