"""One model and its streams: a transition in, a decision out.

- It knows no socket, file or clock. The same calls give the same decisions, bit for bit.
- A call that raises InputError has changed nothing.
- A step only earns learning. `learn` does it, or else the next call that changes state.
"""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor, Future
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from exod.config import Settings, override
from exod.control import decisions
from exod.control.admission import admit, first_fault, refusal
from exod.control.augment import Run, augment, keep_choices, start_run
from exod.control.core import Core
from exod.control.decisions import ENDED, Decision, Decisions, StreamSummary
from exod.control.limits import limit_continuous, require_reachable
from exod.control.parts import Parts
from exod.control.relabel import MAX_RELABELLED, relabel
from exod.control.setpoints import checked_setpoints, setpoint_rows
from exod.control.stored import resume, stored_state
from exod.control.streams import Mode, is_observe
from exod.dynamics.responses import Response, responses
from exod.errors import InputError
from exod.estimation.estimates import SUSPECTS
from exod.numeric.arrays import Floats
from exod.numeric.saved import State
from exod.plant.description import PlantDescription
from exod.plant.samples import KIND, RESET, STREAM, RowFormat, Sample
from exod.plant.transitions import OBSERVED
from exod.plant.values import vector
from exod.policies.policy import Trainable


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
        self.settings, self.seed, self._executor = settings, int(seed), executor
        self.plant = plant = PlantDescription.of(obs_dim, actions, inputs, names, objective)
        self.obs_dim, self.actions = plant.obs_dim, plant.actions
        require_reachable(plant.actions, settings.max_action_change)
        self._adopt(*self._untrained())
        self._learns = settings.learner != "none"
        self._format = RowFormat(plant.obs_dim, plant.action_dim)
        self._single = start_run(np.zeros((1, self._format.width)), self.task)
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
        controller.settings = override(Settings(), settings)
        return controller

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy or a pickle decides as the original does, and makes its fits inline."""
        arguments = self.plant.listing(), self.seed, vars(self.settings)
        return type(self).as_stored, arguments, self.state()

    def __setstate__(self, state: State) -> None:
        self.restore(state)

    def _untrained(self) -> tuple[Core, Parts]:
        parts = Parts(self.plant, self.settings, self.seed, self._executor)
        return Core(parts.task, self.settings), parts

    def _adopt(self, core: Core, parts: Parts) -> None:
        self._core, self._parts, self._fresh = core, parts, 0
        self.streams, self.memory = core.streams, core.memory
        self.task, self.tracker, self.policy = parts.task, parts.tracker, parts.policy
        self.failed_fits = parts.failed_fits

    def reset(
        self, obs: Any, *, allowed: Any = None, setpoints: Any = None, stream: int = 0
    ) -> Decision:
        """Start an episode. The hidden variable keeps its own time, so the estimate carries on."""
        return self._decide_one(
            (stream, obs, None, False, False, None, None, allowed, True, setpoints)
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
        stream: int = 0,
    ) -> Decision:
        """Take (o, a, r, o′). `obs` defaults to the last one seen, `action` to the last chosen."""
        return self._decide_one(
            (
                stream,
                next_obs,
                reward,
                terminated,
                truncated,
                obs,
                action,
                allowed,
                False,
                setpoints,
            )
        )

    def step_batch(self, samples: Sequence[Sample]) -> list[Decision | InputError]:
        """Reset or step many streams at once, each at most once. A fault spoils only its own."""
        self.learn()
        results: dict[int, Decision | InputError] = {}
        packed, masks, setpoints, seen = {}, {}, {}, set()
        for position, sample in enumerate(samples):
            try:
                row = self._format.pack(sample)
                if sample.allowed is not None:
                    masks[position] = self.actions.mask(sample.allowed)
                if sample.setpoints is not None:
                    setpoints[position] = checked_setpoints(self.plant, sample.setpoints)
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
                    run.situations.allowed[index] = masks.get(position, True)
                self._decide(run, is_reset)
                for position in setpoints.keys() & members:
                    self._keep_setpoints(samples[position].stream, setpoints[position])
                results.update(
                    zip(
                        members,
                        decisions.each_decision(run, self.actions, self.tracker),
                        strict=True,
                    )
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
        setpoints: ArrayLike | None = None,
    ) -> Decisions:
        """The same as `step` on each row in turn. If any row is refused, none is taken.

        Missing readings are None, or are masked in a `numpy.ma` array.
        """
        self.learn()
        columns = Sample(streams, next_obs, reward, terminated, truncated, obs, action)
        run = start_run(self._format.rows(len(np.atleast_1d(obs)), columns), self.task)
        if (index := first_fault(run.rows, self.streams.rows, self.actions.values)) >= 0:
            raise InputError(f"row {index}: {self._refusal(run.rows[index])}")
        if setpoints is not None:
            wanted = setpoint_rows(self.plant, setpoints, len(run.rows))
            self._keep_setpoints(run.rows[:, STREAM, None].astype(np.int64), wanted)
        if not self._learns:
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

    def _decide_one(self, sample: tuple[Any, ...]) -> Decision:
        if self._fresh:
            self.learn()
        run, (allowed, is_reset, setpoints) = self._single, sample[-3:]
        self._single_bytes[:] = self._format.pack(sample)
        if setpoints is not None:
            setpoints = checked_setpoints(self.plant, setpoints)
        if allowed is None:
            run.situations.allowed.fill(True)
        else:
            run.situations.allowed[0] = self.actions.mask(allowed)
        self._decide(run, is_reset)
        if setpoints is not None:
            self._keep_setpoints(int(sample[0]), setpoints)
        (estimate,), (choice,) = run.estimates.tolist(), run.choices.facts.tolist()
        ended = run.transitions.flags.item() & ENDED
        suspect = decisions.suspects(self.tracker, int(sample[0])) if estimate[SUSPECTS] else []
        chosen = run.choices.action[0]
        return decisions.decision(estimate, choice, chosen, ended, self.actions, suspect)

    def _keep_setpoints(self, streams: Any, setpoints: ArrayLike) -> None:
        self.streams.rows.setpoints[streams, self.plant.targets] = setpoints

    def _decide(self, run: Run, is_reset: bool) -> None:
        """The one path of every sample. A run is all resets or all steps."""
        streams, listed, memory = self.streams.rows, self.actions.values, self.memory
        refused = admit(run.rows, streams, listed, not self._learns, run.transitions)
        if refused >= 0:
            raise self._refusal(run.rows[refused])
        if not is_reset:
            self.tracker.update(run.transitions, run.estimates, run.mended)
            self._core.samples += len(run.rows)
            memory.make_room(len(run.rows))
        max_change = self.settings.max_action_change or 0.0
        kept = augment(run, streams, listed, max_change, memory.rows, memory.count)
        memory.advance(kept)
        self._fresh += kept
        self.policy.act(run.situations, run.choices)
        if max_change and not len(listed):
            self._limit_continuous(run, is_reset, max_change)
        if self._core.observed and (critic := self._parts.critic):
            watched, facts = run.transitions.flags & OBSERVED != 0, run.choices.facts
            values = np.empty((np.count_nonzero(watched), 2))
            critic.evaluate(run.situations.state[watched], values)
            facts["value"][watched], facts["value_std"][watched] = values.T
        keep_choices(run.choices, run.transitions.stream, streams.choice, streams.chosen)

    def _limit_continuous(self, run: Run, is_reset: bool, max_change: float) -> None:
        rows, stream, chosen = self.streams.rows, run.transitions.stream, run.choices.action
        moved = rows.facts["steps"][stream] > 0
        last = rows.taken[stream] if is_reset else run.transitions.action
        chosen[moved] = limit_continuous(self.actions, chosen[moved], last[moved], max_change)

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
        if not fresh or self._core.frozen:
            return
        if self.tracker.fits != self._core.memory_labels.fits:
            self._follow_fit()
        for trainable in self._trainables():
            trainable.learn(self.memory, fresh)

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

    def add_stream(self, mode: Mode = "control") -> int:
        """One more plant of the same kind. It shares the model, and has its own estimate."""
        self.learn()
        stream = self.streams.add(mode, self.tracker.prior())
        self.tracker.start_stream(stream)
        self._core.observed |= is_observe(mode)
        return stream

    def remove_stream(self, stream: int) -> None:
        self.streams.remove(stream)

    def mode(self, stream: int = 0) -> Mode:
        return self.streams.mode(stream)

    def set_mode(self, stream: int, mode: Mode) -> None:
        self.learn()
        self.streams.facts(stream)["observes"] = is_observe(mode)
        self._core.observed |= is_observe(mode)

    def summary(self, stream: int = 0) -> StreamSummary:
        return decisions.summary(self.streams, self.tracker, stream, self.policy.exploration)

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
