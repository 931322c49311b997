"""Wood and Berry's (1973) distillation column, at a minute a step. The load is its feed."""

from typing import Any

import numpy as np

from exod_sims.plant import Vector
from exod_sims.process import Process

# A first-order path to each product's composition, from reflux, steam and feed.
GAINS = np.array([[12.8, -18.9, 3.8], [6.6, -19.4, 4.9]])
LAGS = np.array([[16.7, 21.0, 14.9], [10.9, 14.4, 13.2]])
DELAYS = np.array([[1, 3, 8], [7, 3, 3]])
FEED = 0.1


class Column(Process):
    obs_dim = 2
    actions = {"low": [-0.6, -0.6], "high": [0.6, 0.6]}
    names = {"obs": ["top", "bottom"], "actions": ["reflux", "steam"]}
    objective = {"targets": [0, 1]}
    setpoint_range = [-0.5, -0.5], [0.5, 0.5]
    usual_action = 0.0, 0.0
    proportional_gains, integral_gains = (0.729, -0.0726), (0.0558, -0.0155)

    def __init__(self, seed: int = 0, *, sensor_noise: float = 0.01, **options: Any) -> None:
        super().__init__(seed, **options)
        self.sensor_noise = sensor_noise

    def settle(self) -> Vector:
        self.paths, self.flows = np.zeros(GAINS.shape), np.zeros((DELAYS.max() + 1, 3))
        return self.measure()

    def respond(self, action: Vector, load: float) -> Vector:
        self.flows = np.vstack([[*action, FEED * load], self.flows[:-1]])
        self.paths += -np.expm1(-1 / LAGS) * (GAINS * self.flows[DELAYS, range(3)] - self.paths)
        return self.measure()

    def measure(self) -> Vector:
        return np.asarray(self.rng.normal(self.paths.sum(axis=1), self.sensor_noise))
