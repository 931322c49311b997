"""`learner = "gpsarsa"`: a policy that is greedy in a Gaussian process over state and action."""

from concurrent.futures import Future
from typing import Any

import numpy as np

from exod.config import Settings
from exod.learning.gp.posterior import Posterior
from exod.numeric.arrays import Bools, Floats
from exod.numeric.random import Generator, below, generator
from exod.numeric.saved import require_within
from exod.policies.gp.choice import act_greedily
from exod.policies.gp.exploration import belief_at, probing_direction, probing_option
from exod.policies.gp.values import ValueFunction
from exod.policies.memory import ReplayMemory
from exod.policies.policy import Choices, Policy, Situations, Task
from exod.policies.uniform import Uniform

RANDOM_STEPS = 600
HALVING_STEPS = 200
MIN_EPSILON = 0.02


class GPSarsa(Policy):
    VERSION = 2

    values: ValueFunction
    random: Uniform
    rng: Generator
    informed: int  # samples since returns first differed

    def __init__(self, task: Task, settings: Settings, seed: int) -> None:
        self.actions, self.settings = task.plant.actions, settings
        self.values = ValueFunction(task, task.plant.actions, settings, seed)
        self.random = Uniform(task, settings, seed)
        self.rng = generator(seed, 2)
        self.informed = 0
        bounds = np.array([self.actions.low, self.actions.high])
        self.bounds = bounds if self.actions.kind == "range" else bounds[:0]

    def check(self) -> None:
        require_within(self.informed, "informed", 0)

    @property
    def exploration(self) -> float:
        return 0.0 if self._probes else self._chance_to_explore

    @property
    def _probes(self) -> bool:
        """Whether exploring means asking the posterior, rather than drawing at random."""
        return self.settings.gp_exploration != "epsilon" and self.informed > RANDOM_STEPS

    @property
    def _chance_to_explore(self) -> float:
        if self.greedy:
            return 0.0
        if self.settings.gp_exploration in ("ucb", "sampling"):
            return self.settings.max_exploration
        epsilon = 1 / (1 + max(self.informed - RANDOM_STEPS, 0) / HALVING_STEPS)
        return min(max(epsilon, MIN_EPSILON), self.settings.max_exploration)

    def act(self, situations: Situations, choices: Choices) -> None:
        chance = self.random.epsilon = self._chance_to_explore
        self.random.act(situations, choices)
        if (posterior := self.values.posterior) is None:
            return
        # The search for a range's best action draws at random, and a greedy one must be repeatable.
        rng = self.rng.copy() if self.greedy else self.rng
        act_greedily(posterior, situations, self.bounds, chance, rng, choices)
        if self._probes and not self.greedy:
            facts = choices.facts
            for row in np.flatnonzero(facts["at_random"]):
                facts["index"][row], choices.action[row] = self._probe(
                    posterior, situations.state[row], situations.allowed[row]
                )
            facts["at_random"], facts["probability"] = False, np.nan

    def _probe(self, posterior: Posterior, state: Floats, allowed: Bools) -> tuple[int, Floats]:
        belief, rng = belief_at(posterior, state), np.random.default_rng(below(self.rng, 2**52))
        rule, optimism = self.settings.gp_exploration, self.settings.gp_optimism
        if self.actions.kind == "directions":
            return -1, probing_direction(belief, rule, optimism, rng)
        index = probing_option(belief, rule, optimism, allowed, rng)
        return index if len(self.actions) else -1, posterior.prior.options[index]

    def learn(self, memory: ReplayMemory, fresh: int) -> None:
        self.values.learn(memory, fresh)
        if not self.values.flat:
            self.informed += fresh

    def relabelled(self, memory: ReplayMemory, new_meaning: bool) -> None:
        if new_meaning:
            self.values.refit_soon()

    def waiting(self, samples: int) -> Future[Any] | None:
        return self.values.late_fit(samples)
