"""Logs of a drifting plant, and the command run in this process."""

import json
from functools import cache

import numpy as np
import polars as pl

from exod.cli.main import main


@cache
def drifting(steps=2500, strength=1.0, seed=0):
    """A row holds an observation and the action then taken. The drift acts on `level` alone."""
    rng = np.random.default_rng(seed)
    valve = rng.choice([-1.0, 0.0, 1.0], steps)
    leak = np.sin(np.arange(steps) / 60)
    state = np.zeros((steps, 2))
    for t in range(steps - 1):
        push = np.array([valve[t] + strength * leak[t], valve[t]])
        state[t + 1] = 0.5 * state[t] + push + rng.normal(0, 0.1, 2)
    return pl.DataFrame(
        {"level": state[:, 0], "flow": state[:, 1], "valve": valve, "leak": 20 + 3 * leak}
        | {"earned": -np.abs(np.roll(state[:, 0], -1))}
    )


QUICK = ("--set", "updates=1", "--set", "planning=false")
COLUMNS = ("--obs", "level,flow", "--action", "valve")


class Command:
    def __init__(self, monkeypatch, capsys):
        self.monkeypatch, self.capsys = monkeypatch, capsys

    def __call__(self, *arguments, code=0):
        """What it printed, or its complaint."""
        self.monkeypatch.setattr("sys.argv", ["exod", *map(str, arguments)])
        returned = main()
        printed = self.capsys.readouterr()
        assert returned == code, printed.err
        return printed.err if code else printed.out

    def findings(self, *arguments):
        return json.loads(self("replay", *arguments, "--json"))
