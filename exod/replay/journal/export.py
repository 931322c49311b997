"""A journal as a table with one row per step, and such a table as a journal again.

The `events` column holds, as JSON, whatever else the stream asked for before a step. Where the
table is all that its model ever saw, the first event is the model's blueprint.
"""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from exod.errors import InputError
from exod.plant.values import with_nils
from exod.replay import columns
from exod.replay.journal.source import Journal, transcribe
from exod.replay.journal.transcript import STEP_EXTRAS, Transcript
from exod.replay.play import Progress
from exod.replay.writing import write_table
from exod.storage.journal import Record
from exod.storage.migrations import upgraded
from exod.storage.model_file import checked
from exod.traces import Trace
from exod.traces.cells import Cells
from exod.traces.formats import open_table
from exod.traces.names import matches, resolve
from exod.traces.table import ROW, Table
from exod.traces.times import Times
from exod_protocol.messages import Message

BLUEPRINT = "blueprint"
NUMBERS = (
    "obs", "action", "next_obs", "exo", "std", "next_action",
    "seq", "reward", "terminated", "truncated", "epoch", "drift", "online",
)  # fmt: skip


def export(journal: Journal, path: Path, progress: Progress) -> Trace:
    """Returns what was written, with notes on what could not be."""
    streams: set[str] = set()
    transcript = transcribe(
        journal._replace(records=lambda p: noting(journal, streams, p)), progress
    )
    is_whole = journal.is_from_birth and len(streams) == 1 and journal.is_unbroken()
    opening = [{"op": BLUEPRINT, "model": journal.start}] if is_whole else []
    write_table(path, frames(transcript, opening))
    return transcript.trace


def noting(journal: Journal, streams: set[str], progress: Progress) -> Iterator[Record]:
    """The records, with the name of each stream that they open added to `streams`."""
    for record in journal.records(progress):
        if record.request["op"] == "open":
            streams.add(record.request["stream"])
        yield record


def frames(transcript: Transcript, opening: list[Message]) -> Iterator[pl.DataFrame]:
    trace = transcript.trace
    for rows, logged, extras in zip(
        trace.transitions, transcript.logged, transcript.extras, strict=True
    ):
        seqs, events = map(list, zip(*extras, strict=True))
        events[0], opening = opening + events[0], []
        yield pl.DataFrame(
            {
                "step": pl.Series(rows.row - 1),
                **columns.place_columns(trace, rows),
                "seq": pl.Series(seqs),
                **columns.transition_columns(rows),
                **columns.estimate_columns(logged.estimates, max(transcript.hidden, 1)),
                "online": columns.online_column(logged.estimates),
                **columns.choice_columns(logged),
                "events": pl.Series(
                    [json.dumps(e) if e else None for e in events], dtype=pl.String
                ),
            }
        )


def exported_journal(path: Path) -> Journal | None:
    """The journal that `path` was exported from, if it holds all of one."""
    with open_table(path) as table:
        if "events" not in table.columns or not all(matches(n, table.columns) for n in NUMBERS):
            return None
        first = table.sample(["events"])["events"].cast(pl.String)[0] or ""
    if not first.startswith(f'[{{"op": "{BLUEPRINT}"'):
        return None
    notes: list[str] = []
    try:
        blueprint, *events = json.loads(first)
        stream = next(event["stream"] for event in events if event["op"] == "open")
        start = upgraded(blueprint["model"])
        checked(start)
    except ValueError, KeyError, TypeError, StopIteration, RecursionError:
        raise altered(path, "its first events are damaged") from None
    return Journal(path.name, start, stream, lambda p: records(path, stream, notes, p), notes)


def altered(path: Path, problem: str) -> InputError:
    return InputError(
        f"{path.name} is not as it was exported: {problem}. With --obs obs it is a plain log"
    )


def records(path: Path, stream: str, notes: list[str], progress: Progress) -> Iterator[Record]:
    with open_table(path) as table:
        for row in table_rows(table, progress):
            try:
                yield from row_records(row, stream)
            except ValueError, KeyError, TypeError, RecursionError:
                raise altered(
                    path, f"row {row[ROW]} lacks a value, or has damaged events"
                ) from None
    notes += table.notes.values()


def table_rows(table: Table, progress: Progress) -> Iterator[dict[str, Any]]:
    """Each row, with a list of the numbers that it has for each of NUMBERS."""
    groups = {name: resolve(table, name) for name in NUMBERS}
    cells = Cells(table)
    times = Times(cells, resolve(table, "time")[0])
    before = 0.0
    for chunk in table.chunks([times.name, "events", *(n for g in groups.values() for n in g)]):
        parts = {name: cells.matrix(chunk, group).tolist() for name, group in groups.items()}
        parts |= {"time": times.read(chunk).tolist(), "events": chunk["events"], ROW: chunk[ROW]}
        for count, values in enumerate(zip(*parts.values(), strict=True)):
            if count % 256 == 0:
                progress(before + (table.fraction_read - before) * count / len(chunk))
            yield dict(zip(parts, values, strict=True))
        before = table.fraction_read


def row_records(row: dict[str, Any], stream: str) -> Iterator[Record]:
    def present(name: str) -> list[float]:
        return [value for value in row[name] if not math.isnan(value)]

    if len(present("action")) < len(row["action"]):
        raise ValueError
    request: Message = {
        "op": "step",
        "stream": stream,
        "reward": next(iter(present("reward")), None),
    }
    request |= {name: with_nils(row[name]) for name in ("obs", "action", "next_obs")}
    request |= {name: any(present(name)) for name in ("terminated", "truncated")}
    for event in json.loads(row["events"] or "[]"):
        if event["op"] == "step":
            request |= {key: event.get(key) for key in STEP_EXTRAS}
        elif event["op"] != BLUEPRINT:
            yield Record(row["time"], event, {})
    reply = {
        "seq": int(row["seq"][0]),
        "action": present("next_action") or None,
        "exo": present("exo"),
        "exo_std": present("std"),
        "exo_epoch": int(row["epoch"][0]),
        "drift": any(present("drift")),
        "phase": "online" if any(present("online")) else "warmup",
    }
    yield Record(row["time"], request, reply)
