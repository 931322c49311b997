"""One model of a plant's dynamics, and an estimate of the hidden variable for each stream.

Fits start and take effect at counts of samples, so no result depends on the clock, on the
executor or on how a run is cut into calls.
"""

from concurrent.futures import Executor, Future

import numpy as np

from exod.config.tracking import TrackingSettings
from exod.errors import InputError
from exod.numeric.arrays import Floats, Ints
from exod.numeric.saved import Saved, State
from exod.numeric.transitions import ESTIMATE_WIDTH, ONLINE, Transitions
from exod.tracking import hindsight, memory, online, schedule
from exod.tracking import model as models
from exod.tracking.embedding import Embedder, blank_embedder
from exod.tracking.fitting import Fitted, fit_sample
from exod.tracking.memory import Memory, Sample
from exod.tracking.model import Model
from exod.tracking.online import DUE, FILTERING, LEARNING, RECORDING, SEEN
from exod.tracking.schedule import Schedule
from exod.tracking.streams import CLOCK, Streams, new_recursions, new_streams, with_fresh_stream
from exod.tracking.variants import variant_of

MIN_SAMPLES = 100
# When beliefs must start afresh, this many of the latest samples are run through them again.
REHEARSED = 256


class Tracker(Saved):
    model: Model
    embedder: Embedder
    streams: Streams
    memory: Memory
    labels: Floats
    counts: Ints
    schedule: Schedule
    pending: Sample | None  # what the fit under way is made on

    def __init__(
        self,
        obs_dim: int,
        action_dim: int,
        settings: TrackingSettings,
        seed: int = 0,
        executor: Executor | None = None,
    ) -> None:
        self.obs_dim, self.settings, self.seed, self.executor = obs_dim, settings, seed, executor
        self.off, self.filtering = settings.tracker == "none", settings.tracker == "filter"
        self.model, self.embedder = models.blank_model(obs_dim, action_dim), blank_embedder()
        self.streams = new_streams(0, obs_dim, self.embedder)
        self.memory = hindsight.NO_MEMORY if self.off else memory.empty_memory(obs_dim, action_dim)
        self.labels = np.zeros((0, 0)) if self.off else memory.empty_labels()
        self.counts = np.zeros(online.COUNTS, np.int64)
        self.counts[[LEARNING, FILTERING, RECORDING]] = 1, self.filtering, not self.off
        self.schedule = schedule.opening(self.counts, variant_of(settings).first_fit)
        self.pending = None
        self.future: Future[Fitted | None] | None = None
        self.repack()

    def repack(self) -> None:
        """To be called whenever a part is replaced."""
        self.parts = online.plain(self.model, self.embedder, self.streams, self.memory, self.counts)

    @property
    def frozen(self) -> bool:
        """A frozen tracker still tracks, but makes no more fits and leaves α̃ alone."""
        return not self.counts[LEARNING]

    @frozen.setter
    def frozen(self, frozen: bool) -> None:
        self.counts[LEARNING] = not frozen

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
            row[ONLINE] = 1
        else:
            online.write_prior(self.model, row)
        return row

    def update(self, transitions: Transitions, out: Floats) -> None:
        """Take in the samples, and write an estimate for each into `out`."""
        if self.off:
            out[:] = self.prior()
            return
        first = 0
        while first := online.track(self.parts, tuple(transitions), first, out):
            if self.pending is None:
                self.start_fit()
            else:
                self.finish_fit()

    def waiting(self, steps: int) -> Future[Fitted | None] | None:
        """The unfinished fit that so many more samples would block on."""
        future = self.future
        if future is None or self.counts[SEEN] + steps < self.counts[DUE] or future.done():
            return None
        return None if self.frozen else future

    def retrack(self, transitions: Transitions, smooth: bool = False) -> Floats:
        """The present model's estimates for any run, causal or in hindsight. Changes nothing."""
        if not self.fits:
            return np.tile(self.prior(), (len(transitions.stream), 1))
        if self.filtering:
            return hindsight.filtered(self.model, transitions, smooth)
        return hindsight.embedded(self.model, self.embedder, transitions, smooth)

    def predict(self, obs: Floats, action: Floats, exo: Floats) -> tuple[Floats, Floats]:
        """The expected next observations, and how far each input is from what the model knows."""
        rows = [np.require(array, np.float64, ["C", "W"]) for array in (obs, action, exo)]
        widths = self.obs_dim, self.model.axes.shape[1] - self.obs_dim, rows[2].shape[-1]
        if [array.shape for array in rows] != [(len(obs), width) for width in widths]:
            raise InputError("predict takes one row of obs, of action and of exo for each case")
        return models.predict(self.model, *rows)

    def fit_now(self) -> None:
        """Fit on what there is, at once: for a log that ends before or soon after the warm-up."""
        if self.counts[RECORDING] and not self.frozen:
            self.pending, self.future = self.sample(), None
            self.finish_fit()

    def restore(self, state: State) -> None:
        super().restore(state)
        self.repack()
        self.submit()

    def sample(self) -> Sample:
        return memory.sample_of(self.memory, self.labels, self.obs_dim, self.schedule.applied_at)

    def start_fit(self) -> None:
        self.pending = self.sample()
        self.schedule = schedule.started(
            self.schedule, self.counts, self.model, self.pending, len(self.streams.notes)
        )
        self.submit()

    def submit(self) -> None:
        self.future = None
        if self.pending is not None and self.executor is not None:
            job = self.pending, self.model, self.settings, self.seed
            self.future = self.executor.submit(attempt, *job)

    def finish_fit(self) -> None:
        sample, future, old = self.pending, self.future, self.model
        self.pending, self.future, self.counts[DUE] = None, None, 0
        if sample is None or self.frozen:
            return
        fitted = future.result() if future else attempt(sample, old, self.settings, self.seed)
        if fitted is not None:
            self.adopt(fitted, sample)
        self.schedule = schedule.finished(self.schedule, self.counts, old, self.model)

    def adopt(self, fitted: Fitted, sample: Sample) -> None:
        old, self.model, self.embedder = self.model, fitted.model, fitted.embedder
        self.labels[sample.rows] = np.column_stack([fitted.labels, sample.arrivals])
        # Stage 1 has no way to keep its scale through a refit, so alone it is fitted once.
        self.counts[RECORDING] = self.filtering
        if not old.fits:
            recursions = new_recursions(len(self.streams.notes), self.embedder)
            self.streams = self.streams._replace(recursions=recursions)
        if self.model.born != old.born:
            clocks = self.streams.notes[:, CLOCK].copy()
            recent = memory.latest(self.memory, self.counts[SEEN] - REHEARSED, self.obs_dim)
            hindsight.rehearse(self.model, self.embedder, self.streams, recent, self.filtering)
            self.streams.notes[:, CLOCK] = clocks
        self.repack()


def attempt(sample: Sample, old: Model, settings: TrackingSettings, seed: int) -> Fitted | None:
    return fit_sample(sample, old, settings, seed) if len(sample.rows) >= MIN_SAMPLES else None
