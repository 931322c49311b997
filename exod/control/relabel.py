"""After a fit, the memory gets the estimates that the new model would have given."""

import numpy as np

from exod.learning.memory import FLAGS, STREAM, Memory
from exod.numeric.transitions import MAX_HIDDEN, MEAN, Transitions
from exod.tracking.tracker import Tracker

# Bounds the pause that relabelling causes.
MAX_RELABELLED = 4096


def relabel(memory: Memory, tracker: Tracker, obs_dim: int) -> None:
    places, rows = memory.latest(MAX_RELABELLED), memory.rows
    stream = rows.facts[places, STREAM].astype(np.int64)
    transitions = Transitions(
        stream,
        rows.state[places, :obs_dim],
        rows.action[places],
        rows.next_state[places, :obs_dim],
        rows.facts[places, FLAGS].astype(np.int64),
    )
    after = tracker.retrack(transitions)[:, MEAN : MEAN + MAX_HIDDEN]
    # A sample starts from the estimate that its stream's previous sample ended with.
    before, order = after.copy(), np.argsort(stream, kind="stable")
    continues = stream[order[1:]] == stream[order[:-1]]
    before[order[1:][continues]] = after[order[:-1][continues]]
    rows.state[places, obs_dim : obs_dim + MAX_HIDDEN] = before
    rows.next_state[places, obs_dim : obs_dim + MAX_HIDDEN] = after
