"""A model's recent transitions, on the augmented state and in the plant's own units.

Samples are numbered from 0 in order of arrival. Those from `oldest` up to `count` are held,
sample i in row i % capacity. Only samples that came with a reward are kept.
"""

import math
from collections.abc import Iterator
from copy import copy
from typing import Annotated, Any, NamedTuple, Self

import numpy as np

from exod.dynamics.model import MAX_HIDDEN
from exod.numeric.arrays import Bools, Bytes, Floats, Ints, Records, record, with_rows
from exod.numeric.compile import lean_kernel
from exod.numeric.saved import Saved, State, columns, rebuilt, require, require_within
from exod.plant.description import PlantDescription

TRANSITION_FACTS = record(
    reward=np.float64,
    action_index=np.int64,  # of the nearest listed action, or -1 if none is listed
    probability=np.float64,  # with which exod chose the action; 1 if it did not
    flags=np.int64,  # as in Transitions
    stream=np.int64,
    successor=np.int64,  # the number of the episode's next sample, or -1 while there is none
)

MAX_BYTES = 24 * 2**20


class MemoryRows(NamedTuple):
    state: Floats  # (rows, state_dim)
    next_state: Floats
    action: Floats  # (rows, action_dim)
    facts: Records
    allowed: Bytes  # (rows, ⌈actions / 8⌉): a bit for each action at next_state


class StoredStates(NamedTuple):
    obs: Annotated[Floats, "held obs_dim"]
    exo: Annotated[Floats, f"held {MAX_HIDDEN}"]
    history: Annotated[Floats, "held history"]


class StoredTransitions(NamedTuple):
    """Oldest first, and free of the ring's layout, so that a memory of any design can read it."""

    state: StoredStates
    next_state: StoredStates
    action: Annotated[Floats, "held action_dim"]
    facts: Annotated[Records, TRANSITION_FACTS, "held"]
    allowed: Annotated[Bytes, "held mask_bytes"]


class ReplayMemory(Saved):
    count: int

    def __init__(self, plant: PlantDescription, state_dim: int, capacity: int) -> None:
        self.plant, self.state_dim = plant, state_dim
        self.rows = MemoryRows(
            np.zeros((0, state_dim)),
            np.zeros((0, state_dim)),
            np.zeros((0, plant.action_dim)),
            np.zeros(0, TRANSITION_FACTS),
            np.zeros((0, (len(plant.actions) + 7) // 8), np.uint8),
        )
        row_bytes = sum(array.itemsize * math.prod(array.shape[1:]) for array in self.rows)
        self.capacity = min(capacity, MAX_BYTES // row_bytes)
        self.count = self.oldest = 0

    def __len__(self) -> int:
        return self.count - self.oldest

    def make_room(self, samples: int) -> None:
        """Grow as samples arrive, so that a young model is small."""
        held = len(self.rows.state)
        if held < self.capacity and held < self.count + samples:
            size = min(self.capacity, max(2 * held, self.count + samples, 256))
            arrays: tuple[Any, ...] = self.rows
            self.rows = MemoryRows(*(with_rows(array, size)[:size] for array in arrays))

    def advance(self, samples: int) -> None:
        """Count rows that a kernel has written."""
        self.count += samples
        self.oldest = max(self.oldest, self.count - self.capacity)

    def extend(self, other: Self, rows: Ints) -> None:
        """Copy some of another memory's rows, as new samples that have no successors."""
        self.make_room(len(rows))
        places = (self.count + np.arange(len(rows))) % self.capacity
        for own, source in zip(self.rows, other.rows, strict=True):
            np.asarray(own)[places] = np.asarray(source)[rows]
        self.rows.facts["successor"][places] = -1
        self.advance(len(rows))

    def latest(self, samples: int) -> Ints:
        """The rows of the newest `samples` samples, oldest first."""
        return np.arange(max(self.oldest, self.count - samples), self.count) % self.capacity

    def arrivals(self, at_once: int) -> Iterator[tuple[Self, int]]:
        """The memory as it was after each few samples, and how many those were."""
        so_far = copy(self)
        for start in range(self.oldest, self.count, at_once):
            so_far.count = min(start + at_once, self.count)
            yield so_far, so_far.count - start

    def flagged(self, rows: Ints, flag: int) -> Bools:
        return self.rows.facts["flags"][rows] & flag != 0

    def state(self) -> State:
        """One plain copy of each array, as the daemon's replies wait for it."""
        start = self.oldest % max(self.capacity, 1)
        end, wrapped = start + len(self), max(start + len(self) - self.capacity, 0)
        state, next_state, action, facts, allowed = (
            np.concatenate([array[start:end], array[:wrapped]]) for array in self.rows
        )
        cuts = [self.plant.obs_dim, self.plant.obs_dim + MAX_HIDDEN]
        states = (
            StoredStates._make(np.hsplit(array, cuts))._asdict() for array in (state, next_state)
        )
        fields = zip(
            StoredTransitions._fields, (*states, action, columns(facts), allowed), strict=True
        )
        return super().state() | dict(fields)

    def restore(self, state: State) -> None:
        """If there are more samples than fit, the newest are kept."""
        super().restore(state)
        history = self.state_dim - self.plant.obs_dim - MAX_HIDDEN
        sizes = self.plant.sizes() | {"history": history, "mask_bytes": self.rows.allowed.shape[1]}
        stored = rebuilt(StoredTransitions, state, None, sizes)
        check_transitions(stored, self.count, len(self.plant.actions))
        self.oldest = self.count - min(len(stored.facts), self.capacity)
        self.make_room(0)
        places, joined = self.latest(len(self)), (*map(np.hstack, stored[:2]), *stored[2:])
        arrays: tuple[Any, ...] = self.rows
        for array, values in zip(arrays, joined, strict=True):
            array[places] = values[len(values) - len(self) :]


@lean_kernel
def is_allowed(mask: Bytes, action: int) -> bool:
    return bool(mask[action >> 3] >> (action & 7) & 1)


@lean_kernel
def unpack_mask(mask: Bytes, allowed: Bools) -> None:
    for action in range(len(allowed)):
        allowed[action] = is_allowed(mask, action)


@lean_kernel
def pack_mask(allowed: Bools, mask: Bytes) -> None:
    mask[:] = 0
    for action, permitted in enumerate(allowed):
        mask[action >> 3] |= int(permitted) << (action & 7)


def unpacked_masks(allowed: Bytes, actions: int) -> Bools:
    return np.unpackbits(allowed, 1, count=actions, bitorder="little").view(np.bool_)


def check_transitions(stored: StoredTransitions, count: int, actions: int) -> None:
    facts = stored.facts
    require_within(count, "count", len(facts))
    require_within(facts["action_index"], "facts.action_index", min(actions - 1, 0), actions - 1)
    require_within(facts["successor"], "facts.successor", -1)
    require_within(facts["stream"], "facts.stream", 0)
    if actions:
        masks = unpacked_masks(stored.allowed, actions)
        require(masks.any(axis=1), "allowed", "an action in each row")
