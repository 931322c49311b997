"""The one path of every sample, from checked rows to the choices that are kept."""

from collections.abc import Iterator

import numpy as np

from exod.config import Settings
from exod.control.admission import admit, demands_of, first_fault, refusal
from exod.control.augment import Filling, Run, augment, keep_choices, terms_of
from exod.control.core import Core
from exod.control.handover import guard_of, hand_over
from exod.control.limits import limit_continuous
from exod.control.parts import Parts
from exod.control.support import Evidence, judge
from exod.errors import InputError
from exod.numeric.arrays import Floats
from exod.plant.samples import RowFormat
from exod.plant.transitions import OBSERVED


class Pipeline:
    def __init__(self, core: Core, parts: Parts, settings: Settings, seed: int) -> None:
        self.core, self.parts, plant = core, parts, parts.task.plant
        self.format = RowFormat(plant.obs_dim, plant.action_dim, len(plant.targets))
        self._demands = demands_of(plant, settings.learner == "none")
        self._terms, self._guard = (
            terms_of(plant, settings),
            guard_of(plant.actions, settings, seed),
        )
        outputs = np.setdiff1d(range(plant.obs_dim), plant.inputs)
        self._needed = np.array(plant.controlled) if plant.objective else outputs
        # The guard is left out until there is something that it could do.
        self._has_objective = bool(plant.objective) and settings.learner != "none"
        self.guarded = self._has_objective or bool(core.streams.rows.facts["has_fallback"].any())
        # Whether any stream is upset, and whether any has an event to be dealt with.
        self.upset, self.eventful = bool(core.streams.rows.upsets["steps"].any()), False

    def decide(self, run: Run, is_reset: bool) -> int:
        """A run is all resets or all steps. Returns how many samples the memory gained."""
        core, parts, terms = self.core, self.parts, self._terms
        streams, memory, aside = core.streams.rows, core.memory, core.set_aside
        refused = admit(run.rows, streams, self._demands, run.transitions)
        if refused >= 0:
            raise self._refusal(run.rows[refused])
        if not is_reset:
            parts.tracker.update(run.transitions, run.estimates, run.mended)
            core.samples += len(run.rows)
            memory.make_room(len(run.rows))
            if self.upset:
                aside.make_room(len(run.rows))
        fillings = Filling(memory.rows, memory.count), Filling(aside.rows, aside.count)
        kept, set_aside, eventful = augment(run, streams, terms, *fillings)
        memory.advance(kept)
        if set_aside or eventful:
            aside.advance(set_aside)
            self.upset = bool(streams.upsets["steps"].any())
            self.eventful |= eventful
        parts.policy.act(run.situations, run.choices)
        if self.guarded:
            tracker = parts.tracker
            evidence = Evidence(
                tracker.model,
                tracker.streams,
                self._needed,
                self._has_objective,
                self._guard.predictive,
            )
            judge(evidence, streams, run.situations, run.choices)
            # The fit that a test has asked for may well show that no more is needed.
            may_test = not (core.frozen or tracker.awaits_asked_fit)
            if hand_over(self._guard, streams, run.situations, may_test, run.choices):
                tracker.ask_for_fit()
        if terms.max_change and (self.guarded or not len(terms.listed)):
            self._limit_unlisted(run, is_reset)
        if core.observed and (critic := parts.critic):
            watched, facts = run.transitions.flags & OBSERVED != 0, run.choices.facts
            values = np.empty((np.count_nonzero(watched), 2))
            critic.evaluate(run.situations.state[watched], values)
            facts["value"][watched], facts["value_std"][watched] = values.T
        core.acted |= keep_choices(run.choices, run.transitions.stream, self.guarded, streams)
        return kept

    def _limit_unlisted(self, run: Run, is_reset: bool) -> None:
        rows, stream, chosen = self.core.streams.rows, run.transitions.stream, run.choices.action
        moved = (rows.facts["steps"][stream] > 0) & (run.choices.facts["index"] < 0)
        if moved.any():
            last = rows.taken[stream] if is_reset else run.transitions.action
            actions, limit = self.parts.task.plant.actions, self._terms.max_change
            chosen[moved] = limit_continuous(actions, chosen[moved], last[moved], limit)

    def faults(self, rows: Floats) -> Iterator[tuple[int, InputError]]:
        """Of the rows that `decide` would refuse."""
        start = 0
        while (found := first_fault(rows[start:], self.core.streams.rows, self._demands)) >= 0:
            yield start + found, self._refusal(rows[start + found])
            start += found + 1

    def _refusal(self, row: Floats) -> InputError:
        return refusal(row, self.core.streams.rows, self._demands, self.format)
