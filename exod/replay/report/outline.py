"""One stream's curves, reduced to about as many points as a chart has pixels."""

import math

import numpy as np

from exod.numeric.arrays import Floats, Ints

POINTS = 1000
Curves = dict[str, Floats]  # (n, parts) for each name; NaN where there is no value


class Outline:
    """The mean and the range of each curve in each bin, from step `start` of `count`."""

    def __init__(self, count: int, start: int = 0) -> None:
        self.start = start
        self.steps_per_point = max(math.ceil((count - start) / POINTS), 1)
        self.points = math.ceil((count - start) / self.steps_per_point)
        self.seen = 0
        self.sums: Curves = {}
        self.counts: Curves = {}
        self.low: Curves = {}
        self.high: Curves = {}

    def add(self, curves: Curves) -> None:
        """The stream's next steps."""
        steps = self.seen + np.arange(len(curves["step"])) - self.start
        self.seen += len(steps)
        wanted = steps >= 0
        if wanted.any():
            bins, starts = np.unique(steps[wanted] // self.steps_per_point, return_index=True)
            for name, values in curves.items():
                self.merge(name, values[wanted], bins, starts)

    def merge(self, name: str, values: Floats, bins: Ints, starts: Ints) -> None:
        if name not in self.sums:
            shape = (2, self.points, values.shape[1])
            self.sums[name], self.counts[name] = np.zeros(shape)
            self.low[name], self.high[name] = np.full(shape, np.nan)
        self.sums[name][bins] += np.add.reduceat(np.nan_to_num(values), starts)
        self.counts[name][bins] += np.add.reduceat(~np.isnan(values), starts, dtype=np.int64)
        self.low[name][bins] = np.fmin(self.low[name][bins], np.fmin.reduceat(values, starts))
        self.high[name][bins] = np.fmax(self.high[name][bins], np.fmax.reduceat(values, starts))

    def mean(self, name: str, window: int = 1) -> Floats:
        """(points, parts), each over about `window` steps."""
        size = min(max(window // self.steps_per_point, 1), self.points)
        sums, counts = (
            np.column_stack([np.convolve(part, np.ones(size), "same") for part in totals[name].T])
            for totals in (self.sums, self.counts)
        )
        return np.where(self.counts[name] > 0, sums / np.maximum(counts, 1), np.nan)

    def has(self, name: str) -> bool:
        return name in self.counts and bool(self.counts[name].any())

    def is_timed(self) -> bool:
        """Whether time can be the axis: it is always known, and never goes back."""
        time = self.mean("time")[:, 0]
        never_back = (self.low["time"][1:] >= self.high["time"][:-1]).all()
        return bool(never_back and time[-1] > time[0])
