"""Parquet and NPZ."""

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any, NamedTuple
from zipfile import ZipFile

import numpy as np
import polars as pl
from numpy.lib import format as npy
from numpy.typing import NDArray

from exod.errors import InputError
from exod.traces.table import ROW, SAMPLE_ROWS, Table, check_width, flattened, picked


class Parquet(Table):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.scan = pl.scan_parquet(path.resolve(), glob=False, hive_partitioning=False)
        self.length: int = self.scan.select(pl.len()).collect().item()
        self.columns = flattened(self.scan.head(SAMPLE_ROWS).collect()).columns

    def chunks(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        stored = enumerate(self.scan.collect_schema())
        scan = self.scan.select(pl.nth([i for i, name in stored if holds_any(name, columns)]))
        rows, done = self.chunk_rows(columns), 0
        for start in range(0, self.length, 8 * rows):
            # A slice decodes whole row groups, so slices are longer than chunks.
            for frame in scan.slice(start, 8 * rows).collect().iter_slices(rows):
                self.fraction_read = (done + len(frame)) / self.length
                yield picked(flattened(frame), columns).with_row_index(ROW, done + 1)
                done += len(frame)


def holds_any(source: str, columns: list[str]) -> bool:
    """Whether a stored column or array is, or spreads into, one of `columns`."""
    return any(name == source or name.startswith((f"{source}_", f"{source}.")) for name in columns)


class Member(NamedTuple):
    """One array in an archive, open at its next unread row."""

    name: str
    shape: tuple[int, ...]
    by_column: bool
    dtype: np.dtype[Any]
    file: IO[bytes]

    def read(self, rows: int) -> NDArray[Any]:
        width = math.prod(self.shape[1:])
        data = np.frombuffer(self.file.read(rows * width * self.dtype.itemsize), self.dtype)
        return data.reshape(-1, *self.shape[1:], order="F" if self.by_column else "C")

    def pieces(self, rows: int) -> Iterator[dict[str, pl.Series]]:
        # An array stored column by column has no first rows to read, short of reading it all.
        whole = self.read(self.shape[0]) if self.by_column else None
        for start in range(0, self.shape[0], rows):
            yield spread(
                self.name, self.read(rows) if whole is None else whole[start : start + rows]
            )


class Npz(Table):
    """Arrays are columns. Observations may have one row more than the rest, for the last o′."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with ExitStack() as stack:
            members = self.members(stack)
            self.lengths = {
                name: member.shape[0]
                for member in members
                for name in spread(member.name, np.zeros((0, *member.shape[1:]), member.dtype))
            }
        if not self.lengths:
            raise InputError(f"{path.name} has no arrays of numbers (pickled objects are not read)")
        self.columns = list(self.lengths)

    def members(self, stack: ExitStack) -> list[Member]:
        archive = stack.enter_context(ZipFile(self.path))
        members = []
        for name in archive.namelist():
            if not name.endswith(".npy"):
                continue
            file = stack.enter_context(archive.open(name))
            is_first = npy.read_magic(file) == (1, 0)
            header = npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
            member = Member(name.removesuffix(".npy"), *header(file), file)
            if member.shape and member.shape[0] and not member.dtype.hasobject:
                check_width(math.prod(member.shape[1:]))
                members.append(member)
        return members

    def chunks(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        lengths = Counter({name: self.lengths[name] for name in columns})
        (longest, length), *_, (shortest, least) = 2 * lengths.most_common()
        if length > least + 1:
            raise InputError(
                f"{self.path.name}: {longest!r} has {length:,} rows, but {shortest!r} has {least:,}"
            )
        rows = self.chunk_rows(columns)
        with ExitStack() as stack:
            sources = [
                member.pieces(rows)
                for member in self.members(stack)
                if holds_any(member.name, columns)
            ]
            for start in range(0, length, rows):
                found = {name: cells for s in sources for name, cells in next(s, {}).items()}
                size = min(rows, length - start)
                self.fraction_read = (start + size) / length
                padded = {name: padded_to(found.get(name, pl.Series()), size) for name in columns}
                yield pl.DataFrame(padded).with_row_index(ROW, start + 1)


def padded_to(cells: pl.Series, size: int) -> pl.Series:
    return cells.extend_constant(None, size - len(cells))


def spread(name: str, array: NDArray[Any]) -> dict[str, pl.Series]:
    if array.dtype.names:
        fields = (spread(f"{name}.{field}", array[field]) for field in array.dtype.names)
        return {key: cells for field in fields for key, cells in field.items()}
    kinds = {"f": "f8", "M": "M8[us]", "m": "m8[us]", "S": "U", "c": "U", "V": "U"}
    array = array.astype(kinds.get(array.dtype.kind, array.dtype.newbyteorder("=")))
    if array.ndim == 1:
        return {name: pl.Series(array)}
    flat = array.reshape(len(array), math.prod(array.shape[1:]))
    return {f"{name}_{i}": pl.Series(np.ascontiguousarray(cells)) for i, cells in enumerate(flat.T)}
