"""Li et al., section 5.3: a pendulum in a horizontal wind. θ = 0 is upright."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from exod_sims.plant import Plant, Vector


class Wind(Plant):
    obs_dim = 3

    def __init__(
        self,
        seed: int = 0,
        *,
        force: float = 1.0,
        time_scale: float = 100.0,
        phase: float = 0.0,
        noise: float = 0.5,
        sensor_noise: float = 0.0,
        gravity: float = 9.81,
        friction: float = 0.1,
        max_speed: float = 10.0,
        max_torque: float = 5.0,
        levels: int = 11,
        substeps: int = 5,
        dt: float = 0.02,
        episode_steps: int | None = 200,
    ) -> None:
        super().__init__(seed, episode_steps)
        self.force, self.time_scale, self.phase = force, time_scale, phase
        self.noise, self.sensor_noise = noise, sensor_noise
        self.gravity, self.friction, self.max_speed = gravity, friction, max_speed
        self.substeps, self.dt = substeps, dt
        self.actions = np.linspace(-max_torque, max_torque, levels).tolist()
        self.angle = self.speed = 0.0

    def start(self) -> None:
        self.angle = self.rng.uniform(-math.pi / 2, 3 * math.pi / 2)
        self.speed = self.rng.uniform(-1.0, 1.0)

    def advance(self, action: float) -> tuple[float, bool]:
        torque = action + self.noise * self.rng.standard_normal()
        wind = self.force * self.hidden()
        angle, speed = self.angle, self.speed
        for _ in range(self.substeps):
            pull = self.gravity * math.sin(angle) + wind * math.cos(angle)
            speed += self.dt * (pull + torque - self.friction * speed)
            speed = min(max(speed, -self.max_speed), self.max_speed)
            angle += self.dt * speed
        self.angle = (angle + math.pi / 2) % math.tau - math.pi / 2
        self.speed = speed
        return self.reward(action), False

    def reward(self, action: float) -> float:
        return -10 * self.angle**2 - 0.1 * self.speed**2 - 0.001 * action**2

    def observe(self) -> Vector:
        obs = np.array([math.cos(self.angle), math.sin(self.angle), self.speed])
        return obs + self.rng.normal(0.0, self.sensor_noise, 3) if self.sensor_noise else obs

    def hidden(self) -> float:
        return math.sin(self.t / self.time_scale + self.phase)


class Envelope(Wind):
    def hidden(self) -> float:
        return super().hidden() * math.sin(0.01 * self.t / self.time_scale)


class Gale(Wind):
    def __init__(self, seed: int = 0, *, force: float = 4.0, **options: Any) -> None:
        super().__init__(seed, force=force, **options)


class Gusts(Gale):
    """The wind follows `series`, one value a step, standardised and looped."""

    def __init__(
        self, seed: int = 0, *, series: ArrayLike, spread: float = 0.6, **options: Any
    ) -> None:
        super().__init__(seed, **options)
        values = np.asarray(series, dtype=np.float64)
        if values.ndim != 1 or len(values) < 2 or not values.std() > 0:
            raise ValueError("the wind series must be a column of finite numbers that vary")
        self.series: list[float] = (spread * (values - values.mean()) / values.std()).tolist()

    def hidden(self) -> float:
        return self.series[self.t % len(self.series)]


class Calm(Wind):
    def hidden(self) -> float:
        return 0.0
