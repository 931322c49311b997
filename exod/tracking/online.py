"""The per-sample path: both stages, the verdict on drift, and the record for later fits."""

import math
from typing import Any

import numpy as np

from exod.numeric import transitions as column
from exod.numeric.arrays import Floats, Ints
from exod.numeric.compile import kernel, lean_kernel
from exod.numeric.transitions import FOLLOWS, Transitions
from exod.tracking import embedding, memory
from exod.tracking import filter as stage2
from exod.tracking.bank import clear
from exod.tracking.embedding import Decay, Embedder, Lift
from exod.tracking.filter import Reading
from exod.tracking.memory import Memory
from exod.tracking.model import Model, Workspace, evaluate, inner, scaled, workspace
from exod.tracking.streams import AGE, BEFORE, BORN, CLOCK, ENERGY, FIT, GAIN, USUAL, Streams

# Entries of the tracker's counts.
SEEN = 0  # samples
RECORDED = 1  # of those, how many entered the memory
NEXT_FIT = 2  # the value of RECORDED at which a fit starts
DUE = 3  # the value of SEEN at which the fit under way takes effect, or 0
QUIET_UNTIL = 4  # the value of RECORDED before which stage 1 may not ask for a fit
ALARMED = 5  # 1 if it has asked
LEARNING = 6  # 0 when frozen
FILTERING = 7  # 1 if stage 2's estimate is published, 0 if stage 1's is
RECORDING = 8  # 0 once no more fits will come
COUNTS = 9

# Steps over which the verdict on drift looks back, and its threshold in noise variances a step.
DRIFT_MEMORY = 500.0
LEAST_GAIN = 0.003
# Stage 1 leans the right way a little wherever the features fall short.
EMBEDDING_HANDICAP = 0.04
# Stage 1 asks for a fit when its energy has been this many times the usual for a while.
ALARM_LEVEL = 1.8
ALARM_MEMORY = 150.0
# The fit waits for this many more samples, to have something to learn from.
ALARM_DELAY = 150

Plain = tuple[Any, ...]


def plain(*parts: Any) -> Plain:
    """Every named tuple made a plain one, which numba passes in a third of the time."""
    return tuple(plain(*part) if isinstance(part, tuple) else part for part in parts)


@lean_kernel
def prepare(model: Model, embedder: Embedder, streams: Streams, stream: int, follows: int) -> None:
    """Clear whatever in the stream's rows no longer applies."""
    notes = streams.notes[stream]
    if notes[FIT] != model.fits or not follows:
        break_echo(streams.echoes[stream])
    if notes[FIT] != model.fits:
        embedding.restart(streams.recursions[stream], embedder.decay)
        notes[FIT], notes[ENERGY] = model.fits, 1.0
        for i in range(BEFORE, len(notes)):
            notes[i] = 0.0
    if notes[BORN] != model.born:
        clear(streams.banks[stream], len(model.weights) - 2, model.process)
        # The model has found drift, so a stream is taken to have it until it shows otherwise.
        notes[BORN], notes[AGE], notes[GAIN] = model.born, 0.0, 0.1
        for i in range(USUAL, BEFORE):
            notes[i] = 0.0


@lean_kernel
def break_echo(echoes: Floats) -> None:
    for i in range(echoes.shape[1]):
        echoes[-1, i] = 0.0


@lean_kernel
def judge(notes: Floats, gain: float, out: Floats) -> None:
    """There is drift while the estimate predicts better than its own long-run mean."""
    notes[AGE] += 1.0
    notes[GAIN] += (min(max(gain, -2.0), 2.0) - notes[GAIN]) / DRIFT_MEMORY
    for j in range(column.MAX_HIDDEN):
        apart = out[column.MEAN + j] - notes[USUAL + j]
        notes[USUAL + j] += apart / min(notes[AGE] + 50.0, 2 * DRIFT_MEMORY)
    out[column.DRIFT] = notes[GAIN] > LEAST_GAIN


@lean_kernel
def filter_step(
    model: Model,
    streams: Streams,
    run: Transitions,
    t: int,
    work: tuple[Workspace, Reading],
    out: Floats,
) -> None:
    (space, reading), stream = work, run.stream[t]
    notes, bank, echoes = streams.notes[stream], streams.banks[stream], streams.echoes[stream]
    leverage = evaluate(model, run.obs[t], run.action[t], space)
    stage2.whiten(model, run.obs[t], run.next_obs[t], space.effects, echoes)
    gain = stage2.forecast(model, space, bank, notes[USUAL:], reading, out)
    if stage2.measure(model, leverage, bank, reading, out) < stage2.OUTLIER:
        break_echo(echoes)
    if len(reading.evidence) and not model.own_lag:
        judge(notes, gain, out)


@kernel
def embedding_target(model: Model, embedder: Embedder, next_obs: Floats, error: Floats) -> Floats:
    """Lift the residual, cut to a sane length, or else the next observation. Overwrites `error`."""
    shrink = 1.0 / math.sqrt(1.0 + inner(error, error) / (stage2.TAILS + len(error)))
    for i in range(len(error)):
        linear = embedder.target.linear
        error[i] = error[i] * shrink if linear else scaled(model.scales, i, next_obs[i])
    return embedding.lifted(embedder.target, error)


@kernel
def embedding_step(
    embedder: Embedder,
    streams: Streams,
    stream: int,
    pair: tuple[Floats, Floats],
    counts: Ints,
    out: Floats,
) -> float:
    """Update Π, P and α̃ with the lifted `pair`, and return stage 1's estimate."""
    (source, target), notes, recursion = pair, streams.notes[stream], streams.recursions[stream]
    expected = embedding.recurse(recursion, embedder.decay, source, target, int(notes[CLOCK]))
    point = embedding.embedded(recursion, embedder.metric)
    energy = min(inner(point, point) / (embedder.energy + 0.02), 10.0)
    notes[ENERGY] += (energy - notes[ENERGY]) / ALARM_MEMORY
    components = embedding.components_of(embedder, point)
    if counts[LEARNING]:
        embedding.adapt(embedder, components, notes[BEFORE:])
    for i in range(len(components)):
        notes[BEFORE + i] = components[i]
    value = inner(components, embedder.alpha) / math.sqrt(embedder.variance)
    if not counts[FILTERING]:
        out[column.MEAN], out[column.STD] = value, embedder.deviation
        errors = embedding.against_usual(embedder, source, target, expected)
        out[column.ERROR], out[column.BLIND_ERROR], agreement = errors
        judge(notes, agreement - EMBEDDING_HANDICAP, out)
    return value


@lean_kernel
def write_prior(model: Model, out: Floats) -> None:
    for i in range(len(out)):
        out[i] = 0.0
    for j in range(model.published):
        out[column.STD + j] = 1.0
    out[column.COUNT], out[column.EPOCH] = model.published, model.epoch
    out[column.ONLINE] = model.fits > 0


@lean_kernel
def remember(
    store: Memory, counts: Ints, streams: Streams, run: Transitions, t: int, hint: float
) -> None:
    stream, patience = run.stream[t], 8 * len(streams.notes) + 2 * memory.LENGTH
    slot = memory.claim(store.slots, stream, counts[SEEN], patience)
    if slot >= 0:
        row = memory.write(store, slot, run, t, counts[SEEN])
        store.marks[row, memory.CLOCK], store.values[row, -1] = streams.notes[stream, CLOCK], hint
        counts[RECORDED] += 1
        if streams.notes[stream, ENERGY] > ALARM_LEVEL and counts[RECORDED] >= counts[QUIET_UNTIL]:
            counts[ALARMED] |= counts[RECORDED] + ALARM_DELAY < counts[NEXT_FIT]
            counts[NEXT_FIT] = min(counts[NEXT_FIT], counts[RECORDED] + ALARM_DELAY)


@kernel
def track(parts: Plain, samples: Plain, first: int, out: Floats) -> int:
    """Take samples from `first` on, and return 0, or stop where a fit must start or take effect.

    The result is then the index of the next sample. `parts` is the `plain` form of the model,
    embedder, streams, memory and counts, and `samples` that of the transitions.
    """
    model, streams, store, counts = (
        Model(*parts[0]),
        Streams(*parts[2]),
        Memory(*parts[3]),
        parts[4],
    )
    fields, run = parts[1], Transitions(*samples)
    embedder = Embedder(Lift(*fields[0]), Lift(*fields[1]), Decay(*fields[2]), *fields[3:])
    work = workspace(model), stage2.reading_for(model)
    for t in range(first, len(run.stream)):
        stream, hint = run.stream[t], 0.0
        if not 0 <= stream < len(streams.notes):
            raise IndexError("the stream has not been started")
        write_prior(model, out[t])
        if model.fits:
            prepare(model, embedder, streams, stream, run.flags[t] & FOLLOWS)
            filter_step(model, streams, run, t, work, out[t])
            source = embedding.lifted(embedder.source, work[0].inputs)
            target = embedding_target(model, embedder, run.next_obs[t], work[1].error)
            hint = embedding_step(embedder, streams, stream, (source, target), counts, out[t])
        counts[SEEN] += 1
        streams.notes[stream, CLOCK] += 1
        recording = counts[RECORDING] and counts[LEARNING]
        if recording:
            remember(store, counts, streams, run, t, hint)
        starting = recording and not counts[DUE] and counts[RECORDED] >= counts[NEXT_FIT]
        if starting or counts[SEEN] == counts[DUE]:
            return t + 1
    return 0


@kernel
def filter_run(
    model: Model, embedder: Embedder, streams: Streams, run: Transitions, out: Floats
) -> Floats:
    """Stage 2 alone. Return each sample's weighted evidence."""
    work = workspace(model), stage2.reading_for(model)
    k = len(model.weights) - 2
    evidence = np.empty((len(out), k, k + 1))
    for t in range(len(out)):
        write_prior(model, out[t])
        prepare(model, embedder, streams, run.stream[t], run.flags[t] & FOLLOWS)
        filter_step(model, streams, run, t, work, out[t])
        for i in range(k):
            for j in range(k + 1):
                evidence[t, i, j] = work[1].evidence[i, j]
    return evidence
