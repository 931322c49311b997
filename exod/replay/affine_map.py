"""The affine map from an estimate to the truth, fitted from sums so that no run is too long."""

from typing import NamedTuple

import numpy as np

from exod.numeric.arrays import Floats

MIN_SAMPLES = 20


class AffineMap(NamedTuple):
    """truth ≈ offset + slopes · estimate. The estimate's sign is arbitrary, so correlation ≥ 0."""

    correlation: float
    offset: float
    slopes: list[float]
    error: float  # root mean square, in the truth's units
    samples: int

    def apply(self, estimate: Floats) -> Floats:
        mapped = self.offset + np.nan_to_num(estimate) @ self.slopes
        return np.where(np.isnan(estimate[:, 0]), np.nan, mapped)


class AffineFit:
    def __init__(self) -> None:
        self.count = 0
        self.mean = self.scatter = np.zeros(0)

    def add(self, estimate: Floats, truth: Floats) -> None:
        """(n, hidden) and (n,). A hidden value that does not exist yet counts as 0."""
        known = ~np.isnan(estimate[:, :1]).all(axis=1) & ~np.isnan(truth)
        data = np.column_stack([np.nan_to_num(estimate), truth])[known]
        if not len(data):
            return
        mean = data.mean(axis=0)
        scatter = (data - mean).T @ (data - mean)
        if self.count:
            # Chan's update: sums about each part's own mean do not cancel, whatever the offset.
            share, shift = len(data) / (self.count + len(data)), mean - self.mean
            scatter += self.scatter + self.count * share * np.outer(shift, shift)
            mean = self.mean + share * shift
        self.count, self.mean, self.scatter = self.count + len(data), mean, scatter

    def map(self) -> AffineMap | None:
        """None if there is too little to go on, or the truth never moves."""
        if self.count < MIN_SAMPLES:
            return None
        total, shared = self.scatter[-1, -1], self.scatter[:-1, -1]
        if total <= self.count * (1e-12 * self.mean[-1]) ** 2:
            return None
        slopes = np.linalg.lstsq(self.scatter[:-1, :-1], shared, rcond=1e-10)[0]
        explained = float(np.clip(slopes @ shared / total, 0.0, 1.0))
        offset = float(self.mean[-1] - slopes @ self.mean[:-1])
        error = float(np.sqrt((1 - explained) * total / self.count))
        return AffineMap(explained**0.5, offset, slopes.tolist(), error, self.count)
