"""Compile the tracker's kernels, or load them from the cache."""

import numpy as np

from exod.config.tracking import TrackingSettings
from exod.estimation.estimates import ESTIMATE_WIDTH
from exod.estimation.tracker import Tracker
from exod.plant.transitions import FOLLOWS, Transitions


def precompile() -> None:
    """Track a small plant that drifts, which reaches every kernel."""
    n, rng = 200, np.random.default_rng(0)
    obs, action = rng.standard_normal((2, n, 1))
    next_obs = action * np.sin(np.arange(n) / 15)[:, None] + 0.1 * rng.standard_normal((n, 1))
    run = Transitions(np.zeros(n, np.int64), obs, action, next_obs, np.full(n, FOLLOWS))
    tracker = Tracker(1, 1, TrackingSettings(max_hidden=1))
    tracker.start_stream(0)
    tracker.update(run, np.empty((n, ESTIMATE_WIDTH)))
    tracker.fit_now()
    tracker.prior()
    tracker.retrack(run, smooth=True)
    tracker.predict(obs, action, action)
