"""A whole log, read once and kept on disk as transitions."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

import numpy as np

from exod.errors import InputError
from exod.numeric.arrays import Floats
from exod.traces.cells import Cells
from exod.traces.chain import Counts, Pace, RowJoiner, links
from exod.traces.formats import open_table
from exod.traces.names import listed, matches, offer, single
from exod.traces.roles import USUAL_NAMES, Layout, Roles, find_roles
from exod.traces.rows import RowReader, Rows, joined, take
from exod.traces.spool import Spool
from exod.traces.table import Table, TextTable
from exod.traces.times import mostly_numbers

GATHERED_BYTES = 6 << 20


@dataclass
class Trace:
    name: str
    roles: Roles
    transitions: Spool[Rows] = field(default_factory=Spool)  # no chunk is empty
    counts: Counts = field(default_factory=Counts)
    streams: list[str] = field(default_factory=list)
    interval: float = np.nan  # the usual time between a stream's rows
    dated: bool = False  # times are seconds since 1970
    notes: list[str] = field(default_factory=list)


def read_trace(
    path: Path, layout: Layout, progress: Callable[[float], None] = lambda fraction: None
) -> Trace:
    with open_table(path) as table:
        trace = Trace(path.name, find_roles(table, layout))
        reader = RowReader(table, trace.roles, layout)
        pace, chunks = oldest_first(read_rows(table, reader, progress))
        joiner = RowJoiner(pace, layout.max_gap, layout.late_reward)
        for transitions in gathered(map(joiner.extend, chunks)):
            trace.transitions.append(transitions)
    if not joiner.counts.rows and reader.others:
        raise InputError(
            f"no stream is called {layout.only!r}; found {listed(sorted(reader.others))}"
        )
    trace.counts, trace.streams, trace.interval = (
        joiner.counts,
        [*reader.streams],
        abs(pace.interval),
    )
    trace.dated = reader.times is not None and reader.times.is_date
    trace.notes = [*table.notes.values(), *timing_notes(trace, pace)]
    return trace


def read_rows(table: Table, reader: RowReader, progress: Callable[[float], None]) -> Iterator[Rows]:
    needed = reader.roles.obs + reader.roles.next_obs + reader.roles.action
    filled, count = np.zeros(len(needed)), 0
    for chunk in table.chunks(reader.roles.columns()):
        rows = reader.read(chunk)
        progress(table.fraction_read)
        values = np.hstack([rows.obs, rows.next_obs, rows.action])[:, : len(needed)]
        filled += np.isfinite(values).sum(axis=0)
        count += len(values)
        if len(values):
            yield rows
    if count and (empty := [needed[place] for place in np.flatnonzero(filled == 0)]):
        raise InputError(f"{table.path.name} has no numbers in {listed(empty)}")


def oldest_first(chunks: Iterator[Rows]) -> tuple[Pace, Iterable[Rows]]:
    first = next(chunks, None)
    if first is None:
        return Pace(), ()
    before, after = links(first.stream)
    pace = Pace.of(first.time[after] - first.time[before])
    if not pace.interval < 0:
        return pace, chain([first], chunks)
    held: Spool[Rows] = Spool()
    for rows in chain([first], chunks):
        held.append(take(rows, slice(None, None, -1)))
    return pace, reversed(held)


def gathered(parts: Iterable[Rows]) -> Iterator[Rows]:
    """Small chunks put together, since hindsight has a cost for each."""
    held: list[Rows] = []
    size = 0
    for part in parts:
        held.append(part)
        size += sum(array.nbytes for array in part)
        if size >= GATHERED_BYTES:
            yield joined(held)
            held, size = [], 0
    if size:
        yield joined(held)


def timing_notes(trace: Trace, pace: Pace) -> Iterator[str]:
    if pace.interval < 0:
        yield "The newest row is first, so the file was read from the bottom up."
    if pace.repeats and trace.roles.time and not trace.roles.stream:
        yield "Many rows share a time. If they are different plants, name their column in --stream."
    if trace.counts.gaps > trace.counts.rows / 5 and not trace.roles.next_obs:
        yield (
            f"Time moves unevenly (usually by {trace.interval:.6g}). "
            "--max-gap sets the longest step that is not a gap."
        )


def read_column(path: Path | str, column: str | None = None, decimal: str | None = None) -> Floats:
    """One column of numbers, with missing values interpolated so that it keeps its timing."""
    with open_table(Path(path)) as table:
        name = only_series(table) if column is None else single(table, column)
        cells = Cells(table, decimal)
        # The neighbours are read because they may show which mark is the decimal one.
        nearby = (
            list(dict.fromkeys([name, *table.columns[:8]]))
            if isinstance(table, TextTable)
            else [name]
        )
        values = np.concatenate([[], *(cells.numbers(c, name) for c in table.chunks(nearby))])
    known = np.flatnonzero(~np.isnan(values))
    if not len(known):
        raise InputError(f"{table.path.name} has no numbers in column {name!r}")
    return np.interp(np.arange(len(values)), known, values[known])


def only_series(table: Table) -> str:
    if len(table.columns) == 1:
        return table.columns[0]
    times = {found for name in USUAL_NAMES["time"] for found in matches(name, table.columns)}
    first = table.sample(table.columns)
    others = [name for name in table.columns if name not in times and mostly_numbers(first[name])]
    if len(others) != 1:
        raise InputError(f"say which column of {table.path.name} to use; {offer(table)}")
    return others[0]
