"""`learner = "none"`: random actions, for tracking alone and as the weakest baseline."""

import numpy as np

from exod.config import Settings
from exod.numeric.arrays import Bools, Floats
from exod.numeric.compile import kernel, lean_kernel, pinned
from exod.numeric.random import Generator, generator, normal, uniform
from exod.policies.choice import best_allowed, choose
from exod.policies.memory import ReplayMemory
from exod.policies.policy import Choices, Policy, Situations, Task


class Uniform(Policy):
    VERSION = 1

    rng: Generator

    def __init__(self, task: Task, settings: Settings, seed: int) -> None:
        self.actions = task.plant.actions
        self.epsilon = settings.max_exploration
        self.rng = generator(seed, 1)
        middle = (self.actions.low + self.actions.high) / 2
        # What to prefer when exploration is capped.
        self.centrality = -np.abs(self.actions.values - middle).sum(axis=1)

    @property
    def exploration(self) -> float:
        return self.epsilon

    def act(self, situations: Situations, choices: Choices) -> None:
        actions, allowed = self.actions, situations.allowed
        if actions.kind == "listed":
            draw_listed(self.centrality, allowed, self.epsilon, actions.values, self.rng, choices)
        else:
            on_sphere = actions.kind == "directions"
            draw_continuous(actions.low, actions.high, on_sphere, self.epsilon, self.rng, choices)

    def learn(self, memory: ReplayMemory, fresh: int) -> None:
        """It learns nothing."""

    def relabelled(self, memory: ReplayMemory, new_meaning: bool) -> None:
        """It holds nothing that depends on the estimate."""


@pinned
@lean_kernel
def draw_listed(
    scores: Floats, allowed: Bools, epsilon: float, values: Floats, rng: Generator, choices: Choices
) -> None:
    for row in range(len(allowed)):
        choose(best_allowed(scores, allowed[row]), allowed[row], epsilon, values, rng, choices, row)


@pinned
@kernel
def draw_continuous(
    low: Floats, high: Floats, on_sphere: bool, epsilon: float, rng: Generator, choices: Choices
) -> None:
    for row, action in enumerate(choices.action):
        choice, at_random, length = choices.facts[row], uniform(rng) < epsilon, 0.0
        choice.index, choice.at_random = -1, at_random
        choice.probability = choice.value = choice.value_std = np.nan
        for part in range(len(low)):
            if on_sphere:
                action[part] = normal(rng) if at_random else 1.0
                length += action[part] ** 2
            else:
                share = uniform(rng) if at_random else 0.5
                action[part] = low[part] + share * (high[part] - low[part])
        for part in range(len(low) if on_sphere else 0):
            action[part] /= np.sqrt(length)
