"""Keeps the world model fitted, and a memory of imagined steps fresh."""

import numpy as np

from exod.learning.learner import Task
from exod.learning.memory import Memory
from exod.learning.network.imagination import RUNS, Imagination, imagine
from exod.learning.network.novelty import new_novelty, note_visits
from exod.learning.network.value import Policy, Source
from exod.learning.network.world import fit_world, new_world
from exod.numeric.saved import Saved

# For each update of the Q-network.
FITS, STEPS = 0.3, 0.2
FITS_BEFORE_USE = 100
FITS_FOR_NEW_MEANING = 500
MAX_FITS_AT_ONCE = 100
RATE = 2e-3
CAPACITY = 256 * RUNS
CURIOSITY, CURIOUS_SAMPLES = 4.0, 2000


def source(memory: Memory) -> Source:
    return Source(memory.rows, memory.oldest, memory.count)


class Planner(Saved):
    mind: Imagination
    imagined: Memory
    fits_owed: float
    steps_owed: float
    visits_noted: int
    usable: bool  # until actions are restricted, which the world model cannot foresee

    def __init__(self, task: Task, usable: bool, rng: np.random.Generator) -> None:
        self.mind = Imagination(
            new_world(task, rng),
            new_novelty(task.obs_dim, rng),
            np.zeros((RUNS, task.state_dim)),
            np.zeros(RUNS, np.bool_),
        )
        self.imagined = Memory(task.state_dim, task.actions.dim, len(task.actions), CAPACITY)
        self.imagined.capacity -= self.imagined.capacity % RUNS
        self.fits_owed, self.steps_owed = float(FITS_BEFORE_USE), 0.0
        self.visits_noted, self.usable = 0, usable

    def start_afresh(self) -> None:
        """The estimate means something new, so what was imagined is wrong."""
        self.imagined.oldest = self.imagined.count
        self.mind.running[:] = False
        self.fits_owed += FITS_FOR_NEW_MEANING

    def plan(
        self,
        policy: Policy,
        memory: Memory,
        real: Source,
        updates: float,
        pace: float,
        daring: float,
    ) -> None:
        """Keep up with `updates` updates on `real`. `pace` scales the step, `daring` curiosity."""
        self.fits_owed += FITS * updates
        if fits := min(int(self.fits_owed), MAX_FITS_AT_ONCE):
            fit_world(self.mind.world, policy, real, fits, RATE * pace)
            self.fits_owed -= fits
        if self.fits_owed >= 1:
            return
        self.steps_owed += STEPS * updates
        curiosity = daring * CURIOSITY * max(0.0, 1 - memory.count / CURIOUS_SAMPLES)
        if curiosity and memory.count >= 1.02 * self.visits_noted + 5:
            note_visits(self.mind.novelty, policy.scales.state, memory)
            self.visits_noted = memory.count
        imagined = self.imagined
        while self.steps_owed >= 1:
            imagined.make_room(RUNS)
            first = imagined.count % imagined.capacity
            imagine(self.mind, policy, real, imagined.rows, first, curiosity)
            imagined.advance(RUNS)
            self.steps_owed -= 1
