"""A second opinion: could the plant's own lag be posing as drift?

A heater's element warms before its sensor does. Nobody measures the element, so it is a hidden
variable too, but one that follows from past actions. A fixed linear model with a fading memory of
the actions can then predict as well as the tracker, and it cannot if the cause is outside.
"""

import numpy as np
import polars as pl

from exod.estimation.estimates import MEAN, STD
from exod.estimation.tracker import Tracker
from exod.numeric.arrays import Floats
from exod.replay.hindsight import as_transitions, successions
from exod.traces.rows import Rows

MEMORIES = (2.0, 6.0, 18.0, 54.0)  # in steps
ROWS_PER_WEIGHT = 5
EXPLAINED = 0.8


def lag_explains(tracker: Tracker, rows: Rows, observed: int) -> bool:
    """Whether, for one stream's rows, lag wins most of what tracking wins over a plain model."""
    before, after = successions(rows)
    plain = np.column_stack([rows.obs, rows.action])
    lagged = np.column_stack([plain, *(faded(rows.action, 1 / steps) for steps in MEMORIES)])
    if len(after) < ROWS_PER_WEIGHT * lagged.shape[1]:
        return False
    exo = tracker.retrack(as_transitions(rows))[before, MEAN:STD]
    target = rows.next_obs[after, observed]
    predicted = tracker.predict(rows.obs[after], rows.action[after], exo)[0][:, observed]
    tracked = np.mean((target - predicted) ** 2)
    without, with_lag = (residual_variance(inputs[after], target) for inputs in (plain, lagged))
    return bool(without - with_lag > max(EXPLAINED * (without - tracked), 0.05 * without))


def faded(actions: Floats, rate: float) -> Floats:
    """Exponential means of the actions, and what is left of the unknown ones before the log."""
    means = pl.DataFrame(actions).select(pl.all().ewm_mean(alpha=rate, adjust=False))
    return np.column_stack([means.to_numpy(), (1 - rate) ** np.arange(len(actions))])


def residual_variance(inputs: Floats, target: Floats) -> float:
    inputs, target = inputs - inputs.mean(axis=0), target - target.mean()
    inputs = inputs / np.maximum(inputs.std(axis=0), np.finfo(np.float64).tiny)
    weights, _, rank, _ = np.linalg.lstsq(inputs, target)
    return float(np.sum((target - inputs @ weights) ** 2) / (len(target) - rank - 1))
