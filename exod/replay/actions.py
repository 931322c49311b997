"""The actions that a logged plant seems to offer."""

from typing import Any

import numpy as np

from exod.numeric.arrays import Floats
from exod.plant.grid import Axis, finest_levels, grid_points
from exod.traces import Trace

MAX_LISTED = 64
MAX_LEVELS = 11
MAX_GRID = 128


def logged_actions(trace: Trace) -> Any:
    """The values in the log if they are few, or else their range: with no target, as a grid."""
    seen = np.empty((0, max(len(trace.roles.action), 1)))
    low, high = np.full(seen.shape[1], np.inf), np.full(seen.shape[1], -np.inf)
    for rows in trace.transitions:
        low = np.minimum(low, rows.action.min(axis=0))
        high = np.maximum(high, rows.action.max(axis=0))
        if len(seen) <= MAX_LISTED:
            seen = distinct(np.vstack([seen, rows.action]))
    if len(seen) > MAX_LISTED and trace.roles.target and np.all(low < high):
        return {"low": np.squeeze(low).tolist(), "high": np.squeeze(high).tolist()}
    values = seen if len(seen) <= MAX_LISTED else grid(low, high)
    return (values[:, 0] if values.shape[1] == 1 else values).tolist()


def distinct(actions: Floats) -> Floats:
    """In order, and one of any that the protocol counts as equal."""
    rounded = actions.astype(np.float32) + np.float32(0)  # adding makes 0 of −0
    order = np.lexsort(rounded.T[::-1])
    is_new = np.r_[True, (np.diff(rounded[order], axis=0) != 0).any(axis=1)]
    return actions[order[is_new]]


def grid(low: Floats, high: Floats) -> Floats:
    axes = list(map(Axis, low, high, strict=True))
    if levels := finest_levels(axes, range(2, MAX_LEVELS + 1), MAX_GRID):
        return distinct(np.array(grid_points(axes, levels)))
    # Too many controls for every combination: move one at a time, from the middle.
    steps = np.diag((high - low) / 2)[low < high]
    return distinct((low + high) / 2 + np.vstack([0 * low, steps, -steps]))
