"""One model and its streams: a transition in, a decision out.

- It knows no socket, file or clock. The same calls give the same decisions, bit for bit.
- A call that raises InputError has changed nothing.
- A step only earns learning. `learn` does it, or else the next call that changes state.
"""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor, Future
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from exod.config import Settings, override
from exod.control import decisions
from exod.control.admission import admit, first_fault, refusal
from exod.control.augment import Run, augment, keep_choices, start_run
from exod.control.decisions import ENDED, Decision, Decisions, StreamSummary
from exod.control.learners import build_critic, build_learner
from exod.control.relabel import MAX_RELABELLED, relabel
from exod.control.samples import KIND, RESET, RowFormat, Sample
from exod.control.streams import OBSERVES, Mode, Streams, is_observe
from exod.errors import InputError
from exod.learning.actions import ActionSet
from exod.learning.learner import VALUE, VALUE_STD, Critic, Learner, Student, Task
from exod.learning.memory import Memory
from exod.learning.states import state_width
from exod.learning.values import whole_number
from exod.numeric.arrays import Floats
from exod.numeric.saved import Saved, State
from exod.numeric.transitions import COUNT, EPOCH, OBSERVED
from exod.tracking.tracker import Tracker

MAX_OBS_DIM = 128


class Controller(Saved):
    """Tracks the hidden variable of one kind of plant, and learns to control it.

    `actions` is a list of values, or a grid {"low": …, "high": …, "levels": n}. Stream 0 starts
    in `mode`; with None there is no stream until `add_stream`. Fits run on `executor`, or inline.
    """

    tracker: Tracker
    learner: Learner
    critic: Critic | None
    memory: Memory
    streams: Streams
    samples: int
    _frozen: bool
    _observed: bool  # some stream has been in observe mode
    _labelled_fit: int  # the fit, epoch and count of hidden values behind the memory's estimates
    _labelled_epoch: int
    _labelled_count: int

    def __init__(
        self,
        obs_dim: int,
        actions: Any,
        *,
        seed: int = 0,
        settings: Settings | Mapping[str, Any] | None = None,
        mode: Mode | None = "control",
        executor: Executor | None = None,
    ) -> None:
        if not isinstance(settings, Settings):
            settings = override(Settings(), settings or {})
        if not isinstance(seed, int | np.integer) or seed < 0:
            raise InputError(f"seed: expected a whole number that is not negative, got {seed!r}")
        self.settings, self.seed = settings, int(seed)
        self.obs_dim = whole_number("obs_dim", obs_dim, 1, MAX_OBS_DIM)
        self.actions = ActionSet(actions)
        action_dim = self.actions.dim
        state_dim = state_width(self.obs_dim, action_dim, settings.history)
        self.task = Task(self.obs_dim, state_dim, self.actions, executor)
        self._learns = settings.learner != "none"
        self._max_change = settings.max_action_change or 0.0
        self._format = RowFormat(self.obs_dim, action_dim)
        self._single = start_run(np.zeros((1, self._format.width)), self.task)
        self._single_bytes = self._single.rows.data.cast("B")
        self._fresh = 0

        self.tracker = Tracker(self.obs_dim, action_dim, settings, self.seed, executor)
        self.learner = build_learner(self.task, settings, self.seed)
        self.critic = build_critic(self.task, settings, self.seed)
        capacity = settings.memory if self._learns else 0
        self.memory = Memory(state_dim, action_dim, len(self.actions), capacity)
        self.streams = Streams(self.task)
        self.samples = self._labelled_fit = self._labelled_epoch = self._labelled_count = 0
        self._frozen = self._observed = False
        if mode is not None:
            self.add_stream(mode)

    def reset(self, obs: Any, *, allowed: Any = None, stream: int = 0) -> Decision:
        """Start an episode. The hidden variable keeps its own time, so the estimate carries on."""
        return self._decide_one((stream, obs, None, False, False, None, None, allowed, True))

    def step(
        self,
        next_obs: Any,
        reward: Any = None,
        terminated: Any = False,
        truncated: Any = False,
        *,
        obs: Any = None,
        action: Any = None,
        allowed: Any = None,
        stream: int = 0,
    ) -> Decision:
        """Take (o, a, r, o′). `obs` defaults to the last one seen, `action` to the last chosen."""
        return self._decide_one(
            (stream, next_obs, reward, terminated, truncated, obs, action, allowed, False)
        )

    def step_batch(self, samples: Sequence[Sample]) -> list[Decision | InputError]:
        """Reset or step many streams at once, each at most once. A fault spoils only its own."""
        self.learn()
        results: dict[int, Decision | InputError] = {}
        packed, masks, seen = {}, {}, set()
        for position, sample in enumerate(samples):
            try:
                row = self._format.pack(sample)
                if sample.allowed is not None:
                    masks[position] = self.actions.mask(sample.allowed)
                if sample.stream in seen:
                    raise InputError("stream: expected at most one request for it in a batch")
                seen.add(sample.stream)
                packed[position] = row
            except InputError as error:
                results[position] = error
        rows = np.frombuffer(bytearray().join(packed.values())).reshape(-1, self._format.width)
        positions, sound = np.array(list(packed), np.int64), np.ones(len(rows), np.bool_)
        for index, fault in self._faults(rows).items():
            results[positions[index]], sound[index] = fault, False
        resets = rows[:, KIND].astype(np.int64) & RESET != 0
        for is_reset in (False, True):
            group = sound & (resets == is_reset)
            if members := positions[group].tolist():
                run = start_run(rows[group], self.task)
                for index, position in enumerate(members if masks else ()):
                    run.allowed[index] = masks.get(position, True)
                self._decide(run, is_reset)
                results.update(
                    zip(members, decisions.each_decision(run, self.actions), strict=True)
                )
        return [results[position] for position in range(len(samples))]

    def step_many(
        self,
        obs: ArrayLike,
        action: ArrayLike,
        next_obs: ArrayLike,
        reward: ArrayLike | None = None,
        terminated: ArrayLike | None = None,
        truncated: ArrayLike | None = None,
        streams: Any = None,
    ) -> Decisions:
        """The same as `step` on each row in turn. If any row is refused, none is taken."""
        self.learn()
        columns = Sample(streams, next_obs, reward, terminated, truncated, obs, action)
        run = start_run(self._format.rows(len(np.atleast_1d(obs)), columns), self.task)
        if (index := first_fault(run.rows, self.streams.rows, self.actions.values)) >= 0:
            raise InputError(f"row {index}: {self._refusal(run.rows[index])}")
        if not self._learns:
            self._decide(run, is_reset=False)
            return decisions.as_arrays(run)
        single = self._single
        for index, row in enumerate(run.rows):
            self.learn()
            single.rows[0], single.allowed[0] = row, True
            self._decide(single, is_reset=False)
            run.estimates[index], run.choices[index] = single.estimates[0], single.choices[0]
            run.transitions.flags[index] = single.transitions.flags[0]
        return decisions.as_arrays(run)

    def _decide_one(self, sample: tuple[Any, ...]) -> Decision:
        if self._fresh:
            self.learn()
        run, allowed, is_reset = self._single, sample[-2], sample[-1]
        self._single_bytes[:] = self._format.pack(sample)
        if allowed is None:
            run.allowed.fill(True)
        else:
            run.allowed[0] = self.actions.mask(allowed)
        self._decide(run, is_reset)
        (estimate,), (choice,) = run.estimates.tolist(), run.choices.tolist()
        return decisions.decision(
            estimate, choice, run.transitions.flags.item() & ENDED, self.actions
        )

    def _decide(self, run: Run, is_reset: bool) -> None:
        """The one path of every sample. A run is all resets or all steps."""
        streams, listed, memory = self.streams.rows, self.actions.values, self.memory
        refused = admit(run.rows, streams, listed, not self._learns, run.transitions)
        if refused >= 0:
            raise self._refusal(run.rows[refused])
        if not is_reset:
            self.tracker.update(run.transitions, run.estimates)
            self.samples += len(run.rows)
            memory.make_room(len(run.rows))
        kept = augment(run, streams, listed, self._max_change, memory.rows, memory.count)
        memory.advance(kept)
        self._fresh += kept
        self.learner.act(run.states, run.allowed, run.choices)
        if self._observed and self.critic:
            watched = run.transitions.flags & OBSERVED != 0
            values = np.empty((np.count_nonzero(watched), 2))
            self.critic.evaluate(run.states[watched], values)
            run.choices[watched, VALUE : VALUE_STD + 1] = values
        keep_choices(run.choices, run.transitions.stream, streams.choice)

    def _refusal(self, row: Floats) -> InputError:
        return refusal(row, self.streams.rows, self.actions, self._format)

    def _faults(self, rows: Floats) -> dict[int, InputError]:
        faults, start = {}, 0
        while (found := first_fault(rows[start:], self.streams.rows, self.actions.values)) >= 0:
            faults[start + found] = self._refusal(rows[start + found])
            start += found + 1
        return faults

    def learn(self) -> None:
        """Do the learning that earlier steps earned. Call it while the plant computes."""
        fresh, self._fresh = self._fresh, 0
        if not fresh or self._frozen:
            return
        if self.tracker.fits != self._labelled_fit:
            self._follow_fit()
        for student in self._students():
            student.learn(self.memory, fresh)

    def _follow_fit(self) -> None:
        prior, memory = self.tracker.prior(), self.memory
        epoch, count = int(prior[EPOCH]), int(prior[COUNT])
        new_epoch = epoch != self._labelled_epoch
        new_meaning = new_epoch or count != self._labelled_count
        self._labelled_fit, self._labelled_epoch, self._labelled_count = (
            self.tracker.fits,
            epoch,
            count,
        )
        if new_epoch:
            memory.oldest = max(memory.oldest, memory.count - MAX_RELABELLED)
        if count and (new_meaning or memory.count <= MAX_RELABELLED):
            relabel(memory, self.tracker, self.obs_dim)
            for student in self._students():
                student.relabelled(memory, new_meaning)

    def waiting(self, steps: int = 1) -> Future[Any] | None:
        """The unfinished fit that `steps` more steps would have to wait for."""
        future = self.tracker.waiting(steps)
        for student in () if self._frozen else self._students():
            future = future or student.waiting(self._fresh + steps)
        return future

    def _students(self) -> list[Student]:
        return [self.learner, self.critic] if self._observed and self.critic else [self.learner]

    @property
    def frozen(self) -> bool:
        """A frozen model tracks and acts, but no longer learns."""
        return self._frozen

    @frozen.setter
    def frozen(self, frozen: bool) -> None:
        self.learn()
        self._frozen = self.tracker.frozen = bool(frozen)

    def add_stream(self, mode: Mode = "control") -> int:
        """One more plant of the same kind. It shares the model, and has its own estimate."""
        self.learn()
        stream = self.streams.add(mode, self.tracker.prior())
        self.tracker.start_stream(stream)
        self._observed |= is_observe(mode)
        return stream

    def remove_stream(self, stream: int) -> None:
        self.streams.remove(stream)

    def mode(self, stream: int = 0) -> Mode:
        return self.streams.mode(stream)

    def set_mode(self, stream: int, mode: Mode) -> None:
        self.learn()
        self.streams.facts(stream)[OBSERVES] = is_observe(mode)
        self._observed |= is_observe(mode)

    def summary(self, stream: int = 0) -> StreamSummary:
        return decisions.summary(self.streams, stream, self.actions, self.learner.exploration)

    def state(self) -> State:
        self.learn()
        return super().state()

    def restore(self, state: State) -> None:
        super().restore(state)
        self._fresh = 0
