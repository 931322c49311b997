"""The Q-network as a learner: when to update, how much, and how far to explore."""

import math

import numpy as np

from exod.config import Settings
from exod.numeric.network import Network, check_network, new_network
from exod.numeric.random import Generator, below, generator, uniform
from exod.numeric.saved import State, require_within
from exod.numeric.scales import copied
from exod.policies.memory import ReplayMemory
from exod.policies.policy import Choices, Policy, Situations, Task
from exod.policies.qnet import scales as scaling
from exod.policies.qnet.distillation import distil
from exod.policies.qnet.endings import keep_endings, new_endings
from exod.policies.qnet.head import new_head, output_count
from exod.policies.qnet.planner import Planner, source
from exod.policies.qnet.q_function import RULES, QFunction, UpdateSettings, act, improve
from exod.policies.qnet.scales import NetworkScales
from exod.policies.qnet.world_model import rescale_world

FIRST_UPDATE = 50  # samples
# A sample earns EARLY_UPDATES updates at first. From EARLY_SAMPLES on that falls as 1/n, to one.
EARLY_UPDATES, EARLY_SAMPLES = 16, 1200
FULL_BATCH = 16  # a larger batch of streams earns updates by the cube root of its size
RATE_POWER, LEAST_RATE_FACTOR = 0.6, 0.1  # the step size falls with them, but more slowly
ANY_ACTION_CHANCE = 0.1  # at first; it falls as the scores get less noisy
SIMULATED_SHARE = 0.75
# ε falls as this over the samples seen. Curiosity does most of a planner's exploring.
EXPLORING_SAMPLES = {True: 30, False: 300}
ENDINGS_SHARE = 0.15  # of updates, once the memory has begun to forget
REFOCUS_EVERY = 50
MOST_RELEARNED = 60_000  # samples' worth of updates
LARGEST_ENSEMBLE = 5
# Old samples cannot correct a new network's errors, so it leans towards the old one's choices.
IMITATION = 0.003


class QLearner(Policy):
    VERSION = 3

    network: Network
    scales: NetworkScales
    rng: Generator
    planner: Planner
    endings: ReplayMemory
    samples: int
    looked_over: int  # samples at the last look for endings and restricted actions
    next_survey: int
    updates_owed: float

    def __init__(self, task: Task, settings: Settings, seed: int) -> None:
        self.task, self.settings = task, settings
        self.head = new_head(task.plant.actions.values)
        initial = np.random.default_rng([seed, 1])
        inputs = task.state_dim + task.plant.obs_dim
        self.network = new_network(inputs, settings.width, output_count(self.head), initial)
        self._sizes = self.network.sizes
        self.scales = scaling.new_scales(task.plant.obs_dim, task.state_dim)
        self.rng = generator(seed, 1)
        self.planner = Planner(task, initial)
        self.endings, self.looked_over = new_endings(task), 0
        self.samples, self.next_survey, self.updates_owed = 0, FIRST_UPDATE, 0.0
        self._wild: set[str] = set()  # what the last survey found
        self._settle()

    def restore(self, state: State) -> None:
        super().restore(state)
        self._settle()

    def check(self) -> None:
        check_network(self.network, "network", self._sizes)
        require_within(self.samples, "samples", 0)
        require_within(self.looked_over, "looked_over", 0, self.samples)
        require_within(self.next_survey, "next_survey", FIRST_UPDATE)
        require_within(self.updates_owed, "updates_owed", 0, 1)

    def _settle(self) -> None:
        """Work out now what `act` needs, since it delays the reply."""
        self.q = QFunction(self.network, self.head, self.scales, self.rng)
        self._set_epsilon()

    def _set_epsilon(self) -> None:
        falling = EXPLORING_SAMPLES[self.settings.planning] / max(1, self.samples - FIRST_UPDATE)
        wanted = max(falling, self.settings.min_exploration)
        self._epsilon = min(wanted, self.settings.max_exploration)

    @property
    def exploration(self) -> float:
        return 0.0 if self.greedy else self._epsilon

    def act(self, situations: Situations, choices: Choices) -> None:
        act(self.q, situations.state, situations.allowed, self.exploration, choices)

    def relabelled(self, memory: ReplayMemory, new_meaning: bool) -> None:
        if self.next_survey > FIRST_UPDATE:
            self._survey(memory)
            if new_meaning:
                self.planner.start_afresh()
                self.endings.oldest = self.endings.count

    def learn(self, memory: ReplayMemory, fresh: int) -> None:
        if self._take_in(memory, fresh):
            self._train(memory, fresh, self.samples)
            self._set_epsilon()

    def relearn(self, memory: ReplayMemory) -> None:
        """A network trained on a short memory is now and then far off, so several are trained."""
        size = min(LARGEST_ENSEMBLE, MOST_RELEARNED // max(1, memory.count))
        seeds = [below(self.rng, 2**31) for _ in range(size - 1)]
        ensemble = [self, *(QLearner(self.task, self.settings, seed) for seed in seeds)]
        for member in ensemble:
            member._train_on(memory)
        if seeds and len(memory) >= FIRST_UPDATE:
            memories = [memory, *(member.planner.simulated for member in ensemble)]
            states = np.vstack([one.rows.state[one.latest(len(one))] for one in memories])
            distil(self.q, [member.q for member in ensemble], states)

    def _train_on(self, memory: ReplayMemory) -> None:
        """Look through the memory first, so that even the earliest updates draw on all of it."""
        self.samples = self.looked_over = memory.oldest
        for so_far, fresh in memory.arrivals(FULL_BATCH):
            self._take_in(so_far, fresh)
        if len(memory) >= FIRST_UPDATE:
            for age in range(FIRST_UPDATE, min(self.samples, MOST_RELEARNED), FULL_BATCH):
                self._train(memory, FULL_BATCH, age, IMITATION)
            self._set_epsilon()

    def _take_in(self, memory: ReplayMemory, fresh: int) -> bool:
        """Returns whether there are enough samples to learn from."""
        before, self.samples = self.samples, self.samples + fresh
        if enough := self.samples >= FIRST_UPDATE:
            self._follow_memory(memory, before)
        return enough

    def _train(self, memory: ReplayMemory, fresh: int, age: int, imitation: float = 0.0) -> None:
        """The updates that `fresh` samples earn a network which has learned from `age`."""
        annealing = min(1.0, EARLY_SAMPLES / age)
        each = self.settings.updates or max(1.0, EARLY_UPDATES * annealing)
        updates = each * min(fresh, FULL_BATCH * math.cbrt(fresh / FULL_BATCH))
        rate_factor = max(LEAST_RATE_FACTOR, annealing**RATE_POWER)
        recall = memory.oldest and len(self.endings) and uniform(self.rng) < ENDINGS_SHARE
        real = source(self.endings if recall else memory)
        if self.settings.planning:
            self.planner.plan(
                self.q, memory, real, updates, rate_factor, self.settings.max_exploration
            )
        self.updates_owed += updates
        if whole := int(self.updates_owed):
            self.updates_owed -= whole
            simulated = source(self.planner.simulated)
            improve(self.q, real, simulated, self._update_settings(whole, rate_factor, imitation))

    def _update_settings(
        self, updates: int, rate_factor: float, imitation: float
    ) -> UpdateSettings:
        settings = self.settings
        share = SIMULATED_SHARE if self.settings.planning and len(self.planner.simulated) else 0.0
        return UpdateSettings(
            updates,
            settings.batch_size,
            int(share * settings.batch_size),
            settings.learning_rate * rate_factor,
            settings.discount,
            ANY_ACTION_CHANCE * rate_factor**0.75,
            RULES[settings.update_rule],
            settings.faql_beta,
            imitation,
        )

    def _follow_memory(self, memory: ReplayMemory, before: int) -> None:
        first = self.next_survey == FIRST_UPDATE
        if self.samples >= self.next_survey:
            self._survey(memory)
        if first or self.samples // REFOCUS_EVERY > before // REFOCUS_EVERY:
            share = 1.0 if first else min(0.25, max(0.01, 120 / self.samples))
            scaling.refocus(self.scales, memory, share)
            self._look_over(memory)

    def _look_over(self, memory: ReplayMemory) -> None:
        """For endings and restricted actions."""
        newest, self.looked_over = self.samples - self.looked_over, self.samples
        keep_endings(self.endings, memory, newest)
        self.planner.look_for_restrictions(memory.rows.allowed[memory.latest(newest)])

    def _survey(self, memory: ReplayMemory) -> None:
        first, old = self.next_survey == FIRST_UPDATE, copied(self.scales.state)
        survey = scaling.survey_states(self.scales, memory)
        wild_rewards = scaling.survey_rewards(self.scales, memory, self.settings.discount)
        for event, found in (("wild_readings", survey.found_wild), ("wild_rewards", wild_rewards)):
            if found and event not in self._wild:
                self.task.notices.add(event)
            self._wild = self._wild | {event} if found else self._wild - {event}
        if survey.shrunk:
            scaling.refocus(self.scales, memory, 1.0)
            self.planner.start_afresh()
        if not first:
            scaling.rescale_inputs(self.network, 0, 1.0, old, self.scales.state)
            rescale_world(self.planner.rollouts.world, self.task, old, self.scales.state)
        self.next_survey = self.samples + min(self.samples // 10 + 1, scaling.SURVEYED // 2)
