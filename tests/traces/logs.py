"""A small log, and the transitions that a file gives."""

import numpy as np

from exod.traces import Layout, read_trace
from exod.traces.rows import joined

COUNT = 40
X = np.round(np.random.default_rng(0).normal(0, 2000, COUNT), 3)
Y = np.round(np.random.default_rng(1).random(COUNT), 4)
U = np.arange(COUNT) % 3 - 1.0
LINES = ["t,x,y,u", *(f"{t},{X[t]:.3f},{Y[t]:.4f},{U[t]:.0f}" for t in range(COUNT))]
CLEAN = "\n".join(LINES) + "\n"


def read(path, text=None, **layout):
    """The trace, and all its transitions together."""
    if text is not None:
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
    trace = read_trace(path, Layout(**{"obs": "x,y", "action": "u"} | layout))
    return trace, joined(list(trace.transitions))


def assert_is_the_log(rows):
    obs = np.column_stack([X, Y])
    np.testing.assert_array_equal(rows.obs, obs[:-1])
    np.testing.assert_array_equal(rows.next_obs, obs[1:])
    np.testing.assert_array_equal(rows.action[:, 0], U[:-1])
