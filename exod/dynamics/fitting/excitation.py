"""Whether a sample's actions can tell the plant from its controller."""

import numpy as np

from exod.dynamics.fitting.design import ridge
from exod.dynamics.fitting.units import Readings, robust_scales
from exod.dynamics.verdicts import CONSTANT_ACTIONS, FEEDBACK_ONLY, WARMING_UP
from exod.numeric.arrays import Bools, Floats, Ints

# A value that changes more rarely than this may be a setpoint, and is not taken for feedback.
LEAST_CHANGES = 0.05
# A move is not the controller's own if feedback leaves more than this share of a usual one.
SURPRISE = 0.2
# An action with more levels than this has been rounded, and was not chosen from a list.
ROUNDED_LEVELS = 20
# Each restart stirs the plant too.
STEPS_PER_RESTART = 300
SATURATED_SHARE = 0.2  # a listed action that is at an end more often is switched, not saturated
MOST_EXCITATION = 1e9
CONVINCING_SAMPLES = 400  # that show no drift


def obstacle_of(readings: Readings, drivers: Bools, found_drift: bool) -> int:
    """The verdict that says why the sample cannot tell, or else 0."""
    if not np.ptp(readings.sources[:, len(readings.poles) :], axis=0).any():
        return 0 if found_drift else CONSTANT_ACTIONS
    if is_feedback_only(readings, drivers):
        return FEEDBACK_ONLY
    return 0 if found_drift or len(readings.ages) >= CONVINCING_SAMPLES else WARMING_UP


def is_feedback_only(readings: Readings, drivers: Bools) -> bool:
    """Whether some linear PID law, with a fixed setpoint, made every move."""
    actions, ages = readings.sources[:, len(readings.poles) :], readings.ages
    restarts = np.count_nonzero((ages == 0) & ~readings.starts)
    moves, surprises = moves_and_surprises(readings, drivers)
    if not len(moves) or restarts * STEPS_PER_RESTART > len(ages):
        return False
    allowed = SURPRISE * moves.std(axis=0) + [2 * rounding(one) for one in actions.T]
    return bool((np.abs(surprises) <= allowed).all())


def excitation_of(readings: Readings, drivers: Bools) -> Floats:
    """For each action, its moves that were no feedback, in squares of a usual one that was."""
    moves, surprises = moves_and_surprises(readings, drivers)
    if not len(moves):  # too few to tell, which leaves it to the model's doubt
        return np.full(moves.shape[1], MOST_EXCITATION)
    usual = np.mean((moves - surprises) ** 2, axis=0) + 1e-100
    return np.minimum((surprises**2).sum(axis=0) / usual, MOST_EXCITATION)


def moves_and_surprises(readings: Readings, drivers: Bools) -> tuple[Floats, Floats]:
    """The actions' moves, and what a linear PID law leaves of them. Empty if there are too few."""
    p, ages = len(readings.poles), readings.ages
    obs, actions = readings.sources[:, :p], readings.sources[:, p:]
    outputs = ~drivers[:p] & (np.mean(readings.next_obs != obs, axis=0) > LEAST_CHANGES)
    sound = readings.fresh[:, outputs].all(axis=1)
    # A loop that saturates is no less feedback for that.
    ends = (actions == actions.min(axis=0)) | (actions == actions.max(axis=0))
    continuous = np.array([rounding(one) > 0 for one in actions.T])
    free = ~(ends & (continuous | (ends.mean(axis=0) < SATURATED_SHARE))).any(axis=1)
    usable = (ages >= 3) & free & np.roll(free, 1)
    times = np.flatnonzero(usable & np.roll(sound, 1) & np.roll(sound, 2) & np.roll(sound, 3))
    past = np.hstack([obs[times - lag][:, outputs] for lag in range(3)] + [actions[times - 1]])
    if len(times) < 4 * past.shape[1]:
        return actions[:0], actions[:0]
    moves, features = actions[times] - actions[times - 1], past - past.mean(axis=0)
    features = np.column_stack([features / (features.std(axis=0) + 1e-100), np.ones(len(times))])
    return moves, moves - features @ np.linalg.lstsq(features, moves, rcond=1e-9)[0]


def rounding(values: Floats) -> float:
    levels = np.unique(values)
    return float(np.diff(levels).min()) if len(levels) > ROUNDED_LEVELS else 0.0


def feedback_of(sources: Floats, obs_dim: int, ages: Ints) -> float:
    """How far the actions answer to the outputs, from 0 to 1: a partial correlation of moves."""
    sources = robust_scales(sources).apply(sources).clip(-10, 10)
    moves = np.diff(sources, axis=0, prepend=sources[:1])
    # Signs, so that the few large moves after a change of setpoint do not hide the rest.
    signs, times = np.sign(moves), np.flatnonzero(ages >= 2)
    own = np.hstack(
        [sources[times - 1, obs_dim:], signs[times - 1, obs_dim:], np.ones((len(times), 1))]
    )
    whole, target = (
        np.hstack([own, signs[times, :obs_dim], sources[times, :obs_dim]]),
        signs[times, obs_dim:],
    )
    left = [
        ((target - x @ ridge(x, target, np.ones(len(x)))) ** 2).sum(axis=0)
        / max(len(x) - x.shape[1], 1)
        for x in (own, whole)
    ]
    return float(np.sqrt(np.clip(1.0 - (left[1] + 1e-3) / (left[0] + 1e-3), 0.0, 1.0).max()))
