"""A table's rows as arrays, by the part that each column plays."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from exod.errors import InputError
from exod.numeric.arrays import Bools, Floats, Ints
from exod.traces.cells import Cells, labels
from exod.traces.roles import Layout, Roles
from exod.traces.table import ROW, Table
from exod.traces.times import Times

MAX_STREAMS = 10_000
UNKNOWN = -1  # the stream or episode of a row whose cell is empty


class Rows(NamedTuple):
    """n rows of a file, or n transitions. NaN is a missing value."""

    row: Ints  # where in the file; for a transition, where its observation is
    stream: Ints
    episode: Ints  # equal for equal labels
    time: Floats
    obs: Floats  # (n, obs_dim)
    action: Floats  # (n, action_dim)
    reward: Floats
    next_obs: Floats  # (n, obs_dim); no columns in rows that hold no o′
    terminated: Bools
    truncated: Bools
    truth: Floats  # (n, any)
    setpoints: Floats  # (n, targets); for a transition, those in force after it


def take[Arrays: tuple[Any, ...]](arrays: Arrays, index: Any) -> Arrays:
    """The same rows of each array in a NamedTuple."""
    return type(arrays)(*(array[index] for array in arrays))


def joined[Arrays: tuple[Any, ...]](parts: Sequence[Arrays]) -> Arrays:
    return type(parts[0])(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))


class RowReader:
    """Reads one table's chunks in order."""

    def __init__(self, table: Table, roles: Roles, layout: Layout) -> None:
        self.roles = roles
        self.cells = Cells(table, layout.decimal)
        self.times = Times(self.cells, roles.time[0]) if roles.time else None
        self.only = labels(pl.Series([layout.only]))[0] if layout.only is not None else None
        self.streams: dict[str, int] = {} if roles.stream else {"": 0}
        self.others: set[str] = set()  # some of the streams that `only` left out

    def read(self, chunk: pl.DataFrame) -> Rows:
        roles, cells = self.roles, self.cells
        if self.only is not None:
            names = labels(chunk[roles.stream[0]])
            self.others = self.others or set(names.drop_nulls())
            chunk = chunk.filter(names == self.only)
        nothing = np.full(len(chunk), np.nan)
        return Rows(
            row=chunk[ROW].to_numpy().astype(np.int64),
            stream=self.stream_numbers(chunk),
            episode=self.episodes(chunk),
            time=self.times.read(chunk) if self.times else nothing,
            obs=cells.matrix(chunk, roles.obs),
            action=cells.matrix(chunk, roles.action) if roles.action else np.zeros((len(chunk), 1)),
            reward=cells.numbers(chunk, roles.reward[0]) if roles.reward else nothing,
            next_obs=cells.matrix(chunk, roles.next_obs),
            terminated=cells.flags(chunk, next(iter(roles.terminated), None)),
            truncated=cells.flags(chunk, next(iter(roles.truncated), None)),
            truth=cells.matrix(chunk, roles.truth),
            setpoints=self.setpoints(chunk),
        )

    def setpoints(self, chunk: pl.DataFrame) -> Floats:
        values = np.empty((len(chunk), len(self.roles.setpoints)))
        for place, source in enumerate(self.roles.setpoints):
            values[:, place] = (
                self.cells.numbers(chunk, source) if isinstance(source, str) else source
            )
        return values

    def stream_numbers(self, chunk: pl.DataFrame) -> Ints:
        if not self.roles.stream:
            return np.zeros(len(chunk), np.int64)
        names = labels(chunk[self.roles.stream[0]])
        for name in names.drop_nulls().unique(maintain_order=True):
            self.streams.setdefault(name, len(self.streams))
        if len(self.streams) > MAX_STREAMS:
            raise InputError(f"column {names.name!r} names more than {MAX_STREAMS:,} streams")
        return names.replace_strict(self.streams, default=UNKNOWN, return_dtype=pl.Int64).to_numpy()

    def episodes(self, chunk: pl.DataFrame) -> Ints:
        if not self.roles.episode:
            return np.zeros(len(chunk), np.int64)
        names = labels(chunk[self.roles.episode[0]])
        return np.where(names.is_null(), UNKNOWN, (names.hash() // 2).cast(pl.Int64))
