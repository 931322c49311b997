"""A value function that can run for ever: Table 1 between refits, which rescale and forget.

A refit chooses the scales and the dictionary anew, and rebuilds the posterior from a bounded
window of the memory. Nothing else of the old posterior survives but its values, as a first guess.
"""

import math
from concurrent.futures import Future
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np

from exod.config import Settings
from exod.learning.gp.gptd import absorb, new_trace
from exod.learning.gp.posterior import Posterior
from exod.learning.gp.prior import Prior
from exod.numeric.arrays import Floats, Ints
from exod.numeric.fits import Fit
from exod.numeric.saved import Saved, Sizes, State, require, require_within
from exod.plant.actions import ActionSet
from exod.plant.transitions import EXPLORED, OBSERVED
from exod.policies.gp.refit import Job, Refitted, guess, refit
from exod.policies.gp.segments import SegmentReader, Segments, plausible_bounds
from exod.policies.memory import ReplayMemory
from exod.policies.policy import Task

FIRST_FIT = 200
# Refits come each time the samples have grown by a tenth, within these limits.
REFIT_SPACING = (200, 2000)
# A refit runs off the serving thread, and takes effect one sample later for so many in its window.
WINDOW_PER_DELAY = 16
# Samples wait until there are a few, so that each stream brings an unbroken stretch.
MIN_ABSORBED = 8
MAX_ABSORBED = 64
MAX_CAUGHT_UP = 500  # of the samples that came during a refit
RANGE_OPTIONS = 64


class ValueFunction(Saved):
    """Of state and action under the greedy policy; or, without `actions`, of the state under the
    plant's own controller."""

    posterior: Posterior | None
    logs: Floats  # where `fit_scales` left off
    reward_bounds: Floats
    seen: int
    waiting: int  # samples in the memory that have not been looked at
    credit: float  # towards the next refit
    job: Job | None  # the refit under way
    due_in: int  # samples until it takes effect
    fits: int  # failed ones too
    flat: bool  # every return so far has been the same

    def __init__(
        self, task: Task, actions: ActionSet | None, settings: Settings, seed: int
    ) -> None:
        self.state_dim, self.actions, self.settings, self.seed = (
            task.state_dim,
            actions,
            settings,
            seed,
        )
        self._fits = task.fits
        self._fit: Fit[Refitted] | None = None
        self.job, self.due_in = None, 0
        if actions is None:
            self.reader = SegmentReader(settings.discount, 1.0, False, 0)
            self.capacity = settings.gp_dictionary // 2
        else:
            self.reader = SegmentReader(settings.discount, settings.gp_trace, True, len(actions))
            self.capacity = settings.gp_dictionary
        self.posterior, self.flat = None, True
        self.reward_bounds = np.zeros(2)
        self.seen = self.waiting = self.fits = 0
        self.credit, self.logs = 0.0, np.array([0.0, -1.0])

    def learn(self, memory: ReplayMemory, fresh: int) -> None:
        self.waiting += fresh
        self.due_in -= fresh
        if self.job and self.due_in <= 0:
            self._finish_refit(self.job, memory)
        if self.waiting < MIN_ABSORBED:
            return
        rows, self.waiting = self._usable(memory, self.waiting), 0
        self.seen += len(rows)
        # A large batch earns less for each sample, or refits would crowd out the replies.
        self.credit += min(len(rows), math.sqrt(MIN_ABSORBED * len(rows)))
        if not len(rows) or self.seen < FIRST_FIT:
            return
        earned = self.credit >= np.clip(self.seen / 10, *REFIT_SPACING)
        if not self.job and (not self.fits or earned):
            self._start_refit(memory)
        if self.posterior is not None:
            self._absorb(self.posterior, self.reader.segments(memory, rows[-MAX_ABSORBED:]))

    def refit_soon(self) -> None:
        self.credit = float(REFIT_SPACING[1])

    def late_fit(self, samples: int) -> Future[Any] | None:
        return self._fit.unfinished() if self._fit and self.due_in <= samples else None

    def restore(self, state: State) -> None:
        super().restore(state)
        self._submit()

    def sizes(self) -> Sizes:
        options, action_dim = options_among(self.actions, np.random.default_rng(0)).shape
        return {
            "state_dim": self.state_dim,
            "action_dim": action_dim,
            "dim": self.state_dim + action_dim,
            "options": options,
            "scores": options or 1 + action_dim,
            "listed": self.reader.listed,
            "capacity": self.capacity,
        }

    def check(self) -> None:
        job, state_dim = self.job, self.state_dim
        for name in ("seen", "waiting", "fits"):
            require_within(getattr(self, name), name, 0)
        for posterior in filter(None, (self.posterior, job and job.before)):
            require_within(posterior.size, "posterior.size", 0, self.capacity)
            require(posterior.prior.state_dim == state_dim, "prior.state_dim", str(state_dim))
        if job:
            require(job.prior.state_dim == state_dim, "job.prior.state_dim", str(state_dim))
            require(job.capacity == self.capacity, "job.capacity", str(self.capacity))
            require_within(len(job.segments.reward), "job.segments", FIRST_FIT)
            require_within(job.seed, "job.seed", 0)

    def _start_refit(self, memory: ReplayMemory) -> None:
        rng = np.random.default_rng([self.seed, self.fits])
        if len(rows := self._window(memory, rng)) < FIRST_FIT:
            self.seen = len(rows)  # the memory has lost the rest
            return
        segments = self.reader.segments(memory, rows)
        self.reward_bounds = plausible_bounds(segments.reward)
        self.job = Job(
            segments.within(self.reward_bounds),
            deepcopy(self.posterior),
            self._last_prior(rng),
            self.logs,
            self.capacity,
            self.actions is not None,
            int(rng.integers(2**52)),
        )
        self.due_in, self.credit = len(rows) // WINDOW_PER_DELAY, 0.0
        self._submit()

    def _submit(self) -> None:
        part = "critic" if self.actions is None else "policy"
        self._fit = self.job and Fit(self._fits, part, partial(refit, self.job, self.settings))

    def _finish_refit(self, job: Job, memory: ReplayMemory) -> None:
        fitted = self._fit and self._fit.result()
        self.job, self._fit, self.fits = None, None, self.fits + 1
        if not fitted:
            return
        self.posterior, self.logs = fitted.posterior, fitted.logs
        self.flat &= fitted.flat
        elapsed = len(job.segments.reward) // WINDOW_PER_DELAY - self.due_in
        missed = self._usable(memory, elapsed)
        missed = missed[: len(missed) - len(self._usable(memory, self.waiting))]
        if len(missed):
            self._absorb(fitted.posterior, self.reader.segments(memory, missed[-MAX_CAUGHT_UP:]))

    def _absorb(self, posterior: Posterior, segments: Segments) -> None:
        segments = segments.within(self.reward_bounds)
        rewards = segments.rewards(
            guess(posterior, segments, segments.next_state, segments.allowed)
        )
        trace = new_trace(posterior, self.settings.gp_novelty)
        absorb(posterior, trace, segments.points, rewards, segments.carry)

    def _usable(self, memory: ReplayMemory, newest: int) -> Ints:
        rows = memory.latest(newest)
        return rows[memory.flagged(rows, OBSERVED)] if self.actions is None else rows

    def _window(self, memory: ReplayMemory, rng: np.random.Generator) -> Ints:
        """The newest samples. Older random actions may fill up to half, since a good policy alone
        never shows what the other actions would do. Monte-Carlo returns go stale, and take none."""
        rows, window = self._usable(memory, len(memory)), self.settings.gp_window
        if len(rows) <= window or self.reader.trace == 1:
            return rows[-window:]
        older = np.flatnonzero(memory.flagged(rows[:-window], EXPLORED))
        kept = np.sort(rng.choice(older, min(len(older), window // 2), replace=False))
        return np.concatenate([rows[kept], rows[len(kept) - window :]])

    def _last_prior(self, rng: np.random.Generator) -> Prior:
        options = options_among(self.actions, rng)
        if self.posterior is not None:
            return self.posterior.prior._replace(options=options)
        dim = self.state_dim + options.shape[1]
        return Prior(np.zeros(dim), np.zeros((dim, dim)), self.state_dim, options)


def options_among(actions: ActionSet | None, rng: np.random.Generator) -> Floats:
    if actions is None:
        return np.zeros((1, 0))
    if actions.kind != "range":
        return actions.values
    # The best action is often at a limit, so some draws land there.
    shares = rng.uniform(-0.1, 1.1, (RANGE_OPTIONS, actions.dim))
    return np.clip(actions.low + shares * (actions.high - actions.low), actions.low, actions.high)
