"""Plants for the learner's suite, each of which is hard in its own way."""

from collections import deque

import numpy as np

from exod_sims.dryer import Dryer
from exod_sims.maze import Maze
from exod_sims.plant import Plant


class Altered:
    """A plant whose messages are changed on their way. `info["earned"]` is the true reward."""

    def __init__(self, plant, seed):
        self.plant, self.rng = plant, np.random.default_rng([seed, 7])
        self.obs_dim, self.actions = plant.obs_dim, plant.actions

    def reset(self):
        obs, info = self.plant.reset()
        return self.sensed(obs), info

    def step(self, action):
        obs, reward, *ends, info = self.plant.step(self.applied(action))
        return self.sensed(obs), self.paid(reward), *ends, info | {"earned": reward}

    def applied(self, action):
        return action

    def sensed(self, obs):
        return obs

    def paid(self, reward):
        return reward


class Windfalls(Altered):
    """+100 at random on 0.2% of steps."""

    def paid(self, reward):
        return reward + 100 * (self.rng.random() < 0.002)


class NoisyRewards(Altered):
    def paid(self, reward):
        return self.rng.normal(reward, 20.0)


class Late(Altered):
    """Each action takes effect two steps later."""

    def reset(self):
        self.pending = deque([0.0, 0.0])
        return super().reset()

    def applied(self, action):
        self.pending.append(action)
        return self.pending.popleft()


class Faulty(Altered):
    """The fault lasts from step `onset` until step `end`."""

    def __init__(self, plant, seed, fault, onset, end):
        super().__init__(plant, seed)
        self.fault, self.onset, self.end = fault, onset, end

    def has(self, fault):
        return self.fault == fault and self.onset <= self.plant.t < self.end

    def applied(self, action):
        return -action if self.has("reversed") else action

    def sensed(self, obs):
        if self.has("code"):
            return np.append(obs[:2], -9999.0)
        return np.append(obs[:2], np.degrees(obs[2])) if self.has("degrees") else obs

    def paid(self, reward):
        return 9999.0 if self.has("reward") else reward


class HeldDryer(Dryer):
    """The dryer with listed powers, and a reward for holding one temperature."""

    actions = np.linspace(0.0, 100.0, 11).tolist()
    setpoint_range = [120.0], [120.0]

    def advance(self, action):
        self.reading = self.respond(np.array([action]), self.hidden())
        return -abs(float(self.errors()[0])), False


class Lottery(Plant):
    """A sure 0.1, or a 1% chance of 40 in half of the states. The best mean is 0.25."""

    obs_dim, actions = 2, [0, 1]

    def start(self):
        self.state = self.rng.uniform(-1, 1, 2)

    def advance(self, action):
        wins = self.state[0] > 0 and self.rng.random() < 0.01
        self.start()
        return 40.0 * wins if action else 0.1, False

    def observe(self):
        return self.state

    def hidden(self):
        return ()


class Dispatch(Plant):
    """One server, six queues in no order. Each waiting job has a cost."""

    RATES, COSTS = np.array([0.2, 0.05, 0.15, 0.05, 0.2, 0.1]), np.array([1, 4, 1, 3, 0.5, 2])
    obs_dim, actions = 6, list(range(6))

    def start(self):
        self.queues = self.rng.integers(0, 4, 6)

    def advance(self, action):
        self.queues[int(action)] = max(self.queues[int(action)] - 1, 0)
        self.queues = np.minimum(self.queues + (self.rng.random(6) < self.RATES), 8)
        return -float(self.COSTS @ self.queues), False

    def observe(self):
        return self.queues.astype(float)

    def hidden(self):
        return ()


class Inventory(Plant):
    """Orders arrive after the next day's sales. Demand is random, and its mean drifts."""

    obs_dim, actions = 2, [0, 2, 4, 6, 8, 10]

    def start(self):
        self.stock, self.ordered = 10, 0

    def advance(self, action):
        sold = min(self.stock, self.rng.poisson(self.hidden()))
        self.stock, self.ordered = min(self.stock - sold + self.ordered, 30), action
        return 2.0 * sold - action - 1.0 * (action > 0) - 0.1 * self.stock, False

    def observe(self):
        return np.array([self.stock, self.ordered], float)

    def hidden(self):
        return 4 + 2 * np.sin(self.t / 100)


class CompassMaze(Maze):
    """The maze with eight directions, numbered in no order."""

    actions = list(range(8))
    ANGLES = np.pi / 4 * np.array([0, 5, 2, 7, 4, 1, 6, 3])

    def advance(self, action):
        angle = self.ANGLES[int(action)]
        return super().advance([np.cos(angle), np.sin(angle)])
