"""Keeps the world model fitted, and a memory of simulated steps fresh."""

import numpy as np

from exod.numeric.arrays import Bytes
from exod.numeric.network import check_network
from exod.numeric.saved import Saved, State, field_of, listing, require, require_within
from exod.policies.memory import ReplayMemory
from exod.policies.policy import Task
from exod.policies.qnet.novelty import new_novelty, note_visits
from exod.policies.qnet.q_function import QFunction, SampleRange
from exod.policies.qnet.rollouts import RUNS, Rollouts, roll_out
from exod.policies.qnet.world_model import fit_world, new_world

# For each update of the Q-network.
FITS, STEPS = 0.3, 0.2
FITS_BEFORE_USE = 100
FITS_FOR_NEW_MEANING = 500
MAX_FITS_AT_ONCE = 100
RATE = 2e-3
CAPACITY = 256 * RUNS
CURIOSITY, CURIOUS_SAMPLES = 4.0, 2000


def source(memory: ReplayMemory) -> SampleRange:
    return SampleRange(memory.rows, memory.oldest, memory.count)


class Planner(Saved):
    rollouts: Rollouts
    simulated: ReplayMemory
    fits_owed: float
    steps_owed: float
    visits_noted: int
    restricted: bool  # some sample has not allowed every action

    def __init__(self, task: Task, rng: np.random.Generator) -> None:
        self._every_action = np.packbits(
            np.ones(len(task.plant.actions), np.bool_), bitorder="little"
        )
        self.rollouts = Rollouts(
            new_world(task, rng),
            new_novelty(task.plant.obs_dim, rng),
            np.zeros((RUNS, task.state_dim)),
            np.zeros(RUNS, np.bool_),
            np.full((RUNS, len(self._every_action)), 255, np.uint8),
        )
        self.simulated = ReplayMemory(task.plant, task.state_dim, CAPACITY)
        self.simulated.capacity -= self.simulated.capacity % RUNS
        self.fits_owed, self.steps_owed = float(FITS_BEFORE_USE), 0.0
        self.visits_noted, self.restricted = 0, False
        self._sizes = [network.sizes for network in self.rollouts.world]

    def restore(self, state: State) -> None:
        """A migrated state has no `permits`, which then starts untrained."""
        world = field_of(field_of(state, "rollouts"), "world")
        if field_of(world, "permits") is None:
            world = world | {"permits": listing(self.rollouts.world.permits)}
        super().restore(state | {"rollouts": state["rollouts"] | {"world": world}})

    def check(self) -> None:
        for network, sizes in zip(self.rollouts.world, self._sizes, strict=True):
            check_network(network, "rollouts.world", sizes)
        require(self.simulated.count % RUNS == 0, "simulated.count", f"a multiple of {RUNS}")
        require_within(self.steps_owed, "steps_owed", 0, 1)
        require_within(self.fits_owed, "fits_owed", 0)
        require_within(self.visits_noted, "visits_noted", 0)

    def start_afresh(self) -> None:
        """Something has changed, such as the estimate's meaning, so what was simulated is wrong."""
        self.simulated.oldest = self.simulated.count
        self.rollouts.running[:] = False
        self.fits_owed += FITS_FOR_NEW_MEANING

    def look_for_restrictions(self, masks: Bytes) -> None:
        if not self.restricted and (masks != self._every_action).any():
            self.restricted = True
            self.start_afresh()

    def plan(
        self,
        q: QFunction,
        memory: ReplayMemory,
        real: SampleRange,
        updates: float,
        rate_factor: float,
        exploration_cap: float,
    ) -> None:
        """Keep up with `updates` updates on `real`. `exploration_cap` scales the curiosity."""
        self.fits_owed += FITS * updates
        if fits := min(int(self.fits_owed), MAX_FITS_AT_ONCE):
            fit_world(self.rollouts.world, q, real, fits, RATE * rate_factor, self.restricted)
            self.fits_owed -= fits
        if self.fits_owed >= 1:
            return
        self.steps_owed += STEPS * updates
        curiosity = exploration_cap * CURIOSITY * max(0.0, 1 - memory.count / CURIOUS_SAMPLES)
        if curiosity and memory.count >= 1.02 * self.visits_noted + 5:
            note_visits(self.rollouts.novelty, q.scales.state, memory)
            self.visits_noted = memory.count
        simulated = self.simulated
        while self.steps_owed >= 1:
            simulated.make_room(RUNS)
            first = simulated.count % simulated.capacity
            roll_out(self.rollouts, q, real, simulated.rows, first, curiosity, self.restricted)
            simulated.advance(RUNS)
            self.steps_owed -= 1
