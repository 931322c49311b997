"""A trace sent to a daemon, as if its plants were running beside their own controller."""

import math
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from exod.errors import InputError
from exod.plant.values import with_nils
from exod.replay.play import Stages
from exod.replay.report.wording import breaks
from exod.replay.source import Recipe, actions_for, check_length, description_for
from exod.traces import Trace
from exod.traces.names import folded
from exod.wording import counted
from exod_protocol import Client, Stream

LONGEST_PAUSE = 10  # in usual intervals: a weekend's gap is not waited out


def open_streams(client: Client, trace: Trace, model: str, recipe: Recipe) -> list[Stream]:
    """One model, with a stream for each of the trace's plants."""
    names = [f"{model}/{plant}" for plant in trace.streams] if len(trace.streams) > 1 else [model]
    options = {"mode": "observe", "model": model, "seed": recipe.seed, "settings": recipe.settings}
    options |= description_for(trace, recipe)
    return client.open_many(names, len(trace.roles.obs), actions_for(trace, recipe), **options)


def parse_speed(text: str) -> float:
    try:
        speed = math.inf if text == "max" else float(text)
    except ValueError:
        speed = math.nan
    if not speed > 0:
        raise InputError(f"--speed is a positive number or 'max', not {text!r}")
    return speed


def has_pace(trace: Trace) -> bool:
    return any(folded(name) != "step" for name in trace.roles.time)


def send(
    trace: Trace, client: Client, name: str | None, recipe: Recipe, speed: float, stages: Stages
) -> str:
    """Returns a summary. A time that is a plain number is taken to count seconds."""
    check_length(trace, 1)
    model = name or f"replay-{Path(trace.name).stem}"
    streams = open_streams(client, trace, model, recipe)
    speed = speed if has_pace(trace) else math.inf
    progress = stages("Sending" if speed == math.inf else f"Sending at {speed:g}× the logged pace")
    started = time.monotonic()
    for count, (due, stream, step) in enumerate(steps(trace), 1):
        if (early := started + due / speed - time.monotonic()) > 0:
            time.sleep(early)
        streams[stream].step(**step)
        progress(count / trace.counts.transitions)
    sent = f"Sent {counted(trace.counts.transitions, 'transition')} to the model {model!r}"
    return "\n".join([f"{sent} ({breaks(trace.counts)}).", *trace.notes])


def steps(trace: Trace) -> Iterator[tuple[float, int, dict[str, Any]]]:
    """Each transition, with the logged seconds since the first."""
    longest = LONGEST_PAUSE * trace.interval if trace.interval > 0 else math.inf
    due, latest = 0.0, math.nan
    fields = ("obs", "action", "reward", "next_obs", "terminated", "truncated", "setpoints")
    for rows in trace.transitions:
        columns = [getattr(rows, field).tolist() for field in ("time", "stream", *fields)]
        for moment, stream, *values in zip(*columns, strict=True):
            if moment > latest:
                due += min(moment - latest, longest)
            # Plants' clocks may differ a little, but a long way back is a new start.
            if not (math.isnan(moment) or latest - longest <= moment < latest):
                latest = moment
            step = dict(zip(fields, values, strict=True))
            step |= {key: with_nils(step[key]) for key in ("obs", "next_obs")}
            step["reward"] = None if math.isnan(step["reward"]) else step["reward"]
            if not step["setpoints"] or math.isnan(sum(step["setpoints"])):
                del step["setpoints"]
            yield due, stream, step
