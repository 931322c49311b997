"""Gymnasium's plants with contacts, in which nothing drifts. They need mujoco and Box2D."""

from functools import partial

import numpy as np

from benchmarks.tracking_plants import Driven, still

RANDOM_ACTIONS = 512


class Unchanged(Driven):
    courses = (still,)

    def build(self):
        import gymnasium

        self.env = gymnasium.make(self.name)
        self.env.reset(seed=int(self.rng.integers(2**31)))
        self.env.action_space.seed(int(self.rng.integers(2**31)))
        self.obs_dim = self.env.observation_space.shape[0]
        self.actions = [self.env.action_space.sample() for _ in range(RANDOM_ACTIONS)]

    def start(self):
        self.x = np.asarray(self.env.reset()[0], float)

    def advance(self, action):
        obs, _, terminated, truncated, _ = self.env.step(action)
        self.x = np.asarray(obs, float)
        return 0.0, bool(terminated or truncated)


NAMES = "Reacher-v5", "Hopper-v5", "HalfCheetah-v5", "LunarLander-v3"
CONTACTS = {name: partial(Unchanged, name=name) for name in NAMES}
