"""Estimates for any run of samples under a finished model, causal or smoothed."""

import numpy as np

from exod.numeric.arrays import Floats, Ints
from exod.numeric.transitions import ESTIMATE_WIDTH, MEAN, STD, Transitions
from exod.tracking import online
from exod.tracking.bank import FITTED
from exod.tracking.embedding import Embedder, blank_embedder
from exod.tracking.jumps import with_jumps
from exod.tracking.memory import Memory
from exod.tracking.model import Model
from exod.tracking.posterior import Smoother
from exod.tracking.streams import Streams, new_streams

NO_MEMORY = Memory(np.zeros((0, 0)), np.zeros((0, 0), np.int64), np.zeros((0, 0)))


def renumbered(run: Transitions) -> tuple[Transitions, int]:
    names, stream = np.unique(run.stream, return_inverse=True)
    return run._replace(stream=stream.astype(np.int64)), len(names)


def by_stream(stream: Ints) -> tuple[Ints, Ints]:
    order = np.argsort(stream, kind="stable")
    return order, stream[order]


def filtered(model: Model, run: Transitions, smooth: bool) -> Floats:
    """Stage 2, with every stream starting from the prior."""
    run, count = renumbered(run)
    out, unused = np.empty((len(run.stream), ESTIMATE_WIDTH)), blank_embedder()
    streams = new_streams(count, run.obs.shape[1], unused)
    evidence = online.filter_run(model, unused, streams, run, out)
    if smooth and model.k:
        order, stream = by_stream(run.stream)
        evidence, starts = evidence[order], np.diff(stream, prepend=-1) != 0
        for _ in range(2):
            starts = with_jumps(evidence, starts, model.process[FITTED])
        mean, covariance = Smoother.of(evidence, starts, model.process[FITTED]).levels()
        out[order, MEAN : MEAN + model.k] = mean
        out[order, STD : STD + model.k] = np.sqrt(np.einsum("tjj->tj", covariance) + model.blur)
    return out


def rehearse(
    model: Model, embedder: Embedder, streams: Streams, run: Transitions, filtering: bool
) -> Floats:
    """Both stages, changing nothing but `streams`."""
    counts = np.zeros(online.COUNTS, np.int64)
    counts[online.FILTERING] = filtering
    out = np.empty((len(run.stream), ESTIMATE_WIDTH))
    online.track(online.plain(model, embedder, streams, NO_MEMORY, counts), tuple(run), 0, out)
    return out


def embedded(model: Model, embedder: Embedder, run: Transitions, smooth: bool) -> Floats:
    """Stage 1. In hindsight, each estimate is moved back by the lag of its memory."""
    run, count = renumbered(run)
    out = rehearse(model, embedder, new_streams(count, run.obs.shape[1], embedder), run, False)
    if smooth:
        order, stream = by_stream(run.stream)
        lag = round(embedder.decay.forgetting / (1 - embedder.decay.forgetting))
        last = np.searchsorted(stream, stream, side="right") - 1
        out[order, MEAN] = out[order[np.minimum(np.arange(len(order)) + lag, last)], MEAN]
    return out
