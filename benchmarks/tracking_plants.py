"""Plants of other kinds than the papers', for judging the tracker. None of them pays a reward."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from exod_sims import make
from exod_sims.plant import Plant

HORIZON = 100_000


def sine(rng, period=700.0):
    return np.sin(2 * np.pi * (np.arange(HORIZON) / period + rng.uniform()))


def jumps(rng, hold=300):
    count = 2 * HORIZON // hold + 1
    return np.repeat(rng.uniform(-1, 1, count), rng.integers(hold // 2, 2 * hold, count))[:HORIZON]


def walk(rng):
    return np.cumsum(rng.normal(0, 0.02, HORIZON))


def late(rng, onset=3000):
    return np.sin(2 * np.pi * np.maximum(np.arange(HORIZON) - onset, 0) / 700)


def still(rng):
    return np.zeros(HORIZON)


class Driven(Plant):
    """A plant whose hidden values follow given courses, each of order one."""

    actions = np.linspace(-1, 1, 5).tolist()
    courses = (sine,)
    episode = None
    sensor_noise = 0.0
    gaussian = True  # whether `move` is smooth, with all its noise from `noise`

    def __init__(self, seed=0, **changes):
        vars(self).update(changes)
        super().__init__(seed, self.episode)
        self.series = np.column_stack([course(self.rng) for course in self.courses])
        self.build()

    def build(self):
        """Draw whatever is fixed for this plant."""

    def hidden(self):
        return self.series[self.t % HORIZON]

    def start(self):
        self.x = self.rng.standard_normal(self.obs_dim)

    def advance(self, action):
        self.x = self.move(self.x, action, *self.hidden())
        return 0.0, False

    def observe(self):
        return self.x + self.noise(self.sensor_noise, self.obs_dim)

    def noise(self, deviation, size=None):
        return self.rng.normal(0.0, deviation, size)


class Gym(Driven):
    """A Gymnasium environment, with one attribute moved by `swing` of its usual value."""

    def build(self):
        import gymnasium

        self.env = gymnasium.make(self.name).unwrapped
        self.env.reset(seed=int(self.rng.integers(2**31)))
        self.usual = getattr(self.env, self.attribute)
        self.obs_dim = self.env.observation_space.shape[0]
        space = self.env.action_space
        self.discrete = hasattr(space, "n")
        self.actions = (
            list(range(space.n))
            if self.discrete
            else np.linspace(space.low[0], space.high[0], 9).tolist()
        )

    def start(self):
        self.x = self.env.reset()[0].astype(float)

    def advance(self, action):
        setattr(self.env, self.attribute, self.usual * (1 + self.swing * self.hidden()[0]))
        obs, _, terminated, *_ = self.env.step(int(action) if self.discrete else [action])
        self.x = obs.astype(float)
        return 0.0, bool(terminated)


def gym(name, attribute, swing, **changes):
    return partial(Gym, name=name, attribute=attribute, swing=swing, episode=200, **changes)


class Room(Driven):
    """Air and wall temperatures in kelvin, a heater in watts, and the weather. Never reset."""

    obs_dim = 2
    actions = (0.0, 500.0, 1000.0, 2000.0)
    courses = (partial(sine, period=1440),)

    def start(self):
        self.x = np.array([293.0, 290.0])

    def move(self, x, power, weather):
        air, wall = x
        outside = 283 + 8 * weather
        air_flow = 0.02 * (wall - air) + 0.01 * (outside - air) + 1.5e-4 * power
        return x + np.array([air_flow, 0.005 * (air - wall)]) + self.noise(0.02, 2)


class SlowRoom(Driven):
    """One temperature with a lag of 200 steps, under any power, logged to three decimals."""

    obs_dim = 1
    actions = np.linspace(0.0, 1.0, 1001).tolist()
    courses = (partial(sine, period=1200),)

    def start(self):
        self.x = np.array([20.0])

    def move(self, x, power, weather):
        return x + 0.005 * (10 + 5 * weather - x) + 0.1 * power + self.noise(0.01)

    def observe(self):
        return self.x.round(3)


class Tanks(Driven):
    """Two tanks in series, the upper with a valve that clogs and clears. Never reset."""

    obs_dim = 2
    actions = (0.0, 0.5, 1.0)
    courses = (jumps,)

    def start(self):
        self.x = np.array([1.0, 1.0])

    def move(self, x, pump, valve):
        between, out = 0.05 * (1 + 0.4 * valve) * math.sqrt(x[0]), 0.05 * math.sqrt(x[1])
        flows = np.array([0.1 * pump - between, between - out])
        return np.maximum(x + flows + self.noise(0.004, 2), 0.0)


class Wide(Driven):
    """A stable linear plant with a vector action. The drift changes its matrix by rank one."""

    obs_dim = 32
    actions = ((-1.0, -1.0), (-1.0, 1.0), (1.0, -1.0), (1.0, 1.0), (0.0, 0.0))
    episode = 500

    def build(self):
        rotation, _ = np.linalg.qr(self.rng.standard_normal((self.obs_dim, self.obs_dim)))
        self.matrix, self.inlet = 0.7 * rotation, self.noise(0.3, (self.obs_dim, 2))
        self.left = rotation[0]
        self.right = self.inlet[:, 0] / np.linalg.norm(self.inlet[:, 0])

    def move(self, x, action, v):
        drift = 0.25 * v * self.left * (self.right @ x)
        return self.matrix @ x + drift + self.inlet @ action + self.noise(0.1, self.obs_dim)


class Cart(Driven):
    """A mass on a spring with two hidden values: the motor's strength and a push."""

    obs_dim = 2
    courses = (sine, partial(sine, period=1130))
    episode = 100

    def move(self, x, action, strength, push):
        force = (2 + strength) * action + push - x[0] - 0.3 * x[0] ** 3 - 0.4 * x[1]
        speed = x[1] + 0.1 * (force + self.noise(0.3))
        return np.array([x[0] + 0.1 * speed, speed])


class FastPair(Driven):
    """Two hidden values that move fast. The second also moves an output that has no noise."""

    obs_dim = 3
    courses = (partial(sine, period=90), partial(sine, period=140))
    episode = 200

    def move(self, x, action, gain, push):
        first = 0.8 * x[0] + (1 + 0.6 * gain) * action + self.noise(0.1)
        second = 0.7 * x[1] + 0.2 * x[0] + 0.5 * push + self.noise(0.1)
        return np.array([first, second, 0.6 * x[2] + 0.1 * x[1] + 0.2 * push])


class FastCart(Cart):
    """The position's change has no noise, and shows the push alone."""

    courses = (partial(sine, period=150), partial(sine, period=95))

    def move(self, x, action, strength, push):
        return super().move(x, action, strength, push) * (0, 1) + (
            x[0] + 0.1 * x[1] + 0.02 * push,
            0,
        )


class Scalar(Driven):
    """One observed value, and an offset that wanders."""

    obs_dim = 1
    courses = (walk,)

    def move(self, x, action, offset):
        return 0.8 * x + 0.5 * action + 0.5 * offset + self.noise(0.1)


class Queue(Driven):
    """Whole numbers of jobs, arriving at a drifting rate."""

    obs_dim = 1
    actions = (0.2, 0.4, 0.6)
    gaussian = False

    def start(self):
        self.x = np.array([20.0])

    def move(self, x, service, demand):
        return x - self.rng.binomial(int(x[0]), service) + self.rng.poisson(12 + 8 * demand)


class Angle(Driven):
    """A pendulum in wind, observed as an angle that wraps round."""

    gaussian = False

    obs_dim = 2
    episode = 200

    def start(self):
        self.x = self.rng.uniform((-math.pi, -1), (math.pi, 1))

    def move(self, x, action, wind):
        pull = 9.81 * math.sin(x[0]) + 3 * wind * math.cos(x[0]) - 0.3 * x[1]
        speed = x[1] + 0.05 * (pull + 4 * action + self.noise(0.5))
        return np.array([(x[0] + 0.05 * speed + math.pi) % math.tau - math.pi, speed])


# The defaults were developed on these, with seeds below 100.
DEVELOPMENT: dict[str, Callable[..., Plant]] = {
    "cartpole-force": gym("CartPole-v1", "force_mag", 0.5),
    "cartpole-gravity": gym("CartPole-v1", "gravity", 0.5, courses=(jumps,)),
    "pendulum-gravity": gym("Pendulum-v1", "g", 0.3),
    "pendulum-mass": gym("Pendulum-v1", "m", 0.3, courses=(jumps,)),
    "mountaincar-gravity": gym("MountainCar-v0", "gravity", 0.3),
    "acrobot-mass": gym("Acrobot-v1", "LINK_MASS_2", 0.4),
    "room": Room,
    "room-noisy": partial(Room, sensor_noise=0.1),
    "room-slow": SlowRoom,
    "tanks": Tanks,
    "wide-32": Wide,
    "wide-64": partial(Wide, obs_dim=64),
    "cart-two": Cart,
    "fast-pair": FastPair,
    "fast-cart": FastCart,
    "scalar-walk": Scalar,
    "queue": Queue,
    "angle": Angle,
    "angle-late": partial(Angle, courses=(late,)),
    "gale-noisy": partial(make, "gale", sensor_noise=0.05),
    "gale-short": partial(make, "gale", episode_steps=3),
}

# Nothing drifts in these.
STILL: dict[str, Callable[..., Plant]] = {
    "calm": partial(make, "calm"),
    "calm-exact": partial(make, "calm", noise=0.0),
    "calm-noisy": partial(make, "calm", sensor_noise=0.05),
    "still-cartpole": gym("CartPole-v1", "gravity", 0.0, courses=(still,)),
    "still-pendulum": gym("Pendulum-v1", "g", 0.0, courses=(still,)),
    "still-mountaincar": gym("MountainCar-v0", "gravity", 0.0, courses=(still,)),
    "still-acrobot": gym("Acrobot-v1", "LINK_MASS_2", 0.0, courses=(still,)),
    "still-room": partial(Room, courses=(still,), sensor_noise=0.1),
    "still-tanks": partial(Tanks, courses=(still,)),
    "still-wide": partial(Wide, courses=(still,)),
    "still-queue": partial(Queue, courses=(still,)),
    "still-angle": partial(Angle, courses=(still,)),
}
