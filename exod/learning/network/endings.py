"""The last steps of episodes that ended, kept for longer than the memory keeps them.

A good policy may never meet an ending again, and would forget what it is avoiding.
"""

import numpy as np

from exod.learning.learner import Task
from exod.learning.memory import STREAM, Memory
from exod.numeric.transitions import TERMINATED

CAPACITY, LEAD_UP, MOST_AT_ONCE = 4096, 40, 8


def new_endings(task: Task) -> Memory:
    return Memory(task.state_dim, task.actions.dim, len(task.actions), CAPACITY)


def keep_endings(endings: Memory, memory: Memory, newest: int) -> None:
    """Copy what led to each ending among the `newest` samples."""
    rows = memory.latest(newest + LEAD_UP)
    ends = np.flatnonzero(memory.flagged(rows, TERMINATED))
    streams = memory.rows.facts[rows, STREAM]
    for end in ends[ends >= len(rows) - newest][-MOST_AT_ONCE:]:
        lead_up = rows[: end + 1][streams[: end + 1] == streams[end]][-LEAD_UP:]
        endings.make_room(len(lead_up))
        places = (endings.count + np.arange(len(lead_up))) % endings.capacity
        for kept, source in zip(endings.rows, memory.rows, strict=True):
            np.asarray(kept)[places] = np.asarray(source)[lead_up]
        endings.advance(len(lead_up))
