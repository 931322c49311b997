"""`learner = "none"`: random actions, for tracking alone and as the weakest baseline."""

import numpy as np

from exod.config import Settings
from exod.learning.choice import best_allowed, choose
from exod.learning.learner import ACTION, AT_RANDOM, INDEX, Learner, Task
from exod.learning.memory import Memory
from exod.numeric.arrays import Bools, Floats
from exod.numeric.compile import kernel, lean_kernel
from exod.numeric.random import Generator, generator, normal, uniform


class Uniform(Learner):
    rng: Generator

    def __init__(self, task: Task, settings: Settings, seed: int) -> None:
        self.actions = task.actions
        self.epsilon = settings.max_exploration
        self.rng = generator(seed, 1)
        middle = (self.actions.low + self.actions.high) / 2
        # What to prefer when exploration is capped.
        self.centrality = -np.abs(self.actions.values - middle).sum(axis=1)

    @property
    def exploration(self) -> float:
        return self.epsilon

    def act(self, states: Floats, allowed: Bools, choices: Floats) -> None:
        actions = self.actions
        if actions.kind == "listed":
            draw_listed(self.centrality, allowed, self.epsilon, actions.values, self.rng, choices)
        else:
            on_sphere = actions.kind == "directions"
            draw_continuous(actions.low, actions.high, on_sphere, self.epsilon, self.rng, choices)

    def learn(self, memory: Memory, fresh: int) -> None:
        """It learns nothing."""

    def relabelled(self, memory: Memory, new_meaning: bool) -> None:
        """It holds nothing that depends on the estimate."""


@lean_kernel
def draw_listed(
    scores: Floats, allowed: Bools, epsilon: float, values: Floats, rng: Generator, choices: Floats
) -> None:
    for row in range(len(choices)):
        choose(best_allowed(scores, allowed[row]), allowed[row], epsilon, values, rng, choices[row])


@kernel
def draw_continuous(
    low: Floats, high: Floats, on_sphere: bool, epsilon: float, rng: Generator, choices: Floats
) -> None:
    for choice in choices:
        at_random = uniform(rng) < epsilon
        choice[:ACTION] = np.nan
        choice[INDEX], choice[AT_RANDOM] = -1, at_random
        action, length = choice[ACTION:], 0.0
        for part in range(len(low)):
            if on_sphere:
                action[part] = normal(rng) if at_random else 1.0
                length += action[part] ** 2
            else:
                share = uniform(rng) if at_random else 0.5
                action[part] = low[part] + share * (high[part] - low[part])
        for part in range(len(low) if on_sphere else 0):
            action[part] /= np.sqrt(length)
