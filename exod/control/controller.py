"""One model and its streams: a transition in, a decision out.

- It knows no socket, file or clock. The same calls give the same decisions, bit for bit.
- A call that raises InputError has changed nothing.
- A step only earns learning. `learn` does it, or else the next call that changes state.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor, Future
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from exod.config import Settings, override
from exod.control import decisions
from exod.control.augment import Run, start_run
from exod.control.batches import decide_batch
from exod.control.core import Core
from exod.control.decisions import ENDED, Decision, Decisions, StreamSummary
from exod.control.limits import require_reachable
from exod.control.parts import Parts
from exod.control.pipeline import Pipeline
from exod.control.readiness import require_ready
from exod.control.relabel import MAX_RELABELLED, relabel
from exod.control.restart import is_general, start_again
from exod.control.stored import resume, stored_state
from exod.control.upsets import EVENTS, LASTED
from exod.dynamics.responses import Response, responses
from exod.errors import InputError
from exod.estimation.estimates import SUSPECTS
from exod.numeric.saved import State
from exod.plant.description import PlantDescription
from exod.plant.samples import Sample
from exod.plant.values import vector
from exod.policies.catalog import with_learner
from exod.policies.notices import Notices
from exod.policies.policy import Trainable
from exod.policies.predictive.forecast import Comparison, compare
from exod.policies.predictive.policy import Predictive
from exod.policies.streams import Mode, is_observe


class Controller:
    """Tracks the hidden variable of one kind of plant, and learns to control it.

    `actions` is a list of values, or a grid {"low": …, "high": …, "levels": n}. Stream 0 starts
    in `mode`; with None there is no stream until `add_stream`. Fits run on `executor`, or inline.
    `names`, `inputs` and `objective` are as in the protocol's `open`. None is a missing reading.
    """

    def __init__(
        self,
        obs_dim: int,
        actions: Any,
        *,
        seed: int = 0,
        settings: Settings | Mapping[str, Any] | None = None,
        mode: Mode | None = "control",
        executor: Executor | None = None,
        names: Any = None,
        inputs: Any = None,
        objective: Any = None,
    ) -> None:
        changes = vars(settings) if isinstance(settings, Settings) else settings
        settings = override(Settings(), changes or {})
        if not isinstance(seed, int | np.integer) or seed < 0:
            raise InputError(f"seed: expected a whole number that is not negative, got {seed!r}")
        self.plant = plant = PlantDescription.of(obs_dim, actions, inputs, names, objective)
        self.settings, self.seed = with_learner(settings, plant), int(seed)
        self.obs_dim, self.actions = plant.obs_dim, plant.actions
        require_reachable(plant.actions, settings.max_action_change)
        self._executor, self._learns = executor, settings.learner != "none"
        self.notices = Notices()
        self._adopt(*self._untrained())
        self._single = start_run(np.zeros((1, self._pipeline.format.width)), self.task)
        self._single_bytes = self._single.rows.data.cast("B")
        if mode is not None:
            self.add_stream(mode)

    @classmethod
    def as_stored(
        cls, plant: Any, seed: int, settings: Mapping[str, Any], executor: Executor | None = None
    ) -> Self:
        """With no stream, and any `max_action_change` that an earlier version has accepted."""
        unlimited = {**settings, "max_action_change": None}
        controller = cls(**plant, seed=seed, settings=unlimited, mode=None, executor=executor)
        if settings.get("max_action_change"):
            controller.settings = with_learner(override(Settings(), settings), controller.plant)
            controller._adopt(*controller._untrained())
        return controller

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy or a pickle decides as the original does, and makes its fits inline."""
        arguments = self.plant.listing(), self.seed, vars(self.settings)
        return type(self).as_stored, arguments, self.state()

    def __setstate__(self, state: State) -> None:
        self.restore(state)

    def _untrained(self) -> tuple[Core, Parts]:
        parts = Parts(self.plant, self.settings, self.seed, self._executor, self.notices)
        return Core(parts.task, self.settings), parts

    def _adopt(self, core: Core, parts: Parts) -> None:
        self._core, self._parts, self._fresh = core, parts, 0
        self.streams, self.memory = core.streams, core.memory
        self.task, self.tracker, self.policy = parts.task, parts.tracker, parts.policy
        self.failed_fits = parts.failed_fits
        self._pipeline = Pipeline(core, parts, self.settings, self.seed)

    def reset(
        self,
        obs: Any,
        *,
        allowed: Any = None,
        setpoints: Any = None,
        fallback: Any = None,
        stream: int = 0,
    ) -> Decision:
        """Start an episode. The hidden variable keeps its own time, so the estimate carries on."""
        return self.decide(
            (stream, obs, None, False, False, None, None, allowed, True, setpoints, fallback)
        )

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
        setpoints: Any = None,
        fallback: Any = None,
        stream: int = 0,
    ) -> Decision:
        """Take (o, a, r, o′). `obs` defaults to the last one seen, `action` to the last chosen."""
        transition = stream, next_obs, reward, terminated, truncated, obs, action
        return self.decide((*transition, allowed, False, setpoints, fallback))

    def decide(self, sample: tuple[Any, ...]) -> Decision:
        """A reset or a step, from a Sample or a tuple of its fields."""
        if self._fresh or self._pipeline.eventful:
            self.learn()
        run, pipeline, (allowed, is_reset, _, fallback) = self._single, self._pipeline, sample[-4:]
        self._single_bytes[:] = pipeline.format.pack(sample)
        if allowed is None:
            run.situations.allowed.fill(True)
        else:
            run.situations.allowed[0] = self.actions.mask(allowed)
        if fallback is not None:
            pipeline.guarded = True
        self._fresh += pipeline.decide(run, is_reset)
        (estimate,), (choice,) = run.estimates.tolist(), run.choices.facts.tolist()
        ended = run.transitions.flags.item() & ENDED
        suspect = decisions.suspects(self.tracker, int(sample[0])) if estimate[SUSPECTS] else []
        chosen = run.choices.action[0]
        return decisions.decision(estimate, choice, chosen, ended, self.plant, suspect)

    def step_batch(self, samples: Sequence[Sample]) -> list[Decision | InputError]:
        """Reset or step many streams at once, each at most once. A fault spoils only its own."""
        self.learn()
        return decide_batch(samples, self._pipeline, self._decide)

    def step_many(
        self,
        obs: ArrayLike,
        action: ArrayLike,
        next_obs: ArrayLike,
        reward: ArrayLike | None = None,
        terminated: ArrayLike | None = None,
        truncated: ArrayLike | None = None,
        streams: Any = None,
        setpoints: ArrayLike | None = None,
    ) -> Decisions:
        """The same as `step` on each row in turn. If any row is refused, none is taken.

        Missing readings are None, or are masked in a `numpy.ma` array.
        """
        self.learn()
        transitions = streams, next_obs, reward, terminated, truncated, obs, action
        columns, pipeline = Sample(*transitions, setpoints=setpoints), self._pipeline
        run = start_run(pipeline.format.rows(len(np.atleast_1d(obs)), columns), self.task)
        for index, fault in pipeline.faults(run.rows):
            raise InputError(f"row {index}: {fault}")
        if not (self._learns or pipeline.guarded):
            self._decide(run, is_reset=False)
            return decisions.as_arrays(run)
        single = self._single
        for index, row in enumerate(run.rows):
            self.learn()
            single.rows[0], single.situations.allowed[0] = row, True
            self._decide(single, is_reset=False)
            run.estimates[index] = single.estimates[0]
            run.mended.status[index] = single.mended.status[0]
            run.choices.facts[index] = single.choices.facts[0]
            run.choices.action[index] = single.choices.action[0]
            run.transitions.flags[index] = single.transitions.flags[0]
        return decisions.as_arrays(run)

    def _decide(self, run: Run, is_reset: bool) -> None:
        self._fresh += self._pipeline.decide(run, is_reset)

    def learn(self) -> None:
        """Do the learning that earlier steps earned. Call it while the plant computes."""
        if self._pipeline.eventful:
            self._follow_upsets()
        fresh, self._fresh = self._fresh, 0
        if not fresh or self._core.frozen:
            return
        if self.tracker.fits != self._core.memory_labels.fits:
            self._follow_fit()
        for trainable in self._trainables():
            trainable.learn(self.memory, fresh)

    def _follow_upsets(self) -> None:
        events, self._pipeline.eventful = self.streams.rows.upsets["event"], False
        lasted = (events == LASTED).any()
        for stream in np.flatnonzero(events).tolist():
            self.notices.add(EVENTS[events[stream]], stream)
        events[:] = 0
        if lasted and not self.frozen and is_general(self._core):
            core, parts = self._untrained()
            start_again(self._core, self.tracker.meaning(), core, parts)
            self._adopt(core, parts)
            self._fresh = len(core.memory)
            self.notices.add("starting_again")

    def _follow_fit(self) -> None:
        old, new, memory = self._core.memory_labels, self.tracker.meaning(), self.memory
        self._core.memory_labels, new_meaning = new, not new.same_scale(old)
        if new.epoch != old.epoch:
            memory.oldest = max(memory.oldest, memory.count - MAX_RELABELLED)
        informs = new.values or len(self.tracker.model.memory.channels)
        if informs and (new_meaning or memory.count <= MAX_RELABELLED):
            relabel(memory, self.tracker, MAX_RELABELLED)
            for trainable in self._trainables():
                trainable.relabelled(memory, new_meaning)

    def waiting(self, steps: int = 1) -> Future[Any] | None:
        """The unfinished fit that `steps` more steps would have to wait for."""
        future = self.tracker.waiting(steps)
        for trainable in () if self._core.frozen else self._trainables():
            future = future or trainable.waiting(self._fresh + steps)
        return future

    def _trainables(self) -> Iterable[Trainable]:
        return self._parts.trainables(self._core.observed).values()

    @property
    def samples(self) -> int:
        return self._core.samples

    @property
    def frozen(self) -> bool:
        """A frozen model tracks and acts greedily. It neither learns nor explores."""
        return self._core.frozen

    @frozen.setter
    def frozen(self, frozen: bool) -> None:
        self.learn()
        self._core.frozen = self.tracker.frozen = self.policy.greedy = bool(frozen)

    def add_stream(self, mode: Mode = "control", *, force: bool = False) -> int:
        """One more plant of the same kind. It shares the model, and has its own estimate."""
        self.learn()
        if not force:
            self.require_ready(None, mode)
        stream = self.streams.add(mode, self.tracker.prior())
        self.tracker.start_stream(stream)
        self.policy.start_stream(stream)
        self._core.observed |= is_observe(mode)
        return stream

    def remove_stream(self, stream: int) -> None:
        self.streams.remove(stream)

    def mode(self, stream: int = 0) -> Mode:
        return self.streams.mode(stream)

    def set_mode(self, stream: int, mode: Mode, *, force: bool = False) -> None:
        self.learn()
        if not force:
            self.require_ready(stream, mode)
        self.streams.facts(stream)["observes"] = is_observe(mode)
        self._core.observed |= is_observe(mode)

    def require_ready(self, stream: int | None, mode: Mode) -> None:
        """Raise NotReady if putting this stream, or a new one, in `mode` could do harm."""
        facts = None if stream is None else self.streams.facts(stream)
        if not is_observe(mode) and (facts is None or facts["observes"]):
            require_ready(self._core, self._parts, facts is not None and facts["has_fallback"])

    def summary(self, stream: int = 0) -> StreamSummary:
        return decisions.summary(self.streams, self.tracker, stream, self.policy.exploration)

    @property
    def watched_steps(self) -> int:
        """Under the plant's own controller, that `comparison` could draw on."""
        return self.policy.watched.count if isinstance(self.policy, Predictive) else 0

    def comparison(self) -> Callable[[], Comparison]:
        """How exod's error would compare with the watched controller's. Any thread may call it."""
        if not isinstance(self.policy, Predictive):
            return lambda: Comparison(None, "It takes the predictive learner, and so an objective.")
        if not self.watched_steps:
            return lambda: Comparison(None, "exod has not watched the plant's own controller.")
        log = self.policy.watched.log()
        return partial(compare, self.tracker.model, self.plant, self.settings, log)

    def responses(self) -> list[Response]:
        """The dead times and unmeasured lags that have been found."""
        names = self.plant.labels()
        return responses(self.tracker.model, names.obs + names.actions)

    def replace_choice(self, stream: int, action: Any, probability: float | None) -> None:
        """The plant was sent this action, by another version of exod, in place of ours."""
        rows, sent = self.streams.rows, np.array(vector("action", action, self.actions.dim))
        if not np.array_equal(sent, rows.chosen[stream]):
            chance = np.nan if probability is None else probability
            rows.choice[["index", "probability", "at_random"]][stream] = -1, chance, False
            rows.chosen[stream] = sent

    def start_epoch(self, epoch: int, values: int) -> None:
        """Another version of exod has published so many values, on a scale that we lack."""
        self.learn()
        self.tracker.publish_as(max(epoch, self.tracker.meaning().epoch), values)
        self._core.follow(self.tracker)

    def state(self) -> State:
        """Everything, as plain arrays and numbers that share no memory with the Controller."""
        self.learn()
        return stored_state(self._core, self._parts)

    def restore(self, state: State) -> list[str]:
        """Continue from `state`. Returns the parts that were outdated, and so were refitted."""
        core, parts = self._untrained()
        refitted = resume(state, core, parts)
        self._adopt(core, parts)
        return refitted
