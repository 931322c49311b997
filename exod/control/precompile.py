"""Compiles every kernel, or loads it from the cache, so that no reply waits for the compiler."""

import numpy as np

from exod.control.controller import Controller
from exod.estimation import precompile as tracking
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


# Each can be compiled in a process of its own.
PARTS = (tracking.precompile, gp.precompile, precompile_control)
