"""The bounded sample that fits are made on: slots that each hold a stretch of one stream.

The first slots are kept for good, since they fix the scale of v and their actions were random.
The newest are kept too. The rest are a random choice from all time, which favours exploration.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np

from exod.dynamics.model import MAX_HIDDEN
from exod.numeric.arrays import Bools, Floats, Ints, Records, record
from exod.numeric.compile import kernel, lean_kernel
from exod.numeric.random import uniform
from exod.plant.transitions import EXPLORED, Transitions

LENGTH = 128
SLOTS = 40
FIRST = 8
NEWEST = 16
# At most this many streams are recorded at once, so that a fleet's stretches grow long early.
LANES = 8
EXPLORATION_WEIGHT = 10.0
# A sample repeated more often than this, in a row, says nothing more.
REPEATS = 100

ROWS = SLOTS * LENGTH

MARK = record(
    arrival=np.int64,  # counts the model's samples from 1, and is 0 where there is none
    stream=np.int64,
    clock=np.int64,  # rises by one between samples that follow each other in their stream
    flags=np.int64,
)
SLOT = record(
    serial=np.int64,  # in the order in which slots were claimed, from 1
    owner=np.int64,  # 1 + the stream that is writing, or 0
    filled=np.int64,
    written=np.int64,  # the arrival of its newest sample
    weight=np.float64,
    random_key=np.float64,
)


class Reservoir(NamedTuple):
    """A row for each of ROWS samples. Slot s has those from s·LENGTH on."""

    obs: Floats
    action: Floats
    next_obs: Floats
    embedding_estimates: Floats
    marks: Records
    slots: Records
    labels: Floats  # v by the first fit that saw the sample, or NaN


class FitSample(NamedTuple):
    """The reservoir's contents, ordered by stream and time."""

    transitions: Transitions
    starts: Annotated[Bools, "samples"]
    embedding_estimates: Annotated[Floats, "samples"]  # stage 1's, since the last fit
    labels: Annotated[Floats, f"samples {MAX_HIDDEN}"]
    rows: Annotated[Ints, "samples"]
    arrivals: Annotated[Ints, "samples"]


def empty_reservoir(obs_dim: int, action_dim: int, slots: int) -> Reservoir:
    rows = slots * LENGTH
    return Reservoir(
        obs=np.zeros((rows, obs_dim)),
        action=np.zeros((rows, action_dim)),
        next_obs=np.zeros((rows, obs_dim)),
        embedding_estimates=np.zeros(rows),
        marks=np.zeros(rows, MARK),
        slots=np.zeros(slots, SLOT),
        labels=np.zeros((rows, MAX_HIDDEN)),
    )


@kernel
def claim(slots: Records, stream: int, now: int, patience: int) -> int:
    """The slot that `stream` is writing, or a new one with nothing filled, or −1."""
    lanes, newest = 0, 0
    for slot in range(SLOTS):
        if slots[slot].owner == 1 + stream:
            return slot
        if slots[slot].owner and now - slots[slot].written > patience:
            slots[slot].owner = 0
        lanes += slots[slot].owner > 0
        newest = max(newest, slots[slot].serial)
    if lanes >= LANES:
        return -1
    slot = least_key(slots, newest)
    slots[slot].serial, slots[slot].owner = newest + 1, 1 + stream
    slots[slot].filled, slots[slot].weight, slots[slot].written = 0, 0.0, now
    # Keeping the greatest weight·random_key is weighted reservoir sampling.
    rng = np.full(1, np.uint64(now))
    slots[slot].random_key = -1.0 / math.log(0.5e-9 + uniform(rng) * (1 - 1e-9))
    return slot


@kernel
def least_key(slots: Records, newest: int) -> int:
    worst, least = -1, math.inf
    for slot in range(SLOTS):
        serial = slots[slot].serial
        if not serial:
            return slot
        among_first = serial <= FIRST and slots[slot].weight >= LENGTH / 4
        if not (among_first or slots[slot].owner or serial > newest - NEWEST):
            key = slots[slot].weight * slots[slot].random_key
            if key < least:
                worst, least = slot, key
    return worst


@lean_kernel
def write(reservoir: Reservoir, index: int, run: Transitions, t: int, now: int) -> int:
    """Add sample t to slot `index`. Return its row, whose clock and estimate the caller fills."""
    slot, marks = reservoir.slots[index], reservoir.marks
    row = index * LENGTH + slot.filled
    if not slot.filled:
        for stale in range(row, row + LENGTH):
            marks[stale].arrival = 0
    differs = not slot.filled
    differs |= store(run.obs[t], reservoir.obs, row)
    differs |= store(run.action[t], reservoir.action, row)
    differs |= store(run.next_obs[t], reservoir.next_obs, row)
    if differs:
        slot.weight += EXPLORATION_WEIGHT if run.flags[t] & EXPLORED else 1.0
    reservoir.labels[row] = np.nan
    marks[row].arrival, marks[row].stream, marks[row].flags = now, run.stream[t], run.flags[t]
    slot.filled, slot.written = slot.filled + 1, now
    if slot.filled == LENGTH:
        slot.owner = 0
    return row


@lean_kernel
def store(values: Floats, table: Floats, row: int) -> bool:
    """Returns whether they differ from the row before."""
    differs = False
    for i in range(len(values)):
        table[row, i] = values[i]
        differs |= values[i] != table[row - 1, i]
    return differs


def label(reservoir: Reservoir, sample: FitSample, labels: Floats) -> None:
    """Some of the sample's rows may have been overwritten while it was fitted."""
    held = reservoir.marks["arrival"][sample.rows] == sample.arrivals
    reservoir.labels[sample.rows[held]] = labels[held]


def transitions_at(reservoir: Reservoir, rows: Ints) -> Transitions:
    marks, values = reservoir.marks, (reservoir.obs, reservoir.action, reservoir.next_obs)
    obs, action, next_obs = (table[rows] for table in values)
    return Transitions(marks["stream"][rows], obs, action, next_obs, marks["flags"][rows])


def latest(reservoir: Reservoir, after: int) -> Transitions:
    """The recorded samples that arrived after a count, in order."""
    arrivals = reservoir.marks["arrival"]
    rows = np.flatnonzero(arrivals > max(after, 0))
    return transitions_at(reservoir, rows[np.argsort(arrivals[rows])])


def sample_of(reservoir: Reservoir, estimated_after: int, labelled_only: bool = False) -> FitSample:
    arrival, stream, clock = (reservoir.marks[name] for name in ("arrival", "stream", "clock"))
    rows = np.flatnonzero(arrival * ~(labelled_only & np.isnan(reservoir.labels[:, 0])))
    rows = rows[np.lexsort((clock[rows], stream[rows]))]
    index, values = np.arange(len(rows)), np.hstack(transitions_at(reservoir, rows)[1:4])
    changed = np.diff(values, axis=0, prepend=np.inf).any(axis=1)
    rows = rows[index - np.maximum.accumulate(index * changed) < REPEATS]
    return FitSample(
        transitions_at(reservoir, rows),
        starts=(np.diff(stream[rows], prepend=-2) != 0) | (np.diff(clock[rows], prepend=-2) != 1),
        embedding_estimates=reservoir.embedding_estimates[rows] * (arrival[rows] > estimated_after),
        labels=reservoir.labels[rows],
        rows=rows,
        arrivals=arrival[rows],
    )
