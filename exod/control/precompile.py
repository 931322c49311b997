"""Compiles every kernel, or loads it from the cache, so that no reply waits for the compiler."""

from typing import Any

import numpy as np

from exod.control.controller import Controller
from exod.estimation import precompile as tracking
from exod.numeric.filters import first_order
from exod.numeric.random import generator, uniform
from exod.plant.samples import Sample
from exod.policies.gp import precompile as gp
from exod.policies.qnet.qlearner import FIRST_UPDATE


def precompile() -> None:
    for part in PARTS:
        part()


def precompile_control() -> None:
    uniform(generator(0))
    untracked = {"tracker": "none"}
    Controller(1, {"directions": 2}, settings=untracked | {"learner": "none"}).reset([0.0])
    rising = np.linspace(0.0, 1.0, FIRST_UPDATE + 3)
    for learner in ("none", "qnet"):
        controller = Controller(1, [0.0, 1.0], settings=untracked | {"learner": learner})
        controller.step_many(rising, np.zeros_like(rising), rising, rising)
        controller.step_batch([Sample(0, [np.nan], 0.0)])


def precompile_predictive() -> None:
    """On a small plant under random actions, for long enough to be given a forecast."""
    rng, steps = np.random.default_rng(0), 520
    action = rng.uniform(-1, 1, steps)
    obs = first_order(np.append(action, 0), 0.0, 0.5, 0.5) + rng.normal(0, 0.01, steps + 1)
    options: Any = {"objective": {"targets": [0]}, "settings": {"first_fit": 410}}
    controller = Controller(1, {"low": -1, "high": 1}, mode="observe", **options)
    controller.step_many(obs[:-1], action, obs[1:], setpoints=np.zeros(steps))
    controller.comparison()()
    controller.tracker.ask_for_fit()


# Each can be compiled in a process of its own.
PARTS = (tracking.precompile, gp.precompile, precompile_control, precompile_predictive)
