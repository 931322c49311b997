"""Estimates for any run of samples under a finished model, causal or smoothed."""

import numpy as np

from exod.dynamics.jumps import with_jumps
from exod.dynamics.kalman import Motion
from exod.dynamics.memory import rebuild_channels
from exod.dynamics.model import PlantModel
from exod.dynamics.modes import FITTED
from exod.dynamics.posterior import Smoother
from exod.estimation import online
from exod.estimation.beliefs import StreamBeliefs, new_beliefs
from exod.estimation.embedding.recursion import Embedder, blank_embedder
from exod.estimation.estimates import ESTIMATE_WIDTH, MEAN, STD
from exod.estimation.mending import Mended, date_back, new_mended
from exod.estimation.reservoir import empty_reservoir
from exod.numeric.arrays import Floats, Ints, contiguous
from exod.plant.transitions import Transitions


def renumbered(run: Transitions) -> tuple[Transitions, int]:
    names, stream = np.unique(run.stream, return_inverse=True)
    return contiguous(run._replace(stream=stream.astype(np.int64))), len(names)


def by_stream(stream: Ints) -> tuple[Ints, Ints]:
    order = np.argsort(stream, kind="stable")
    return order, stream[order]


def filtered(model: PlantModel, run: Transitions, smooth: bool) -> tuple[Floats, Mended]:
    """Stage 2, with every stream starting from the prior."""
    run, count = renumbered(run)
    out, unused = np.empty((len(run.stream), ESTIMATE_WIDTH)), blank_embedder()
    streams, mended = new_beliefs(count, model, unused), new_mended(*run.obs.shape)
    evidence = online.filter_run(model, unused, streams, run, out, mended)
    if smooth:
        date_back(mended.status, run)
    if smooth and model.k:
        order, stream = by_stream(run.stream)
        evidence, starts = evidence[order], np.diff(stream, prepend=-1) != 0
        motion = Motion(model.process[FITTED], model.damping, 1.0)
        for _ in range(2):
            starts = with_jumps(evidence, starts, motion)
        mean, covariance = Smoother.of(evidence, starts, motion).levels()
        slopes = np.diff(mean, axis=0, prepend=mean[:1]) * ~starts[:, None]
        out[order, MEAN : MEAN + model.k] = np.clip(mean + model.lead * slopes, *model.bounds)
        out[order, STD : STD + model.k] = np.sqrt(
            np.einsum("tjj->tj", covariance) + model.model_error_variance
        )
    return out, mended


def refilter(
    model: PlantModel, embedder: Embedder, streams: StreamBeliefs, run: Transitions, filtering: bool
) -> tuple[Floats, Mended]:
    """Both stages, changing nothing but `streams`."""
    counts = np.zeros(1, online.TRACKER_COUNTS)
    counts["filtering"] = filtering
    out = np.empty((len(run.stream), ESTIMATE_WIDTH))
    arrays = online.TrackerArrays(model, embedder, streams, empty_reservoir(0, 0, 0), counts)
    mended = new_mended(*run.obs.shape)
    online.track(arrays, run, 0, out, mended)
    return out, mended


def catch_up(
    model: PlantModel, embedder: Embedder, streams: StreamBeliefs, run: Transitions, filtering: bool
) -> None:
    """Give the streams new beliefs from their latest samples, and leave their histories alone."""
    seen = streams.facts[["clock", "unbroken"]].copy()
    copies = streams._replace(readings=streams.readings.copy(), history=streams.history.copy())
    streams.facts["unbroken"] = 0
    refilter(model, embedder, copies, run, filtering)
    streams.facts[["clock", "unbroken"]], streams.carries["variance"] = seen, 0.0
    for stream in np.unique(run.stream):
        rebuild_channels(
            model.memory,
            streams.history[stream],
            seen["unbroken"][stream],
            streams.channels[stream],
        )


def embedded(
    model: PlantModel, embedder: Embedder, run: Transitions, smooth: bool
) -> tuple[Floats, Mended]:
    """Stage 1. In hindsight, each estimate is moved back by the lag of its memory."""
    run, count = renumbered(run)
    out, mended = refilter(model, embedder, new_beliefs(count, model, embedder), run, False)
    if smooth:
        order, stream = by_stream(run.stream)
        lag = round(embedder.decay.forgetting / (1 - embedder.decay.forgetting))
        last = np.searchsorted(stream, stream, side="right") - 1
        out[order, MEAN] = out[order[np.minimum(np.arange(len(order)) + lag, last)], MEAN]
    return out, mended
