"""HSE-POMDP on the pendulums, trained as Li et al. do: random actions from uniform states."""

import math
from typing import Any, NamedTuple

import numpy as np

import exod_sims
from exod.config import Settings
from exod.experiments.li2018.hse import HsePolicy, Samples
from exod.numeric.arrays import Floats

# Length scales, in spacings between evenly spread samples.
STATE_LENGTH = 1.0
OBS_LENGTH = 0.5
RIDGE = 1.0
SUPPORT = 40
WIND_TIMES = 100_000  # more than any wind's period


class Trained(NamedTuple):
    policy: HsePolicy
    obs_length: Floats


def true_state(plant: Any) -> list[float]:
    """Each part has a spread near one."""
    wind = plant.hidden() if plant.force else 0.0
    return [math.cos(plant.angle), math.sin(plant.angle), 2 * plant.speed / plant.max_speed, wind]


def train(name: str, count: int, seed: int) -> Trained:
    plant: Any = exod_sims.make(name, seed)
    rng, actions = np.random.default_rng([seed, 1]), len(plant.actions)
    rows = []
    for action in np.arange(count) % actions:
        plant.t = int(rng.integers(WIND_TIMES))
        plant.reset()
        plant.speed = rng.uniform(-plant.max_speed, plant.max_speed)
        state, obs = true_state(plant), plant.observe()
        reward = plant.step(plant.actions[action])[1]
        rows.append((state, obs, action, reward, true_state(plant)))
    states, seen, taken, rewards, reached = map(np.array, zip(*rows, strict=True))
    spacing = 5 * count ** (-1 / (3 if plant.force else 2))
    length, obs_length = STATE_LENGTH * spacing, OBS_LENGTH * spacing * seen.std(axis=0)
    samples = Samples(states / length, seen / obs_length, taken, rewards, reached / length)
    return Trained(HsePolicy(samples, actions, Settings().discount, RIDGE, SUPPORT), obs_length)


def mean_reward(trained: Trained, plant: Any, steps: int) -> float:
    policy, total, belief = trained.policy, 0.0, None
    for _ in range(steps):
        if belief is None:
            belief = policy.first_belief(plant.reset()[0] / trained.obs_length)
        action = int(policy.action_values(belief).argmax())
        obs, reward, _, truncated, _ = plant.step(plant.actions[action])
        belief = policy.correct(policy.predict(belief, action), obs / trained.obs_length)
        total, belief = total + reward, None if truncated else belief
    return total / steps
