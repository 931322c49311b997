"""exod against the logged controller, on the end of the log's longest stream."""

import numpy as np

from exod.dynamics.sensors import MISSING
from exod.plant.transitions import FOLLOWS
from exod.policies.predictive.forecast import Comparison, compare
from exod.policies.predictive.watched import LoopLog
from exod.replay.hindsight import as_transitions
from exod.replay.play import Played
from exod.traces.rows import joined, take

MOST_STEPS = 5_000


def comparison_of(played: Played, stream: int) -> Comparison:
    controller, trace = played.controller, played.trace
    if not controller.plant.objective:
        return Comparison(None, "It takes a setpoint: name one with --target.")
    if not trace.roles.target:
        return controller.comparison()()
    parts, count = [], 0
    for rows in reversed(trace.transitions):
        parts.append(take(rows, np.flatnonzero(rows.stream == stream)[count - MOST_STEPS :]))
        if (count := count + len(parts[-1].row)) >= MOST_STEPS:
            break
    rows = joined(parts[::-1])
    run = as_transitions(rows)
    doubted = controller.tracker.reread(run, smooth=True)[1].status >= MISSING
    setpoints = np.full_like(rows.obs, np.nan)
    setpoints[:, controller.plant.targets] = rows.setpoints
    log = LoopLog(
        rows.action, np.where(doubted, np.nan, rows.next_obs), setpoints, run.flags & FOLLOWS != 0
    )
    return compare(controller.tracker.model, controller.plant, controller.settings, log)
