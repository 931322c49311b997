import pytest

from tests.replay.runs import Command


@pytest.fixture
def exod(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "usual-state"))
    return Command(monkeypatch, capsys)
