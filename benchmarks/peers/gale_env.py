"""`gale` as a Gymnasium environment, scaled by hand as a practitioner would."""

from collections import deque

import gymnasium as gym
import numpy as np

import exod_sims

OBS_SCALE = np.array([1.0, 1.0, 4.0])
REWARD_SCALE = 50.0
STACKED = 2


class GaleEnv(gym.Env):
    """`view` is "plain", "stack" (the last two transitions) or "true" (with the true wind)."""

    def __init__(self, seed, view, continuous):
        self.plant, self.view, self.continuous = exod_sims.make("gale", seed), view, continuous
        self.rewards = []
        self.history = deque(maxlen=STACKED)
        width = {"plain": 3, "true": 4, "stack": 3 + 4 * STACKED}[view]
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (width,))
        listed = gym.spaces.Discrete(len(self.plant.actions))
        self.action_space = gym.spaces.Box(-5.0, 5.0, (1,)) if continuous else listed

    def reset(self, *, seed=None, options=None):
        self.obs = self.plant.reset()[0]
        self.history.extend([np.zeros(4)] * STACKED)
        return self.state(), {}

    def step(self, action):
        torque = float(action[0]) if self.continuous else self.plant.actions[int(action)]
        obs, reward, terminated, truncated, _ = self.plant.step(torque)
        self.history.appendleft(np.append(obs - self.obs, torque / 5))
        self.obs = obs
        self.rewards.append(reward)
        return self.state(), reward / REWARD_SCALE, terminated, truncated, {}

    def state(self):
        extra = {"plain": [], "true": [[self.plant.hidden()]], "stack": self.history}[self.view]
        return np.concatenate([self.obs / OBS_SCALE, *extra]).astype(np.float32)
