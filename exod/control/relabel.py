"""After a fit, the memory gets the estimates that the new model would have given."""

import numpy as np

from exod.dynamics.model import MAX_HIDDEN
from exod.estimation.estimates import MEAN
from exod.estimation.tracker import Tracker
from exod.plant.transitions import Transitions
from exod.policies.memory import ReplayMemory

# Bounds the pause that relabelling causes.
MAX_RELABELLED = 4096


def relabel(memory: ReplayMemory, tracker: Tracker, newest: int) -> None:
    places, rows, obs_dim = memory.latest(newest), memory.rows, tracker.obs_dim
    stream = rows.facts["stream"][places]
    transitions = Transitions(
        stream,
        rows.state[places, :obs_dim],
        rows.action[places],
        rows.next_state[places, :obs_dim],
        rows.facts["flags"][places],
    )
    after = tracker.retrack(transitions)[:, MEAN : MEAN + MAX_HIDDEN]
    # A sample starts from the estimate that its stream's previous sample ended with.
    before, order = after.copy(), np.argsort(stream, kind="stable")
    continues = stream[order[1:]] == stream[order[:-1]]
    before[order[1:][continues]] = after[order[:-1][continues]]
    rows.state[places, obs_dim : obs_dim + MAX_HIDDEN] = before
    rows.next_state[places, obs_dim : obs_dim + MAX_HIDDEN] = after
