"""Recorded runs for the tracker's tests."""

from functools import cache

import numpy as np

from exod.config.tracking import TrackingSettings
from exod.estimation.estimates import COUNT, ESTIMATE_WIDTH, MEAN, STD
from exod.estimation.tracker import Tracker
from exod.numeric.fits import Fits
from exod.plant.transitions import EXPLORED, FOLLOWS, Transitions
from exod_sims import make


@cache
def recorded(name, steps, seed=100, **options):
    """A simulator under its own loop or random actions: the transitions, and the hidden value."""
    plant, rng = make(name, seed, **options), np.random.default_rng(seed)
    obs, follows, rows = plant.reset()[0], 0, []
    looped = hasattr(plant, "own_action")
    for drawn in [None] * steps if looped else rng.choice(plant.actions, steps):
        action = plant.own_action() if looped else drawn
        next_obs, _, terminated, truncated, info = plant.step(action)
        rows.append(
            (0, obs, np.ravel(action), next_obs, follows | EXPLORED * (not looped), info["hidden"])
        )
        obs, follows = (plant.reset()[0], 0) if terminated or truncated else (next_obs, FOLLOWS)
    *columns, truth = map(np.array, zip(*rows, strict=True))
    return Transitions(*columns), truth


def simulated(move, truth, obs_dim=1, action_dim=1, noise=0.1, seed=100):
    """One endless episode of obs ← move(obs, action, v) + noise."""
    rng, n = np.random.default_rng(seed), len(truth)
    action, obs = rng.uniform(-1, 1, (n, action_dim)), np.zeros((n + 1, obs_dim))
    for t, disturbance in enumerate(rng.normal(0, noise, (n, obs_dim))):
        obs[t + 1] = move(obs[t], action[t], truth[t]) + disturbance
    flags = np.full(n, FOLLOWS)
    return Transitions(np.zeros(n, np.int64), obs[:-1].copy(), action, obs[1:].copy(), flags)


def offset_plant(truth, **options):
    return simulated(lambda obs, action, v: 0.6 * obs + 0.5 * action + 0.5 * v, truth, **options)


def sine(steps, period=600):
    return np.sin(2 * np.pi * np.arange(steps) / period)


def part(run, rows):
    return Transitions(*(column[rows].copy() for column in run))


def with_obs(run, change):
    return run._replace(obs=change(run.obs), next_obs=change(run.next_obs))


def tracker_for(run, executor=None, **settings):
    dims = run.obs.shape[1], run.action.shape[1]
    tracker = Tracker(*dims, TrackingSettings(**settings), 0, Fits(executor))
    for stream in range(run.stream.max() + 1):
        tracker.start_stream(stream)
    return tracker


def fed(tracker, run):
    out = np.empty((len(run.stream), ESTIMATE_WIDTH))
    tracker.update(run, out)
    return out


def tracked(run, **settings):
    return fed(tracker_for(run, **settings), run)


def correlation(estimates, truth, start=1000):
    """Between the truth and the best affine map of the estimate."""
    published = estimates[start:, MEAN:STD] * (estimates[start:, STD:COUNT] > 0)
    design = np.column_stack([published, np.ones(len(truth) - start)])
    fitted = design @ np.linalg.lstsq(design, truth[start:], rcond=None)[0]
    return fitted.std() / truth[start:].std()
