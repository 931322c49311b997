"""A sample in the units that a fit works in."""

from typing import NamedTuple

import numpy as np

from exod.dynamics.characteristic import flows_of
from exod.dynamics.features import atoms_of
from exod.dynamics.fitting.design import FitData, Units
from exod.dynamics.memory import PlantMemory, channel_series, drivers_of
from exod.numeric.arrays import Bools, Floats, Ints, Records
from exod.numeric.scales import Scales, scales_of, winsorised_moments

# A sample this many deviations out is left out of a fit.
OUT_OF_RANGE = 50.0
# Wider observations also offer this many principal components to the nonlinear features.
PRINCIPAL_COMPONENTS = 6


# A counter moves one way in this share of its changes, and crosses its range no more often.
ONE_WAY, COUNTER_SWEEPS = 0.9, 3.0
# A change of more than this share of a value's range is a jump.
JUMP_SHARE = 0.6
DITHER = 0.6  # in steps of the sensor's scale
LEAST_LEVELS = 4  # a reading with fewer is a flag or a mode


class Readings(NamedTuple):
    """Transitions in runs, with a stand-in for each reading that is not fresh."""

    sources: Floats  # (n, p + actions): o and a
    next_obs: Floats
    fresh: Bools  # (n, p)
    starts: Bools
    ages: Ints  # the steps of unbroken history before each
    feedback: float  # how far the actions answer to the outputs, from 0 to 1
    poles: Floats  # (p,): of the model that gave the stand-ins
    # Each action has a free weight on each output that has no dead time. Under feedback a weak
    # path hardly shows, and yet a plan that trades several actions off rests on it.
    keeps_paths: bool = False


def dithered(readings: Readings, sensors: Records, rng: np.random.Generator) -> Readings:
    """With noise added to each coarse reading (Widrow's dither).

    Otherwise the likelihood dwells on when the last digit flips, which the model cannot know.
    """

    resolution, p = sensors["resolution"], len(sensors)
    graded = sensors["high"] - sensors["low"] > LEAST_LEVELS * resolution
    graded &= ~one_way((readings.next_obs - readings.sources[:, :p]) * readings.fresh)
    noise = rng.normal(0.0, DITHER * resolution * graded, (len(readings.ages) + 1, p))
    sources = readings.sources.copy()
    sources[:, :p] += noise[:-1]
    return readings._replace(sources=sources, next_obs=readings.next_obs + noise[1:])


def in_own_units(readings: Readings, memory: PlantMemory) -> FitData:
    sources, p, drivers = readings.sources, len(readings.poles), drivers_of(memory)
    flows = flows_of(memory.characteristics, np.clip(sources[:, p:], *memory.travel, order="C"))
    sources = np.hstack([sources[:, :p], flows])
    raw_change, fresh = readings.next_obs - sources[:, :p], readings.fresh & ~drivers[:p]
    memory = memory._replace(jumps=JUMP_SHARE * np.ptp(sources[:, :p], axis=0))
    channels = channel_series(memory, memory.channels, sources, readings.ages)
    raw_inputs = np.hstack([sources, channels])
    input_scales, change_scales = robust_scales(raw_inputs), robust_scales(raw_change)
    input_scales.gain[:p] *= ~counters(readings.next_obs, raw_change * readings.fresh)
    change_scales.gain[:], change_scales.centre[:] = np.multiply(change_scales[::-1], ~drivers[:p])
    inputs, change = input_scales.apply(raw_inputs), change_scales.apply(raw_change)
    in_range = np.abs(np.hstack([inputs, change])).max(axis=1) < OUT_OF_RANGE
    inputs[~in_range], change[~in_range] = 0.0, 0.0
    present = inputs[:, : len(drivers)]
    axes = principal_axes(present, p)
    follows = (readings.ages > 0) & np.roll(in_range, 1)
    return FitData(
        units=Units(memory, input_scales, change_scales, axes),
        atoms=atoms_of(np.hstack([inputs, present @ axes.T])),
        change=change,
        starts=readings.starts,
        follows=follows,
        ages=readings.ages,
        in_range=in_range & (readings.ages >= memory.reach),
        fresh=fresh,
        poles=readings.poles,
        feedback=readings.feedback,
        keeps_paths=readings.keeps_paths,
        free=np.ones((1 + inputs.shape[1], p), np.bool_),
    )


def one_way(changes: Floats) -> Bools:
    signs = np.sign(changes)
    return np.asarray(np.abs(signs.sum(axis=0)) > (2 * ONE_WAY - 1) * np.abs(signs).sum(axis=0))


def counters(values: Floats, changes: Floats) -> Bools:
    """Which values never come back to where they were. As inputs they would only tell the time."""
    travelled = np.maximum(changes * np.sign(np.sign(changes).sum(axis=0)), 0.0).sum(axis=0)
    return np.asarray(one_way(changes) & (travelled < COUNTER_SWEEPS * np.ptp(values, axis=0)))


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
