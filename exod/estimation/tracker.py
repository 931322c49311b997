"""One model of a plant's dynamics, and an estimate of the hidden variable for each stream.

Fits start and take effect at counts of samples, so no result depends on the clock, on the
executor or on how a run is cut into calls.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial
from typing import Annotated, Any, ClassVar

import numpy as np

from exod.config.tracking import TrackingSettings
from exod.dynamics import model as models
from exod.dynamics.model import PlantModel
from exod.dynamics.sensors import IMPLAUSIBLE, READING
from exod.dynamics.verdicts import UNTRACKED
from exod.errors import InputError
from exod.estimation import hindsight, labelled, online, reservoir, schedule
from exod.estimation.beliefs import StreamBeliefs, new_beliefs, new_recursions, with_fresh_stream
from exod.estimation.embedding.recursion import Embedder, blank_embedder, check_embedder
from exod.estimation.embedding.variants import variant_of
from exod.estimation.estimates import ESTIMATE_WIDTH, ONLINE, VERDICT, Meaning
from exod.estimation.labelled import LabelledSamples, ReservoirLayout
from exod.estimation.mending import Mended, new_mended
from exod.estimation.refit import Fitted, fit_sample
from exod.estimation.reservoir import SLOTS, FitSample, empty_reservoir
from exod.estimation.schedule import Schedule
from exod.numeric.arrays import Floats, Records
from exod.numeric.fits import Fit, Fits
from exod.numeric.saved import (
    Saved,
    Sizes,
    State,
    field_of,
    inside,
    listing,
    rebuilt,
    require,
    require_counts,
    require_within,
)
from exod.plant.transitions import Transitions

MIN_SAMPLES = 100
# After a fit, this many of the latest samples are run through the new model.
REFILTERED = 256


class Tracker(Saved):
    """Its state leaves out the reservoir's samples, which belong to a stored model's core."""

    VERSION: ClassVar[int] = 4

    model: PlantModel
    embedder: Embedder
    streams: StreamBeliefs
    counts: Annotated[Records, online.TRACKER_COUNTS]
    schedule: Schedule
    pending: FitSample | None  # what the fit under way is made on

    def __init__(
        self,
        obs_dim: int,
        action_dim: int,
        settings: TrackingSettings,
        seed: int = 0,
        fits: Fits | None = None,
        inputs: Sequence[int] = (),
    ) -> None:
        self.obs_dim, self.action_dim = obs_dim, action_dim
        self.settings, self.seed, self._fits = settings, seed, fits or Fits()
        self.off, self.filtering = settings.tracker == "none", settings.tracker == "filter"
        drivers = np.append(np.isin(range(obs_dim), inputs), np.ones(action_dim, np.bool_))
        self.model, self.embedder = models.blank_model(obs_dim, drivers), blank_embedder()
        self._rings = self.model.memory.rings
        self.streams = new_beliefs(0, self.model, self.embedder)
        self.reservoir = empty_reservoir(obs_dim, action_dim, 0 if self.off else SLOTS)
        self.counts = np.zeros(1, online.TRACKER_COUNTS)
        self.counts[["learning", "filtering", "recording"]] = True, self.filtering, not self.off
        self.schedule = schedule.opening(self.counts[0], variant_of(settings).first_fit)
        # A policy that plans through the model says so, and may refuse a refit.
        self.for_control = False
        self.vetoes: Callable[[PlantModel], bool] = lambda model: False
        self.pending = None
        self._fit: Fit[Fitted] | None = None
        self.repack()

    def repack(self) -> None:
        """To be called whenever a part is replaced."""
        parts = self.model, self.embedder, self.streams, self.reservoir, self.counts
        self.arrays, self.count = online.TrackerArrays(*parts), self.counts[0]

    @property
    def frozen(self) -> bool:
        """A frozen tracker still tracks, but makes no more fits and leaves α̃ alone."""
        return not self.count["learning"]

    @frozen.setter
    def frozen(self, frozen: bool) -> None:
        self.count["learning"] = not frozen

    @property
    def fits(self) -> int:
        """How many fits have taken effect."""
        return self.model.fits

    @property
    def noise_std(self) -> Floats:
        return models.noise_std(self.model)

    def start_stream(self, stream: int) -> None:
        """Make room for `stream`, and clear it."""
        if not self.off:
            self.streams = with_fresh_stream(self.streams, stream)
            self.repack()

    def prior(self) -> Floats:
        """The estimate for a stream with no sample yet."""
        row = np.zeros(ESTIMATE_WIDTH)
        if self.off:
            row[ONLINE], row[VERDICT] = 1, UNTRACKED
        else:
            online.write_prior(self.model, row)
        return row

    def update(self, transitions: Transitions, out: Floats, mended: Mended | None = None) -> None:
        """Take in the samples, which must be `contiguous`, and write each estimate into `out`.

        A missing reading is NaN. `mended` is left alone if the tracker is off.
        """
        if self.off:
            out[:] = self.prior()
            return
        first, mended = 0, mended or new_mended(*transitions.obs.shape)
        while first := online.track(self.arrays, transitions, first, out, mended):
            if self.pending is None:
                self.start_fit()
            else:
                self.finish_fit()

    def waiting(self, steps: int) -> Future[Any] | None:
        """The unfinished fit that so many more samples would block on."""
        if self._fit is None or self.count["seen"] + steps < self.count["due"] or self.frozen:
            return None
        return self._fit.unfinished()

    def retrack(self, transitions: Transitions, smooth: bool = False) -> Floats:
        """The present model's estimates for any run, causal or in hindsight. Changes nothing."""
        return self.reread(transitions, smooth)[0]

    def reread(self, transitions: Transitions, smooth: bool) -> tuple[Floats, Mended]:
        """`retrack`, and what the model makes of the readings."""
        if not self.fits:
            count = len(transitions.stream)
            return np.tile(self.prior(), (count, 1)), new_mended(count, self.obs_dim)
        if self.filtering:
            return hindsight.filtered(self.model, transitions, smooth)
        return hindsight.embedded(self.model, self.embedder, transitions, smooth)

    def readings(self, stream: int) -> Records:
        """What is remembered of each of the stream's sensors."""
        return np.zeros(self.obs_dim, READING) if self.off else self.streams.readings[stream]

    def predict(self, obs: Floats, action: Floats, exo: Floats) -> tuple[Floats, Floats]:
        """The expected next observations, and how far each input is from what the model knows."""
        rows = [np.require(array, np.float64, ["C", "W"]) for array in (obs, action, exo)]
        widths = self.obs_dim, self.model.axes.shape[1] - self.obs_dim, rows[2].shape[-1]
        if [array.shape for array in rows] != [(len(obs), width) for width in widths]:
            raise InputError("predict takes one row of obs, of action and of exo for each case")
        return models.predict(self.model, *rows)

    def fit_now(self) -> None:
        """Fit on what there is, at once: for a log that ends before or soon after the warm-up."""
        if self.count["recording"] and not self.frozen:
            self.pending = self.sample()
            self.submit()
            self.finish_fit()

    def ask_for_fit(self, samples: int = online.ALARM_DELAY) -> None:
        """So many more samples will show what the model lacks."""
        if self.fits:
            online.ask_for_fit(self.count, samples)

    @property
    def awaits_asked_fit(self) -> bool:
        """The first one counts too."""
        return self.pending is not None and bool(self.count["alarmed"] or not self.fits)

    def labelled_samples(self) -> LabelledSamples:
        return labelled.labelled_samples(self.reservoir)

    def state(self) -> State:
        return super().state() | {"layout": listing(labelled.layout_of(self.reservoir))}

    def resume(self, state: State, samples: LabelledSamples) -> None:
        """Make a new tracker continue from another's `state` and `labelled_samples`."""
        self.restore(state)
        sizes = {"held": len(samples.marks), "slots": len(self.reservoir.slots)}
        layout = field_of(state, "layout")
        with inside("layout"):
            labelled.fill(self.reservoir, samples, rebuilt(ReservoirLayout, layout, None, sizes))
        self.repack()
        self.submit()

    def refit(self, samples: LabelledSamples, last: Meaning, seen: int) -> None:
        """Make a new tracker, with its streams started, take over from one of any design.

        That one had seen `seen` samples. The estimate keeps its scale, or else the epoch rises.
        """
        if self.off:
            return
        labelled.fill(self.reservoir, samples, labelled.fresh_layout(samples))
        self.streams.facts["clock"] = samples.marks["clock"].max(initial=0) + 2
        self.counts[["seen", "recorded"]] = seen, len(samples.marks)
        self.schedule = self.schedule._replace(seen=seen, recorded=len(samples.marks))
        # Stage 1 alone has no labels to keep its scale by.
        self.publish_as(last.epoch + bool(last.values and not self.filtering), last.values)
        if last.fits:
            has_labels = bool(np.isfinite(samples.labels).any())
            self.pending = reservoir.sample_of(self.reservoir, 0, labelled_only=has_labels)
            self.submit()
            self.finish_fit()
        if self.fits:
            self.model = self.model._replace(fits=last.fits)
            self.repack()

    def meaning(self) -> Meaning:
        return Meaning(self.model.epoch, self.model.published, self.fits)

    def publish_as(self, epoch: int, values: int) -> None:
        """Publish this epoch from now on, and at least so many values."""
        self.model = self.model._replace(epoch=epoch, published=max(values, self.model.published))
        self.repack()

    def sizes(self) -> Sizes:
        return {
            "obs_dim": self.obs_dim,
            "action_dim": self.action_dim,
            "history": int(self._rings[-1]),
        }

    def check(self) -> None:
        count, inputs = self.counts[0], self.obs_dim + self.action_dim
        with inside("model"):
            models.check_model(self.model)
            require(self.model.memory.rings == self._rings, "memory.rings", "those of the plant")
        with inside("embedder"):
            check_embedder(self.embedder, inputs, self.obs_dim, self.fits > 0)
        require_counts(self.counts, "counts")
        require_counts(self.streams.facts, "streams.facts")
        require_counts(self.streams.readings, "streams.readings")
        require_within(self.streams.readings["status"], "streams.readings", 0, IMPLAUSIBLE)
        require_within(self.streams.surprises, "streams.surprises", 0)
        require_within(np.array(self.schedule), "schedule", 0)
        require(not (self.off and count["recording"]), "counts.recording", "false with no tracker")
        require((count["due"] > 0) == (self.pending is not None), "counts.due", "a pending fit")
        if self.pending is not None:
            require_within(self.pending.rows, "pending.rows", 0, len(self.reservoir.marks) - 1)
            require(self.pending.starts[:1], "pending.starts", "a start at the first sample")

    def sample(self) -> FitSample:
        return reservoir.sample_of(self.reservoir, self.schedule.applied_at)

    def start_fit(self) -> None:
        self.pending = self.sample()
        self.schedule = schedule.started(
            self.schedule, self.count, self.model, self.pending, len(self.streams.facts)
        )
        self.submit()

    def submit(self) -> None:
        self._fit = None
        if self.pending is not None and len(self.pending.rows) >= MIN_SAMPLES:
            job = partial(
                fit_sample, self.pending, self.model, self.settings, self.seed, self.for_control
            )
            self._fit = Fit(self._fits, "tracker", job)

    def finish_fit(self) -> None:
        sample, fit, old = self.pending, self._fit, self.model
        self.pending, self._fit, self.count["due"] = None, None, 0
        if sample is None or self.frozen:
            return
        if (fitted := fit and fit.result()) and not self.vetoes(fitted.model):
            self.adopt(fitted, sample)
        self.schedule = schedule.finished(self.schedule, self.count, old, self.model)

    def adopt(self, fitted: Fitted, sample: FitSample) -> None:
        old, self.model, self.embedder = self.model, fitted.model, fitted.embedder
        reservoir.label(self.reservoir, sample, fitted.labels)
        # Stage 1 has no way to keep its scale through a refit, so alone it is fitted once.
        self.count["recording"] = self.filtering
        if not old.fits:
            recursions = new_recursions(len(self.streams.facts), self.embedder)
            self.streams = self.streams._replace(recursions=recursions)
        channels = np.zeros((len(self.streams.facts), len(self.model.memory.channels)))
        self.streams = self.streams._replace(channels=channels)
        recent = reservoir.latest(self.reservoir, self.count["seen"] - REFILTERED)
        hindsight.catch_up(self.model, self.embedder, self.streams, recent, self.filtering)
        self.repack()
