"""A model's recent transitions, on the augmented state and in the plant's own units.

Samples are numbered from 0 in order of arrival. Those from `oldest` up to `count` are held,
sample i in row i % capacity. Only samples that came with a reward are kept.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from exod.numeric.arrays import Bools, Floats, Ints, with_rows
from exod.numeric.saved import Saved

# Columns of `Rows.facts`.
REWARD = 0
ACTION_INDEX = 1  # of the nearest listed action, or -1 if none is listed
PROBABILITY = 2  # with which exod chose the action; 1 if it did not
FLAGS = 3  # as in Transitions
STREAM = 4
SUCCESSOR = 5  # the number of the episode's next sample, or -1 while there is none
FACT_WIDTH = 6

MAX_BYTES = 24 * 2**20


class Rows(NamedTuple):
    state: Floats  # (rows, state_dim)
    next_state: Floats
    action: Floats  # (rows, action_dim)
    facts: Floats  # (rows, FACT_WIDTH)
    allowed: NDArray[np.uint8]  # (rows, ⌈actions / 8⌉): a bit for each action at next_state


class Memory(Saved):
    rows: Rows
    count: int
    oldest: int

    def __init__(self, state_dim: int, action_dim: int, actions: int, capacity: int) -> None:
        widths, mask_bytes = (state_dim, state_dim, action_dim, FACT_WIDTH), (actions + 7) // 8
        self.capacity = min(capacity, MAX_BYTES // (8 * sum(widths) + mask_bytes))
        state, next_state, action, facts = (np.zeros((0, width)) for width in widths)
        self.rows = Rows(state, next_state, action, facts, np.zeros((0, mask_bytes), np.uint8))
        self.count = self.oldest = 0

    def __len__(self) -> int:
        return self.count - self.oldest

    def make_room(self, samples: int) -> None:
        """Grow as samples arrive, so that a young model is small."""
        held = len(self.rows.state)
        if held < self.capacity and held < self.count + samples:
            size = min(self.capacity, max(2 * held, self.count + samples, 256))
            arrays: tuple[Any, ...] = self.rows
            self.rows = Rows(*(with_rows(array, size)[:size] for array in arrays))

    def advance(self, samples: int) -> None:
        """Count rows that a kernel has written."""
        self.count += samples
        self.oldest = max(self.oldest, self.count - self.capacity)

    def latest(self, samples: int) -> Ints:
        """The rows of the newest `samples` samples, oldest first."""
        return np.arange(max(self.oldest, self.count - samples), self.count) % self.capacity

    def flagged(self, rows: Ints, flag: int) -> Bools:
        return self.rows.facts[rows, FLAGS].astype(np.int64) & flag != 0
