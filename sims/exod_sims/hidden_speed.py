"""Li et al., section 5.2: a pendulum without wind, of which only the angle is seen."""

import math
from typing import Any

import numpy as np

from exod_sims.pendulum import Wind
from exod_sims.plant import Vector


class HiddenSpeed(Wind):
    """The hidden value is the speed. It answers to the action, so it is not truly exogenous."""

    obs_dim = 1

    def __init__(self, seed: int = 0, **options: Any) -> None:
        super().__init__(seed, force=0.0, **options)

    def reward(self, action: float) -> float:
        return math.exp(-(self.angle**2) / 20 - self.speed**2 / 4000)

    def observe(self) -> Vector:
        error = self.rng.normal(0.0, self.sensor_noise) if self.sensor_noise else 0.0
        return np.array([self.angle + error])

    def hidden(self) -> float:
        return self.speed
