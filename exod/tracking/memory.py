"""The bounded sample that fits are made on: slots that each hold a stretch of one stream.

The first slots are kept for good, since they fix the scale of v and their actions were random.
The newest are kept too. The rest are a random choice from all time, which favours exploration.
"""

import math
from typing import NamedTuple

import numpy as np

from exod.numeric.arrays import Bools, Floats, Ints
from exod.numeric.compile import kernel, lean_kernel
from exod.numeric.random import uniform
from exod.numeric.transitions import EXPLORED, MAX_HIDDEN, Transitions

LENGTH = 128
SLOTS = 40
FIRST = 8
NEWEST = 16
# At most this many streams are recorded at once, so that a fleet's stretches grow long early.
LANES = 8
EXPLORATION_WORTH = 10.0
# A sample repeated more often than this, in a row, says nothing more.
REPEATS = 16

# Columns of `Memory.marks`. ARRIVAL counts from 1, and is 0 where there is no sample.
ARRIVAL, STREAM, CLOCK, FLAGS = range(4)
# Columns of `Memory.slots`. OWNER is 1 + the stream that is writing, or 0.
SERIAL, OWNER, FILLED, WRITTEN, WORTH, LUCK = range(6)


class Memory(NamedTuple):
    values: Floats  # (SLOTS·LENGTH, ·): o, a, o′, and stage 1's estimate
    marks: Ints  # (SLOTS·LENGTH, 4)
    slots: Floats  # (SLOTS, 6)


class Sample(NamedTuple):
    """The memory's contents, ordered by stream and time."""

    transitions: Transitions
    starts: Bools
    hints: Floats  # (n,): stage 1's estimate, since the last fit
    labels: Floats  # (n, MAX_HIDDEN): v by the first fit that saw the sample, or NaN
    rows: Ints
    arrivals: Ints


def empty_memory(obs_dim: int, action_dim: int) -> Memory:
    values = np.zeros((SLOTS * LENGTH, 2 * obs_dim + action_dim + 1))
    return Memory(values, np.zeros((SLOTS * LENGTH, 4), np.int64), np.zeros((SLOTS, 6)))


def empty_labels() -> Floats:
    """For each row of the memory: v, then the arrival of the sample that it belongs to."""
    return np.zeros((SLOTS * LENGTH, MAX_HIDDEN + 1))


@kernel
def claim(slots: Floats, stream: int, now: int, patience: int) -> int:
    """The slot that `stream` is writing, or a new one with nothing FILLED, or −1."""
    lanes, newest = 0, 0.0
    for slot in range(SLOTS):
        if slots[slot, OWNER] == 1 + stream:
            return slot
        if slots[slot, OWNER] and now - slots[slot, WRITTEN] > patience:
            slots[slot, OWNER] = 0
        lanes += slots[slot, OWNER] > 0
        newest = max(newest, slots[slot, SERIAL])
    if lanes >= LANES:
        return -1
    slot = least_worth(slots, newest)
    slots[slot, SERIAL], slots[slot, OWNER] = newest + 1, 1 + stream
    slots[slot, FILLED] = slots[slot, WORTH] = 0
    # Keeping the greatest worth·luck is weighted reservoir sampling.
    rng = np.full(1, np.uint64(now))
    slots[slot, LUCK] = -1.0 / math.log(0.5e-9 + uniform(rng) * (1 - 1e-9))
    return slot


@kernel
def least_worth(slots: Floats, newest: float) -> int:
    worst, least = -1, math.inf
    for slot in range(SLOTS):
        serial = slots[slot, SERIAL]
        if not serial:
            return slot
        founding = serial <= FIRST and slots[slot, WORTH] >= LENGTH / 4
        if not (founding or slots[slot, OWNER] or serial > newest - NEWEST):
            key = slots[slot, WORTH] * slots[slot, LUCK]
            if key < least:
                worst, least = slot, key
    return worst


@lean_kernel
def write(memory: Memory, slot: int, run: Transitions, t: int, now: int) -> int:
    """Add sample t to `slot`. Return its row, whose CLOCK and hint are the caller's to fill."""
    values, marks, slots = memory
    filled, p, d = int(slots[slot, FILLED]), run.obs.shape[1], run.action.shape[1]
    row = slot * LENGTH + filled
    if not filled:
        for stale in range(row, row + LENGTH):
            marks[stale, ARRIVAL] = 0
    for i in range(p):
        values[row, i], values[row, p + d + i] = run.obs[t, i], run.next_obs[t, i]
    for i in range(d):
        values[row, p + i] = run.action[t, i]
    marks[row, ARRIVAL], marks[row, STREAM], marks[row, FLAGS] = now, run.stream[t], run.flags[t]
    for i in range(2 * p + d):
        if not filled or values[row, i] != values[row - 1, i]:
            slots[slot, WORTH] += EXPLORATION_WORTH if run.flags[t] & EXPLORED else 1.0
            break
    slots[slot, FILLED], slots[slot, WRITTEN] = filled + 1, now
    if filled + 1 == LENGTH:
        slots[slot, OWNER] = 0
    return row


def transitions_at(memory: Memory, rows: Ints, obs_dim: int) -> Transitions:
    columns = np.split(memory.values[rows, :-1], [obs_dim, -obs_dim], axis=1)
    obs, action, next_obs = map(np.ascontiguousarray, columns)
    marks = memory.marks
    return Transitions(marks[rows, STREAM], obs, action, next_obs, marks[rows, FLAGS])


def latest(memory: Memory, after: int, obs_dim: int) -> Transitions:
    """The recorded samples that arrived after a count, in order."""
    rows = np.flatnonzero(memory.marks[:, ARRIVAL] > max(after, 0))
    return transitions_at(memory, rows[np.argsort(memory.marks[rows, ARRIVAL])], obs_dim)


def sample_of(memory: Memory, labels: Floats, obs_dim: int, hinted_after: int) -> Sample:
    rows = np.flatnonzero(memory.marks[:, ARRIVAL])
    rows = rows[np.lexsort((memory.marks[rows, CLOCK], memory.marks[rows, STREAM]))]
    index = np.arange(len(rows))
    changed = np.diff(memory.values[rows, :-1], axis=0, prepend=np.inf).any(axis=1)
    rows = rows[index - np.maximum.accumulate(index * changed) < REPEATS]
    marks = memory.marks[rows]
    steps = np.diff(marks[:, [STREAM, CLOCK]], axis=0, prepend=-2)
    arrivals = marks[:, ARRIVAL].copy()
    return Sample(
        transitions_at(memory, rows, obs_dim),
        starts=(steps != (0, 1)).any(axis=1),
        hints=memory.values[rows, -1] * (arrivals > hinted_after),
        labels=np.where((labels[rows, -1] == arrivals)[:, None], labels[rows, :-1], np.nan),
        rows=rows,
        arrivals=arrivals,
    )
