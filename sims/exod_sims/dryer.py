"""A dryer. The heater warms a wall nine steps later, and only the air behind it is measured."""

from collections import deque
from typing import Any

import numpy as np

from exod_sims.plant import Vector
from exod_sims.process import Process

USUAL_HEAT = 50.0


class Dryer(Process):
    obs_dim = 1
    actions = {"low": [0.0], "high": [100.0]}
    names = {"obs": ["air"], "actions": ["heater"]}
    objective = {"targets": [0]}
    setpoint_range = [105.0], [135.0]
    usual_action = (USUAL_HEAT,)
    proportional_gains, integral_gains = (0.897,), (0.0404,)

    def __init__(
        self, seed: int = 0, *, dead_time: int = 9, sensor_noise: float = 0.15, **options: Any
    ) -> None:
        super().__init__(seed, **options)
        self.dead_time, self.sensor_noise = dead_time, sensor_noise

    def settle(self) -> Vector:
        self.wall = self.air = 60 + 1.2 * USUAL_HEAT
        self.heat = deque([USUAL_HEAT] * self.dead_time)
        return self.measure()

    def respond(self, action: Vector, load: float) -> Vector:
        self.heat.append(action[0])
        self.wall += (60 + 1.2 * self.heat.popleft() + 4 * load - self.wall) / 14
        self.air += (self.wall - self.air) / 4
        return self.measure()

    def measure(self) -> Vector:
        return np.array([self.rng.normal(self.air, self.sensor_noise)])
