"""Output files. Each appears whole or not at all, and a table is written a piece at a time."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from exod.errors import InputError

TABLE_SUFFIXES = (".csv", ".tsv", ".parquet")
FORMULA = r"^([=@\t\r]|[-+].*[^\d.])"


def check_outputs(table: Path | None, *others: Path | None, source: Path | None = None) -> None:
    """Refuse now what would fail, or do harm, after the work."""
    if table and table.suffix.lower() not in TABLE_SUFFIXES:
        raise InputError(f"cannot write {table}: its name must end in {', '.join(TABLE_SUFFIXES)}")
    taken = [source.resolve()] if source else []
    for path in filter(None, (table, *others)):
        if path.resolve() in taken:
            raise InputError(f"{path} is already in use here, and would be overwritten")
        if path.exists() and not path.is_file():
            raise InputError(f"cannot write {path}: it is not a file")
        folder = next(parent for parent in path.resolve().parents if parent.exists())
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise InputError(f"cannot write {path}: {folder} is not a writable folder")
        taken.append(path.resolve())


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft in a folder of its own, which takes the place of `path` if the block succeeds."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".exod-", dir=path.parent) as folder:
        draft = Path(folder, "draft")
        yield draft
        draft.replace(path)


def write_table(path: Path, frames: Iterable[pl.DataFrame]) -> None:
    suffix = path.suffix.lower()
    with replacing(path) as draft:
        if suffix == ".parquet":
            write_parquet(draft, frames)
        else:
            write_text(draft, frames, "\t" if suffix == ".tsv" else ",")


def write_text(path: Path, frames: Iterable[pl.DataFrame], separator: str) -> None:
    # An apostrophe keeps a spreadsheet from running a stream's name as a formula.
    harmless = pl.col(pl.String).str.replace(FORMULA, "'${1}")
    with path.open("wb") as file:
        for index, frame in enumerate(frames):
            frame.with_columns(harmless).write_csv(
                file, include_header=index == 0, separator=separator
            )


def write_parquet(path: Path, frames: Iterable[pl.DataFrame]) -> None:
    parts = []
    for index, frame in enumerate(frames):
        parts.append(path.with_name(f"{index}.parquet"))
        frame.write_parquet(parts[-1], compression="lz4")
    scan = pl.scan_parquet(parts, glob=False, hive_partitioning=False, low_memory=True)
    scan.sink_parquet(path, row_group_size=100_000)
