"""The per-sample path: both stages, and the record for later fits."""

import math
from typing import Any, NamedTuple

import numpy as np

from exod.dynamics.memory import rebuild_channels
from exod.dynamics.model import (
    TAILS,
    PlantModel,
    inner,
    workspace,
)
from exod.estimation import estimates as column
from exod.estimation import filter as stage2
from exod.estimation import reservoir
from exod.estimation.bank import clear
from exod.estimation.beliefs import StreamBeliefs
from exod.estimation.embedding import recursion as embedding
from exod.estimation.embedding.recursion import Embedder
from exod.estimation.mending import Mended
from exod.estimation.reservoir import Reservoir
from exod.estimation.step import bank_of, filter_step, write_speed
from exod.estimation.verdict import conclude, weigh_gain
from exod.numeric.arrays import Floats, Records, record
from exod.numeric.compile import kernel, lean_kernel, pinned
from exod.numeric.scales import LIMIT, Scales, scaled
from exod.plant.transitions import FOLLOWS, SET_ASIDE, Transitions

TRACKER_COUNTS = record(
    seen=np.int64,  # samples
    recorded=np.int64,  # of those, how many entered the reservoir
    next_fit=np.int64,  # the value of `recorded` at which a fit starts
    due=np.int64,  # the value of `seen` at which the fit under way takes effect, or 0
    quiet_until=np.int64,  # the value of `recorded` before which stage 1 may not ask for a fit
    alarmed=np.bool_,  # it has asked
    learning=np.bool_,  # not frozen
    filtering=np.bool_,  # stage 2's estimate is published, and not stage 1's
    recording=np.bool_,  # more fits will come
)

# Stage 1 leans the right way a little wherever the features fall short.
EMBEDDING_HANDICAP = 0.04
# Stage 1 asks for a fit when its energy has been this many times the usual for a while.
ALARM_LEVEL = 1.8
ALARM_MEMORY = 150.0
# The fit waits for this many more samples, to have something to learn from.
ALARM_DELAY = 300
SLOTS_IN_A_ROW = 4


class TrackerArrays(NamedTuple):
    model: PlantModel
    embedder: Embedder
    streams: StreamBeliefs
    reservoir: Reservoir
    counts: Records  # (1,)


@lean_kernel
def prepare(
    model: PlantModel, embedder: Embedder, streams: StreamBeliefs, stream: int, follows: int
) -> None:
    """Clear whatever in the stream's rows no longer applies."""
    facts = streams.facts[stream]
    if not follows:
        facts.unbroken = 0
    if facts.fit != model.fits or not facts.unbroken:
        for i in range(streams.carries.shape[1]):
            streams.carries[stream, i].variance = 0.0
    if facts.fit != model.fits:
        embedding.restart(streams.recursions[stream], embedder.decay)
        rebuild_channels(
            model.memory, streams.history[stream], facts.unbroken, streams.channels[stream]
        )
        facts.fit, facts.energy = model.fits, 1.0
        streams.components[stream] = 0.0
    if facts.discovered_at != model.discovered_at:
        clear(bank_of(streams, stream), len(model.weights) - 2, model.process, model.damping)
        # The model has found drift, so a stream is taken to have it until it shows otherwise.
        facts.discovered_at, facts.age, facts.gain = model.discovered_at, 0, 0.1
        streams.usual[stream] = 0.0


@kernel
def embedding_target(
    model: PlantModel, embedder: Embedder, next_obs: Floats, error: Floats
) -> Floats:
    """Lift the residual, shrunk to a bounded length, or else o′. Overwrites `error`."""
    shrink = 1.0 / math.sqrt(1.0 + inner(error, error) / (TAILS + len(error)))
    linear, scales = embedder.target.linear, Scales(model.input_centres, model.input_gains)
    for i in range(len(error)):
        error[i] = error[i] * shrink if linear else scaled(scales, i, next_obs[i], LIMIT)
    return embedding.lifted(embedder.target, error)


@kernel
def embedding_step(
    embedder: Embedder,
    streams: StreamBeliefs,
    stream: int,
    pair: tuple[Floats, Floats],
    counts: Any,
    out: Floats,
) -> float:
    """Update Π, P and α̃ with the lifted `pair`, and return stage 1's estimate."""
    (source, target), facts, recursion = pair, streams.facts[stream], streams.recursions[stream]
    expected = embedding.recurse(recursion, embedder.decay, source, target, facts.clock)
    point = embedding.embedded(recursion, embedder.metric)
    energy = min(inner(point, point) / (embedder.energy + 0.02), 10.0)
    facts.energy += (energy - facts.energy) / ALARM_MEMORY
    components, before = embedding.components_of(embedder, point), streams.components[stream]
    if counts.learning:
        embedding.adapt(embedder, components, before)
    for i in range(len(components)):
        before[i] = components[i]
    value = inner(components, embedder.alpha) / math.sqrt(embedder.variance)
    if not counts.filtering:
        out[column.MEAN], out[column.STD] = value, embedder.deviation
        errors = embedding.against_usual(embedder, source, target, expected)
        out[column.ERROR], out[column.BLIND_ERROR], agreement = errors
        weigh_gain(streams, stream, agreement - EMBEDDING_HANDICAP, out)
    return value


@lean_kernel
def write_prior(model: PlantModel, out: Floats) -> None:
    for i in range(len(out)):
        out[i] = 0.0
    for j in range(model.published):
        out[column.STD + j] = 1.0
    out[column.COUNT], out[column.EPOCH] = model.published, model.epoch
    out[column.ONLINE], out[column.VERDICT] = model.fits > 0, model.obstacle


@lean_kernel
def remember(
    held: Reservoir, counts: Any, streams: StreamBeliefs, run: Transitions, t: int, estimate: float
) -> None:
    stream, patience = run.stream[t], 8 * len(streams.facts) + 2 * reservoir.LENGTH
    slot, facts = reservoir.claim(held.slots, stream, counts.seen, patience), streams.facts[stream]
    if slot >= 0:
        row = reservoir.write(held, slot, run, t, counts.seen)
        held.marks[row].clock, held.embedding_estimates[row] = facts.clock, estimate
        counts.recorded += 1
        # A stream keeps its lane for a few slots, so that a fleet's sample can show a dead time.
        if (
            not held.slots[slot].owner
            and held.slots[slot].serial // reservoir.LANES % SLOTS_IN_A_ROW
        ):
            reservoir.claim(held.slots, stream, counts.seen, patience)
        if facts.energy > ALARM_LEVEL:
            ask_for_fit(counts, ALARM_DELAY)


@lean_kernel
def ask_for_fit(counts: Any, delay: int) -> None:
    """Each fit that is asked for doubles the wait before another may be."""
    if counts.recorded >= counts.quiet_until:
        counts.alarmed |= counts.recorded + delay < counts.next_fit
        counts.next_fit = min(counts.next_fit, counts.recorded + delay)


@pinned
@kernel
def track(arrays: TrackerArrays, run: Transitions, first: int, out: Floats, mended: Mended) -> int:
    """Take samples from `first` on, and return 0, or stop where a fit must start or take effect.

    The result is then the index of the next sample.
    """
    model, embedder, streams = arrays.model, arrays.embedder, arrays.streams
    counts = arrays.counts[0]
    work = workspace(model), stage2.new_measurement(model)
    for t in range(first, len(run.stream)):
        stream, estimate = run.stream[t], 0.0
        if not 0 <= stream < len(streams.facts):
            raise IndexError("the stream has not been started")
        write_prior(model, out[t])
        prepare(model, embedder, streams, stream, run.flags[t] & FOLLOWS)
        filter_step(model, streams, run, t, work, out[t], mended)
        if not model.fits:
            out[t, column.ERROR] = out[t, column.BLIND_ERROR] = 0.0
        else:
            source = embedding.lifted(embedder.source, work[0].inputs)
            target = embedding_target(model, embedder, mended.next_obs[t], work[1].error)
            estimate = embedding_step(embedder, streams, stream, (source, target), counts, out[t])
        write_speed(model, mended.obs[t], mended.next_obs[t], out[t])
        conclude(model, streams.readings[stream], out[t])
        counts.seen += 1
        streams.facts[stream].clock += 1
        recording = counts.recording and counts.learning and not run.flags[t] & SET_ASIDE
        if recording:
            remember(arrays.reservoir, counts, streams, run, t, estimate)
        starting = recording and not counts.due and counts.recorded >= counts.next_fit
        if starting or counts.seen == counts.due:
            return t + 1
    return 0


@kernel
def filter_run(
    model: PlantModel,
    embedder: Embedder,
    streams: StreamBeliefs,
    run: Transitions,
    out: Floats,
    mended: Mended,
) -> Floats:
    """Stage 2 alone. Return each sample's weighted evidence."""
    work = workspace(model), stage2.new_measurement(model)
    k = len(model.weights) - 2
    evidence = np.empty((len(out), k, k + 1))
    for t in range(len(out)):
        write_prior(model, out[t])
        prepare(model, embedder, streams, run.stream[t], run.flags[t] & FOLLOWS)
        filter_step(model, streams, run, t, work, out[t], mended)
        write_speed(model, mended.obs[t], mended.next_obs[t], out[t])
        conclude(model, streams.readings[run.stream[t]], out[t])
        for i in range(k):
            for j in range(k + 1):
                evidence[t, i, j] = work[1].evidence[i, j]
    return evidence
