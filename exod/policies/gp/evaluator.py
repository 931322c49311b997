"""GPTD's value of the plant's own controller, with an error bar."""

from concurrent.futures import Future
from typing import Any

import numpy as np

from exod.config import Settings
from exod.learning.gp.greedy import appraise_states
from exod.numeric.arrays import Floats
from exod.policies.gp.values import ValueFunction
from exod.policies.memory import ReplayMemory
from exod.policies.policy import Critic, Task


class Evaluator(Critic):
    VERSION = 2

    values: ValueFunction

    def __init__(self, task: Task, settings: Settings, seed: int) -> None:
        self.values = ValueFunction(task, None, settings, seed)

    def evaluate(self, states: Floats, values: Floats) -> None:
        if (posterior := self.values.posterior) is None:
            values[:] = np.nan
        else:
            appraise_states(posterior, states, values)

    def learn(self, memory: ReplayMemory, fresh: int) -> None:
        self.values.learn(memory, fresh)

    def relabelled(self, memory: ReplayMemory, new_meaning: bool) -> None:
        if new_meaning:
            self.values.refit_soon()

    def waiting(self, samples: int) -> Future[Any] | None:
        return self.values.late_fit(samples)
