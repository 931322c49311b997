"""Compiles every kernel, or loads it from the cache, so that no reply waits for the compiler."""

import numpy as np

from exod.control.controller import Controller
from exod.control.samples import Sample
from exod.learning.gp import precompile as gp
from exod.learning.network.qlearner import FIRST_LESSON
from exod.numeric.random import generator, uniform
from exod.tracking import precompile as tracking


def precompile() -> None:
    for part in PARTS:
        part()


def precompile_control() -> None:
    uniform(generator(0))
    untracked = {"tracker": "none"}
    Controller(1, {"directions": 2}, settings=untracked | {"learner": "none"}).reset([0.0])
    rising = np.linspace(0.0, 1.0, FIRST_LESSON + 3)
    for learner in ("none", "qnet"):
        controller = Controller(1, [0.0, 1.0], settings=untracked | {"learner": learner})
        controller.step_many(rising, np.zeros_like(rising), rising, rising)
        controller.step_batch([Sample(0, [np.nan], 0.0)])


# Each can be compiled in a process of its own.
PARTS = (tracking.precompile, gp.precompile, precompile_control)
