"""Resets and steps of many streams at once. A fault spoils only its own sample."""

from collections.abc import Callable, Sequence

import numpy as np

from exod.control.augment import Run, start_run
from exod.control.decisions import Decision, each_decision
from exod.control.pipeline import Pipeline
from exod.errors import InputError
from exod.plant.samples import KIND, RESET, Sample


def decide_batch(
    samples: Sequence[Sample], pipeline: Pipeline, decide: Callable[[Run, bool], None]
) -> list[Decision | InputError]:
    task, results = pipeline.parts.task, dict[int, Decision | InputError]()
    packed, masks, seen = {}, {}, set()
    for position, sample in enumerate(samples):
        try:
            row = pipeline.format.pack(sample)
            if sample.allowed is not None:
                masks[position] = task.plant.actions.mask(sample.allowed)
            if sample.stream in seen:
                raise InputError("stream: expected at most one request for it in a batch")
            seen.add(sample.stream)
            packed[position] = row
            pipeline.guarded |= sample.fallback is not None
        except InputError as error:
            results[position] = error
    rows = np.frombuffer(bytearray().join(packed.values())).reshape(-1, pipeline.format.width)
    positions, sound = np.array(list(packed), np.int64), np.ones(len(rows), np.bool_)
    for index, fault in pipeline.faults(rows):
        results[positions[index]], sound[index] = fault, False
    resets = rows[:, KIND].astype(np.int64) & RESET != 0
    for is_reset in (False, True):
        group = sound & (resets == is_reset)
        if members := positions[group].tolist():
            run = start_run(rows[group], task)
            for index, position in enumerate(members if masks else ()):
                run.situations.allowed[index] = masks.get(position, True)
            decide(run, is_reset)
            results.update(zip(members, each_decision(run, task), strict=True))
    return [results[position] for position in range(len(samples))]
