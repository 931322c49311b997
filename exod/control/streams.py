"""What a Controller knows about each of its plants, one row a stream."""

import heapq
from typing import Literal, NamedTuple, get_args

import numpy as np

from exod.errors import InputError, unknown_name
from exod.learning.learner import ACTION, Task
from exod.numeric.arrays import Floats, with_rows
from exod.numeric.saved import Saved
from exod.numeric.transitions import ESTIMATE_WIDTH

Mode = Literal["control", "observe"]

# Columns of `StreamRows.facts`.
OPEN = 0
OBSERVES = 1
IN_EPISODE = 2  # `obs` and `choice` are waiting for a step
LAST_SAMPLE = 3  # in the memory, or -1
STEPS = 4
REWARDS = 5  # how many steps had one
REWARD_SUM = 6
LAST_REWARD = 7
RECENT_REWARD = 8
RECENT_ERROR = 9
RECENT_BLIND_ERROR = 10
ERROR_SUM = 11
BLIND_ERROR_SUM = 12
BASELINE_STEPS = 13  # rewarded steps in observe mode, or at random among the first
BASELINE_SUM = 14
FACT_WIDTH = 15


class StreamRows(NamedTuple):
    facts: Floats
    obs: Floats  # the last one received
    state: Floats  # the augmented state
    taken: Floats  # the last action that the plant took
    choice: Floats  # the learner's last
    estimate: Floats  # the tracker's last


class Streams(Saved):
    rows: StreamRows
    used: int  # rows ever handed out
    free: list[int]  # a heap of those that were given back

    def __init__(self, task: Task) -> None:
        dim = task.actions.dim
        widths = (FACT_WIDTH, task.obs_dim, task.state_dim, dim, ACTION + dim, ESTIMATE_WIDTH)
        self.rows = StreamRows(*(np.zeros((0, width)) for width in widths))
        self.used = 0
        self.free = []

    def add(self, mode: Mode, estimate: Floats) -> int:
        observes = is_observe(mode)
        stream = heapq.heappop(self.free) if self.free else self.used
        self.used = max(self.used, stream + 1)
        self.rows = StreamRows(*(with_rows(array, self.used) for array in self.rows))
        for array in self.rows:
            array[stream] = 0.0
        self.rows.facts[stream, [OPEN, OBSERVES, LAST_SAMPLE]] = 1, observes, -1
        self.rows.choice[stream] = np.nan
        self.rows.estimate[stream] = estimate
        return stream

    def remove(self, stream: int) -> None:
        self.facts(stream)[:] = 0.0
        heapq.heappush(self.free, stream)

    def facts(self, stream: int) -> Floats:
        if not (0 <= stream < self.used and self.rows.facts[stream, OPEN]):
            raise InputError(f"stream: this controller has no stream {stream}")
        return self.rows.facts[stream]

    def mode(self, stream: int) -> Mode:
        return "observe" if self.facts(stream)[OBSERVES] else "control"


def is_observe(mode: Mode) -> bool:
    if mode not in get_args(Mode):
        raise unknown_name("mode", mode, get_args(Mode))
    return mode == "observe"
