"""GPTD's value of the plant's own controller, with an error bar."""

from concurrent.futures import Future
from typing import Any

import numpy as np

from exod.config import Settings
from exod.learning.gp.greedy import appraise_states
from exod.learning.gp.values import Values
from exod.learning.learner import Critic, Task
from exod.learning.memory import Memory
from exod.numeric.arrays import Floats


class Evaluator(Critic):
    values: Values

    def __init__(self, task: Task, settings: Settings, seed: int) -> None:
        self.values = Values(task, None, settings, seed)

    def evaluate(self, states: Floats, values: Floats) -> None:
        if (posterior := self.values.posterior) is None:
            values[:] = np.nan
        else:
            appraise_states(posterior, states, values)

    def learn(self, memory: Memory, fresh: int) -> None:
        self.values.learn(memory, fresh)

    def relabelled(self, memory: Memory, new_meaning: bool) -> None:
        if new_meaning:
            self.values.refit_soon()

    def waiting(self, samples: int) -> Future[Any] | None:
        return self.values.late_fit(samples)
