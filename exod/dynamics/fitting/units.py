"""A sample in the units that a fit works in."""

from typing import NamedTuple

import numpy as np

from exod.dynamics.features import atoms_of
from exod.dynamics.fitting.design import FitData
from exod.numeric.arrays import Bools, Floats
from exod.numeric.scales import Scales, scales_of, winsorised_moments
from exod.plant.transitions import FOLLOWS, Transitions

# A sample this many deviations out is left out of a fit.
OUT_OF_RANGE = 50.0
# Wider observations also offer this many principal components to the nonlinear features.
PRINCIPAL_COMPONENTS = 6


class Units(NamedTuple):
    inputs: Scales
    change: Scales
    axes: Floats


def in_own_units(run: Transitions, starts: Bools) -> tuple[Units, Floats, FitData]:
    raw_inputs, raw_change = np.hstack([run.obs, run.action]), run.next_obs - run.obs
    input_scales, change_scales = robust_scales(raw_inputs), robust_scales(raw_change)
    inputs, change = input_scales.apply(raw_inputs), change_scales.apply(raw_change)
    in_range = np.abs(np.hstack([inputs, change])).max(axis=1) < OUT_OF_RANGE
    inputs[~in_range], change[~in_range] = 0.0, 0.0
    axes = principal_axes(inputs, run.obs.shape[1])
    follows = (run.flags & FOLLOWS > 0) & ~starts
    atoms = atoms_of(np.hstack([inputs, inputs @ axes.T]))
    data = FitData(atoms, change, starts, follows, in_range, inputs.shape[1])
    return Units(input_scales, change_scales, axes), inputs, data


def robust_scales(values: Floats) -> Scales:
    return scales_of(*winsorised_moments(values, max(2, len(values) // 200)))


def principal_axes(inputs: Floats, obs_dim: int) -> Floats:
    """Rows that turn scaled inputs into the leading components of a wide observation."""
    count = PRINCIPAL_COMPONENTS
    if obs_dim <= count + 2:
        return np.zeros((0, inputs.shape[1]))
    obs = np.clip(inputs[:, :obs_dim], -6, 6)
    variances, axes = np.linalg.eigh(obs.T @ obs / len(obs))
    leading = axes[:, -count:] / np.sqrt(np.maximum(variances[-count:], 1.0))
    return np.hstack([leading.T[::-1], np.zeros((count, inputs.shape[1] - obs_dim))])
