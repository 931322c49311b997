"""Compiles every kernel, or loads it from the cache, so that no reply waits for the compiler."""

import numpy as np

from exod.control.controller import Controller
from exod.control.samples import Sample
from exod.tracking import precompile as tracking


def precompile() -> None:
    tracking.precompile()
    Controller(1, {"directions": 2}, settings={"learner": "none"}).reset([0.0])
    for learner in ("none", "qnet"):
        exercise(Controller(1, [0.0, 1.0], settings={"learner": learner, "tracker": "none"}))


def exercise(controller: Controller) -> None:
    rising = np.linspace(0.0, 1.0, 4)
    controller.step_many(rising, np.zeros(4), rising, rising)
    controller.step_batch([Sample(0, [np.nan], 0.0)])
