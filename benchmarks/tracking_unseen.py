"""Plants written after the tracker's defaults were frozen. Nothing was tuned on them."""

import math
from functools import partial

import numpy as np

from benchmarks.tracking_plants import Driven, gym, jumps, sine, walk


class Reactor(Driven):
    """A cooled, stirred tank whose catalyst waxes and wanes. Never reset."""

    obs_dim = 2
    actions = (290.0, 295.0, 300.0, 305.0)
    courses = (partial(sine, period=900),)

    def start(self):
        self.x = np.array([0.5, 330.0])

    def move(self, x, coolant, catalyst):
        strength, heat = x
        rate = (1 + 0.4 * catalyst) * strength * math.exp(4000 * (1 / 330 - 1 / heat))
        flows = np.array([1 - strength - rate, 340 - heat + 30 * rate + 0.7 * (coolant - heat)])
        return x + 0.05 * flows + self.noise(1.0, 2) * (0.001, 0.05)


class Motor(Driven):
    """Current and speed of a motor with dry friction, under a load that is switched."""

    obs_dim = 2
    actions = (-12.0, -6.0, 0.0, 6.0, 12.0)
    courses = (partial(jumps, hold=150),)
    episode = 1000

    def move(self, x, volts, load):
        current, speed = x
        torque = 2 * current - 0.05 * speed - 0.8 * np.sign(speed) - 3 * load
        flows = np.array([2 * (volts - 1.5 * current - 0.1 * speed), 4 * torque])
        return x + 0.1 * flows + self.noise(0.1, 2)


class Boat(Driven):
    """Velocity and heading of a boat with a vector action, in a current that wanders."""

    obs_dim = 4
    actions = tuple((thrust, rudder) for thrust in (0.0, 1.0) for rudder in (-1.0, 0.0, 1.0))
    courses = (walk, partial(sine, period=500))
    episode = 150

    def start(self):
        heading = self.rng.uniform(0, math.tau)
        self.x = np.array([0.0, 0.0, math.cos(heading), math.sin(heading)])

    def move(self, x, action, east, north):
        through_water = x[:2] - (0.5 * east, 0.5 * north)
        velocity = x[:2] + 0.3 * action[0] * x[2:] - 0.2 * through_water + self.noise(0.03, 2)
        heading = math.atan2(x[3], x[2]) + 0.3 * action[1]
        return np.array([*velocity, math.cos(heading), math.sin(heading)])


class Rod(Driven):
    """Twenty temperatures along a rod, heated at one end, whose losses drift. Never reset."""

    obs_dim = 20
    actions = (0.0, 1.0, 2.0)
    courses = (partial(sine, period=800),)

    def move(self, x, heat, loss):
        flow = 0.3 * np.diff(np.concatenate([x[:1], x, x[-1:]]), 2) - 0.02 * (1 + 0.5 * loss) * x
        flow[0] += heat
        return x + flow + self.noise(0.02, self.obs_dim)


class Oscillator(Driven):
    """Van der Pol's, with a drifting damping, seen through noisy sensors."""

    obs_dim = 2
    episode = 300
    sensor_noise = 0.02

    def move(self, x, push, damping):
        pull = (1 + 0.7 * damping) * (1 - x[0] ** 2) * x[1] - x[0] + 2 * push
        speed = x[1] + 0.05 * (pull + self.noise(0.2))
        return np.array([x[0] + 0.05 * speed, speed])


UNSEEN = {
    "reactor": Reactor,
    "motor": Motor,
    "boat-two": Boat,
    "rod-20": Rod,
    "oscillator": Oscillator,
    "cartpole-length": gym("CartPole-v1", "length", 0.4),
    "pendulum-length": gym("Pendulum-v1", "l", 0.25, courses=(partial(sine, period=1100),)),
    "mountaincar-power": gym("MountainCarContinuous-v0", "power", 0.5, courses=(jumps,)),
}
