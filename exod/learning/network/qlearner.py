"""The Q-network as a learner: when to update, how much, and how far to explore."""

import math

import numpy as np

from exod.config import Settings
from exod.learning.learner import Learner, Task
from exod.learning.memory import Memory
from exod.learning.network import scales as scaling
from exod.learning.network.endings import keep_endings, new_endings
from exod.learning.network.head import new_head, output_count
from exod.learning.network.mlp import Network, new_network
from exod.learning.network.planner import Planner, source
from exod.learning.network.scales import Scales
from exod.learning.network.value import RULES, Lesson, Policy, act, improve
from exod.learning.network.world import rescale_world
from exod.numeric.arrays import Bools, Floats
from exod.numeric.random import Generator, generator, uniform
from exod.numeric.saved import State

FIRST_LESSON = 50  # samples
# A sample earns EARLY_UPDATES updates at first. From EARLY_SAMPLES on that falls as 1/n, to one.
EARLY_UPDATES, EARLY_SAMPLES = 16, 1200
FULL_BATCH = 16  # a larger batch of streams earns updates by the cube root of its size
PACE_POWER, LEAST_PACE = 0.6, 0.1  # the step size falls with them, but more slowly
BLUNDER = 0.1  # at first; it falls as the scores get less noisy
IMAGINED_SHARE = 0.75
# ε falls as this over the samples seen. Curiosity does most of a planner's exploring.
EXPLORING_SAMPLES = {True: 30, False: 300}
ENDINGS_SHARE = 0.15  # of lessons, once the memory has begun to forget
REFOCUS_EVERY = 50


class QLearner(Learner):
    network: Network
    scales: Scales
    rng: Generator
    planner: Planner
    endings: Memory
    samples: int
    looked_over: int  # samples at the last look for endings and restricted actions
    next_survey: int
    updates_owed: float

    def __init__(self, task: Task, settings: Settings, seed: int) -> None:
        self.task, self.settings = task, settings
        self.head = new_head(task.actions.values)
        initial = np.random.default_rng([seed, 1])
        inputs = task.state_dim + task.obs_dim
        self.network = new_network(inputs, settings.width, output_count(self.head), initial)
        self.scales = scaling.new_scales(task.obs_dim, task.state_dim)
        self.rng = generator(seed, 1)
        self.planner = Planner(task, settings.planning, initial)
        self.endings, self.looked_over = new_endings(task), 0
        self.samples, self.next_survey, self.updates_owed = 0, FIRST_LESSON, 0.0
        self._every_action = np.packbits(np.ones(len(task.actions), np.bool_), bitorder="little")
        self._settle()

    def restore(self, state: State) -> None:
        super().restore(state)
        self._settle()

    def _settle(self) -> None:
        """Work out now what `act` needs, since it delays the reply."""
        self.policy = Policy(self.network, self.head, self.scales, self.rng)
        self._set_epsilon()

    def _set_epsilon(self) -> None:
        falling = EXPLORING_SAMPLES[self.planner.usable] / max(1, self.samples - FIRST_LESSON)
        wanted = max(falling, self.settings.min_exploration)
        self._epsilon = min(wanted, self.settings.max_exploration)

    @property
    def exploration(self) -> float:
        return self._epsilon

    def act(self, states: Floats, allowed: Bools, choices: Floats) -> None:
        act(self.policy, states, allowed, self._epsilon, choices)

    def relabelled(self, memory: Memory, new_meaning: bool) -> None:
        if self.next_survey > FIRST_LESSON:
            self._survey(memory)
            if new_meaning:
                self.planner.start_afresh()
                self.endings.oldest = self.endings.count

    def learn(self, memory: Memory, fresh: int) -> None:
        before, self.samples = self.samples, self.samples + fresh
        if self.samples < FIRST_LESSON:
            return
        self._follow_scales(memory, before)
        youth = min(1.0, EARLY_SAMPLES / self.samples)
        each = self.settings.updates or max(1.0, EARLY_UPDATES * youth)
        updates = each * min(fresh, FULL_BATCH * math.cbrt(fresh / FULL_BATCH))
        pace = max(LEAST_PACE, youth**PACE_POWER)
        recall = memory.oldest and len(self.endings) and uniform(self.rng) < ENDINGS_SHARE
        real = source(self.endings if recall else memory)
        if self.planner.usable:
            self.planner.plan(
                self.policy, memory, real, updates, pace, self.settings.max_exploration
            )
        self.updates_owed += updates
        if whole := int(self.updates_owed):
            self.updates_owed -= whole
            imagined = source(self.planner.imagined)
            improve(self.policy, real, imagined, self._lesson(whole, pace))
        self._set_epsilon()

    def _lesson(self, updates: int, pace: float) -> Lesson:
        settings = self.settings
        share = IMAGINED_SHARE if self.planner.usable and len(self.planner.imagined) else 0.0
        return Lesson(
            updates,
            settings.batch_size,
            int(share * settings.batch_size),
            settings.learning_rate * pace,
            settings.discount,
            BLUNDER * pace**0.75,
            RULES[settings.update_rule],
            settings.faql_beta,
        )

    def _follow_scales(self, memory: Memory, before: int) -> None:
        first = self.next_survey == FIRST_LESSON
        if self.samples >= self.next_survey:
            self._survey(memory)
        if first or self.samples // REFOCUS_EVERY > before // REFOCUS_EVERY:
            share = 1.0 if first else min(0.25, max(0.01, 120 / self.samples))
            scaling.refocus(self.scales, memory, share)
            newest, self.looked_over = self.samples - self.looked_over, self.samples
            keep_endings(self.endings, memory, newest)
            masks = memory.rows.allowed[memory.latest(newest)]
            self.planner.usable &= bool((masks == self._every_action).all())

    def _survey(self, memory: Memory) -> None:
        first, old = self.next_survey == FIRST_LESSON, self.scales.state.copy()
        scaling.survey_states(self.scales, memory)
        scaling.survey_rewards(self.scales, memory, self.settings.discount)
        if not first:
            scaling.absorb(self.network, 0, 1.0, old, self.scales.state)
            rescale_world(self.planner.mind.world, self.task, old, self.scales.state)
        self.next_survey = self.samples + min(self.samples // 10 + 1, scaling.SURVEYED // 2)
