"""Li et al., section 5.1: a linear plant whose gain drifts, seen through a mixing matrix."""

import math

import numpy as np

from exod_sims.plant import Plant, Vector


class Toy(Plant):
    obs_dim = 2

    def __init__(
        self,
        seed: int = 0,
        *,
        time_scale: float = 100.0,
        noise: float = 0.1,
        target: float = 3.0,
        shear: float = 0.3,
        max_action: float = 3.0,
        levels: int = 13,
        episode_steps: int | None = 200,
    ) -> None:
        super().__init__(seed, episode_steps)
        self.time_scale, self.noise, self.target = time_scale, noise, target
        self.actions = np.linspace(-max_action, max_action, levels).tolist()
        angle = self.rng.uniform(0.4, 1.2)
        cos, sin = math.cos(angle), math.sin(angle)
        self.mixing = np.array([[cos, -sin], [sin, cos]]) @ np.array([[1.0, shear], [0.0, 1.0]])
        self.eta = self.zeta = 0.0

    def start(self) -> None:
        self.eta, self.zeta = self.rng.standard_normal(2).tolist()

    def advance(self, action: float) -> tuple[float, bool]:
        self.eta += 0.1 * action + self.noise * self.rng.standard_normal()
        self.zeta = self.hidden() * self.zeta + action + self.noise * self.rng.standard_normal()
        return math.exp(-abs(self.zeta - self.target)), False

    def observe(self) -> Vector:
        return self.mixing @ (self.eta, self.zeta)

    def hidden(self) -> float:
        return abs(math.sin(self.t / self.time_scale))
