"""`learner = "gpsarsa"`: a policy that is greedy in a Gaussian process over state and action."""

from concurrent.futures import Future
from typing import Any

import numpy as np

from exod.config import Settings
from exod.learning.gp.exploration import belief_at, probing_direction, probing_option
from exod.learning.gp.greedy import act_greedily
from exod.learning.gp.posterior import Posterior
from exod.learning.gp.values import Values
from exod.learning.learner import ACTION, AT_RANDOM, CHANCE, INDEX, Learner, Task
from exod.learning.memory import Memory
from exod.learning.uniform import Uniform
from exod.numeric.arrays import Bools, Floats
from exod.numeric.random import Generator, below, generator

RANDOM_STEPS = 600
HALVING_STEPS = 200
MIN_EPSILON = 0.02


class GPSarsa(Learner):
    values: Values
    random: Uniform
    rng: Generator
    informed: int  # samples since returns first differed

    def __init__(self, task: Task, settings: Settings, seed: int) -> None:
        self.actions, self.settings = task.actions, settings
        self.values = Values(task, task.actions, settings, seed)
        self.random = Uniform(task, settings, seed)
        self.rng = generator(seed, 2)
        self.informed = 0
        bounds = np.array([self.actions.low, self.actions.high])
        self.bounds = bounds if self.actions.kind == "range" else bounds[:0]

    @property
    def exploration(self) -> float:
        return 0.0 if self._probes else self._chance_to_explore

    @property
    def _probes(self) -> bool:
        """Whether exploring means asking the posterior, rather than drawing at random."""
        return self.settings.gp_exploration != "epsilon" and self.informed > RANDOM_STEPS

    @property
    def _chance_to_explore(self) -> float:
        if self.settings.gp_exploration in ("ucb", "sampling"):
            return self.settings.max_exploration
        epsilon = 1 / (1 + max(self.informed - RANDOM_STEPS, 0) / HALVING_STEPS)
        return min(max(epsilon, MIN_EPSILON), self.settings.max_exploration)

    def act(self, states: Floats, allowed: Bools, choices: Floats) -> None:
        chance = self.random.epsilon = self._chance_to_explore
        self.random.act(states, allowed, choices)
        if (posterior := self.values.posterior) is None:
            return
        act_greedily(posterior, states, allowed, self.bounds, chance, self.rng, choices)
        if self._probes:
            for row in np.flatnonzero(choices[:, AT_RANDOM]):
                self._probe(posterior, states[row], allowed[row], choices[row])
            choices[:, AT_RANDOM], choices[:, CHANCE] = 0.0, np.nan

    def _probe(self, posterior: Posterior, state: Floats, allowed: Bools, choice: Floats) -> None:
        belief, rng = belief_at(posterior, state), np.random.default_rng(below(self.rng, 2**52))
        rule, optimism = self.settings.gp_exploration, self.settings.gp_optimism
        if self.actions.kind == "directions":
            choice[ACTION:] = probing_direction(belief, rule, optimism, rng)
        else:
            index = probing_option(belief, rule, optimism, allowed, rng)
            choice[ACTION:] = posterior.prior.options[index]
            choice[INDEX] = index if len(self.actions) else -1

    def learn(self, memory: Memory, fresh: int) -> None:
        self.values.learn(memory, fresh)
        if not self.values.flat:
            self.informed += fresh

    def relabelled(self, memory: Memory, new_meaning: bool) -> None:
        if new_meaning:
            self.values.refit_soon()

    def waiting(self, samples: int) -> Future[Any] | None:
        return self.values.late_fit(samples)
