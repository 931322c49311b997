"""`learner = "predictive"`: holds setpoints and limits, with no reward."""

from functools import partial
from typing import Annotated

import numpy as np

from exod.config import Settings
from exod.dynamics.model import PlantModel
from exod.dynamics.sensors import MISSING
from exod.errors import InputError
from exod.numeric.arrays import Floats, with_rows
from exod.numeric.fits import Fit, Fits
from exod.numeric.saved import Sizes, require, require_counts, require_within
from exod.policies.memory import ReplayMemory
from exod.policies.policy import Choices, Policy, Situations, Task
from exod.policies.predictive.acting import Loops, act
from exod.policies.predictive.design import READY_DOUBT, TOLERATED_DOUBT, Design, design_of
from exod.policies.predictive.monitor import MONITOR
from exod.policies.predictive.observer import estimate_size
from exod.policies.predictive.rules import rules_of
from exod.policies.predictive.watched import Watched
from exod.policies.sources import FALLBACK, UNINFORMED

# Times the price of a move: for a proven model, for one on trial, and after an oscillation.
CAUTIONS = 1.0, 10.0, 100.0
# A gentle loop does not show the fast response that brisk control rests on. So a model is on trial
# until it has been fitted again, on at least so many steps of its own control.
TRIAL_STEPS = 50


class Predictive(Policy):
    """All that it knows of the plant is the tracker's. The Controller rounds its actions."""

    VERSION = 1

    loops: Loops
    known: Annotated[Floats, "2 obs_dim"]  # the range over which the model has predicted
    watched: Watched
    steps_on_trial: int
    proving_fit: int  # the first fit to have seen them

    def __init__(self, task: Task, settings: Settings, seed: int) -> None:
        plant = task.plant
        if not plant.objective:
            raise InputError('objective: required by the learner "predictive"')
        if settings.tracker != "filter" or plant.actions.kind == "directions":
            raise InputError(
                "objective: predictive control needs the default tracker, and actions with a low "
                "and a high; or else set another `learner`, and send rewards"
            )
        self.task, self.settings = task, settings
        estimate, driven_error = np.zeros((2, 0, estimate_size(plant.obs_dim)))
        intent, remainder = np.zeros((2, 0, plant.action_dim))
        sides, monitor = np.zeros((0, plant.obs_dim)), np.zeros(0, MONITOR)
        self.loops = Loops(estimate, driven_error, intent, remainder, sides, monitor)
        self.known = np.repeat([[np.inf], [-np.inf]], plant.obs_dim, axis=1)
        self.watched = Watched(plant)
        self.steps_on_trial = self.proving_fit = 0
        self._designs: tuple[Design, ...] | None = None
        task.tracker.for_control, task.tracker.vetoes = True, self._vetoes
        self._designed_for = task.tracker.model._replace(fits=-1)

    def sizes(self) -> Sizes:
        plant = self.task.plant
        return plant.sizes() | {"estimate": estimate_size(plant.obs_dim)}

    def check(self) -> None:
        require_counts(self.loops.monitor, "loops.monitor")
        require_within(min(self.steps_on_trial, self.proving_fit), "steps_on_trial", 0)
        require(len(self.loops.monitor) >= self.task.streams.used, "loops", "a row for each stream")

    def start_stream(self, stream: int) -> None:
        self.loops = Loops._make(with_rows(array, stream + 1) for array in self.loops)
        for array in self.loops:
            array[stream] = 0

    def relearn(self, memory: ReplayMemory) -> None:
        for stream in range(self.task.streams.used):
            self.start_stream(stream)

    @property
    def exploration(self) -> float:
        return 0.0

    def designs(self) -> tuple[Design, ...] | None:
        """One for each of CAUTIONS. None before the first fit, or if the numbers fail."""
        if (model := self.task.tracker.model) is not self._designed_for:
            self._designs, self._designed_for = self._designs_for(model), model
            self._rules = rules_of(model, self.task.plant, self.settings)
        return self._designs

    def _designs_for(self, model: PlantModel) -> tuple[Design, ...] | None:
        design, smoothness = partial(design_of, model, self.task.plant), self.settings.smoothness
        inline = Fits()
        inline.failed = self.task.fits.failed

        def each() -> tuple[Design, ...]:
            usual, *slower = (design(caution * smoothness) for caution in CAUTIONS)
            return usual, *(one._replace(doubt=usual.doubt) for one in slower)

        return Fit(inline, "policy", each).result() if model.fits else None

    def _vetoes(self, model: PlantModel) -> bool:
        """A model that is controlling well is not given up for one that could not control."""
        rows = self.task.streams.rows
        in_use = rows.facts["open"] & ~rows.facts["observes"]
        if not (in_use.any() and rows.facts["in_charge"][in_use].all()):
            return False
        designs = self._designs_for(model)
        return designs is None or designs[0].doubt > TOLERATED_DOUBT

    @property
    def ready(self) -> bool:
        """Whether the model says well enough what the actions do."""
        designs = self.designs()
        return designs is not None and designs[0].doubt <= READY_DOUBT

    def act(self, situations: Situations, choices: Choices) -> None:
        tracker, facts = self.task.tracker, choices.facts
        self._watch(situations)
        if (designs := self.designs()) is None:
            facts["reason"] = UNINFORMED
            return
        known = self._rules.known
        np.minimum(known[0], self.known[0], out=self.known[0])
        np.maximum(known[1], self.known[1], out=self.known[1])
        rules, streams = self._rules._replace(known=self.known), self.task.streams.rows
        in_use = designs[self._on_trial(situations)], designs[-1]
        model, beliefs, refitting = tracker.model, tracker.streams, tracker.pending is not None
        if act(in_use, rules, model, beliefs, streams, self.loops, situations, choices, refitting):
            tracker.ask_for_fit(TRIAL_STEPS)

    def _on_trial(self, situations: Situations) -> bool:
        tracker = self.task.tracker
        if self.steps_on_trial < TRIAL_STEPS:
            in_charge = self.task.streams.rows.facts["in_charge"][situations.stream]
            self.steps_on_trial += int(np.count_nonzero(in_charge))
            self.proving_fit = tracker.fits + 1 + (tracker.pending is not None)
        elif tracker.fits < self.proving_fit:
            tracker.ask_for_fit(TRIAL_STEPS)
        return tracker.fits < self.proving_fit

    def _watch(self, situations: Situations) -> None:
        rows, streams = self.task.streams.rows, situations.stream
        facts = rows.facts[streams]
        own = facts["follows"] & (facts["observes"] | (rows.choice["source"][streams] == FALLBACK))
        if own.any() and (place := self.watched.wants(streams[own])) is not None:
            stream = streams[own][place]
            doubted = self.task.tracker.readings(stream)["status"] >= MISSING
            obs, step = (
                np.where(doubted, np.nan, rows.obs[stream]),
                int(rows.facts[stream]["steps"]),
            )
            self.watched.add(step, rows.taken[stream], obs, rows.setpoints[stream])

    def learn(self, memory: ReplayMemory, fresh: int) -> None:
        """The tracker does its learning."""

    def relabelled(self, memory: ReplayMemory, new_meaning: bool) -> None:
        """It keeps no memory."""
