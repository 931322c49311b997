"""One refit: a pure function of a window of samples and of the posterior before it."""

from typing import Annotated, NamedTuple

import numpy as np

from exod.config import Settings
from exod.learning.gp.greedy import best_values, state_nearness
from exod.learning.gp.posterior import Posterior
from exod.learning.gp.prior import Prior
from exod.numeric.arrays import Bools, Floats
from exod.numeric.fits import require_finite
from exod.policies.gp.regression import regress, with_dictionary
from exod.policies.gp.scales import fit_scales
from exod.policies.gp.segments import Segments


class Job(NamedTuple):
    segments: Segments
    before: Posterior | None
    prior: Prior
    logs: Annotated[Floats, "2"]  # where `fit_scales` left off
    capacity: int
    of_actions: bool
    seed: int


class Refitted(NamedTuple):
    posterior: Posterior
    logs: Floats
    flat: bool  # every return was the same


def guess(
    posterior: Posterior | None, segments: Segments, states: Floats, allowed: Bools | bool = True
) -> Floats:
    """The present value of `states`; at first, that of the mean reward for ever."""
    if posterior is None:
        horizon = 1 / (1 - (segments.carry + segments.bootstrap).mean())
        return np.full(len(states), segments.reward.mean() * horizon)
    return best_values(posterior, state_nearness(posterior, states), allowed)


def refit(job: Job, settings: Settings) -> Refitted:
    segments, logs, rng = job.segments, job.logs.copy(), np.random.default_rng(job.seed)
    returns = segments.returns(guess(job.before, segments, segments.next_state, segments.allowed))
    targets = returns
    if job.of_actions:
        # Scales fitted to whole returns chase the errors that bootstrapping feeds back.
        # What one action gains over another is all that the policy needs.
        states = segments.points[:, : job.prior.state_dim]
        targets = returns - settings.discount * guess(job.before, segments, states)
    prior = fit_scales(job.prior, logs, segments.points, targets, rng)
    posterior = with_dictionary(prior, segments.points, job.capacity, settings.gp_novelty, rng)
    flat = bool(np.ptp(returns) <= 1e-9 * np.abs(returns).max())
    refitted = Refitted(regress(posterior, segments, returns), logs, flat)
    require_finite(refitted)
    return refitted
