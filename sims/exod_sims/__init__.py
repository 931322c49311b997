"""Seeded simulators of plants that drift."""

from importlib import import_module
from typing import Any

lazy from exod_sims.plant import Plant

# Named by path, so that listing the plants imports none of them.
PLANTS = {
    "toy": "toy.Toy",
    "wind": "pendulum.Wind",
    "envelope": "pendulum.Envelope",
    "gale": "pendulum.Gale",
    "gusts": "pendulum.Gusts",
    "calm": "pendulum.Calm",
    "hidden-speed": "hidden_speed.HiddenSpeed",
    "antenna": "antenna.Antenna",
    "dryer": "dryer.Dryer",
    "column": "column.Column",
    "maze": "maze.Maze",
    "chain": "chain.Chain",
}


def make(name: str, seed: int = 0, **options: Any) -> Plant:
    module, _, plant = PLANTS[name].partition(".")
    return getattr(import_module(f"{__name__}.{module}"), plant)(seed, **options)
