"""Units: what makes a plant's inputs and changes of order one, whatever a few wild samples say."""

from typing import NamedTuple

import numpy as np

from exod.numeric.arrays import Floats

# Wider observations also offer this many principal components to the nonlinear features.
COMPONENTS = 6
# A scaled value is cut off here, so that no product of them overflows.
LIMIT = 1e6


class Scales(NamedTuple):
    """(value − centre)·gain is of order one. A constant column has a gain of zero."""

    centre: Floats
    gain: Floats

    def apply(self, values: Floats) -> Floats:
        return np.clip((values - self.centre) * self.gain, -LIMIT, LIMIT)


def robust_scales(values: Floats) -> Scales:
    """Each column's mean and deviation, once its extremes have been pulled in."""
    ordered = np.sort(values, axis=0)
    tail = max(2, len(values) // 200)
    tame = np.clip(values, ordered[tail], ordered[-1 - tail])
    centre, spread = tame.mean(axis=0), tame.std(axis=0)
    varies = spread > np.maximum(1e-13 * np.abs(centre), 1e-100)
    return Scales(centre, varies / np.where(varies, spread, 1.0))


def principal_axes(inputs: Floats, obs_dim: int) -> Floats:
    """Rows that turn scaled inputs into the leading components of a wide observation."""
    if obs_dim <= COMPONENTS + 2:
        return np.zeros((0, inputs.shape[1]))
    obs = np.clip(inputs[:, :obs_dim], -6, 6)
    variances, axes = np.linalg.eigh(obs.T @ obs / len(obs))
    leading = axes[:, -COMPONENTS:] / np.sqrt(np.maximum(variances[-COMPONENTS:], 1.0))
    return np.hstack([leading.T[::-1], np.zeros((COMPONENTS, inputs.shape[1] - obs_dim))])
