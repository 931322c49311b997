"""Paths, and running the outside programs that check the deployment files."""

import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
NODE_MODULES = Path(__file__).parent / "node_modules"


def attempt(*command, **options):
    """The finished process, with both of its outputs in `stdout`."""
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.run(list(map(str, command)), text=True, timeout=240, **streams, **options)


def run(*command, **options):
    """What the command prints. It must succeed."""
    done = attempt(*command, **options)
    assert done.returncode == 0, done.stdout
    return done.stdout
