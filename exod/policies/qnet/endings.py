"""The last steps of episodes that ended, kept for longer than the memory keeps them.

A good policy may never meet an ending again, and would forget what it is avoiding.
"""

import numpy as np

from exod.plant.transitions import TERMINATED
from exod.policies.memory import ReplayMemory
from exod.policies.policy import Task

CAPACITY, LEAD_UP, MOST_AT_ONCE = 4096, 40, 8


def new_endings(task: Task) -> ReplayMemory:
    return ReplayMemory(task.plant, task.state_dim, CAPACITY)


def keep_endings(endings: ReplayMemory, memory: ReplayMemory, newest: int) -> None:
    """Copy what led to each ending among the `newest` samples."""
    rows = memory.latest(newest + LEAD_UP)
    ends = np.flatnonzero(memory.flagged(rows, TERMINATED))
    streams = memory.rows.facts["stream"][rows]
    for end in ends[ends >= len(rows) - newest][-MOST_AT_ONCE:]:
        lead_up = rows[: end + 1][streams[: end + 1] == streams[end]][-LEAD_UP:]
        endings.extend(memory, lead_up)
