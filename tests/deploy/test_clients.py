"""The example clients against a real daemon."""

import io

import numpy as np
import pytest

from tests.daemon.harness import Daemon
from tests.deploy.tools import ROOT, attempt, run

EXAMPLES = ROOT / "protocol" / "examples"


@pytest.fixture(params=["c", "node"])
def language(request):
    return request.param


@pytest.fixture
def client(language, tmp_path):
    if language == "node":
        return ["node", EXAMPLES / "node" / "client.js"]
    flags = run("pkg-config", "--cflags", "--libs", "libzmq", "msgpack").split()
    strict = ["-Wall", "-Wextra", "-Werror", "-fsanitize=undefined", "-fno-sanitize-recover"]
    run("cc", *strict, EXAMPLES / "c" / "client.c", "-o", tmp_path / "client", *flags, "-lm")
    return [tmp_path / "client"]


def test_the_client_controls_resumes_and_reports_a_refusal(tmp_path, language, client):
    with Daemon(tmp_path) as daemon:
        table = np.loadtxt(io.StringIO(run(*client, daemon.endpoint, 3000)), comments=["#", "step"])
        _, room, outside, exo = table[-20:].T
        assert abs(np.corrcoef(outside, exo)[0, 1]) > 0.9
        assert np.abs(room - 20).mean() < 1.5

        run(*client, daemon.endpoint, 10)
        name, python = f"room-{language}", daemon.client()
        same = python.open(name, 1, [0, 1, 2, 3, 4])
        assert same.seq == 3012

        same.close(delete=True)
        python.open(name, 2, [0, 1])
        refused = attempt(*client, daemon.endpoint, 10)
        assert refused.returncode == 1
        assert "mismatch" in refused.stdout
