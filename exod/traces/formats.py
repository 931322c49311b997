"""Opens a file as the kind of table that it is."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from gzip import BadGzipFile
from pathlib import Path
from zipfile import BadZipFile

import polars as pl

from exod.errors import InputError
from exod.traces.binary import Npz, Parquet
from exod.traces.delimited import Delimited
from exod.traces.jsonl import JsonLines
from exod.traces.table import Table

FORMATS: dict[str, type[Table]] = {
    ".parquet": Parquet,
    ".pq": Parquet,
    ".npz": Npz,
    ".jsonl": JsonLines,
    ".ndjson": JsonLines,
    ".json": JsonLines,
}
UNREAD = (".xlsx", ".xls", ".ods", ".mat", ".h5", ".hdf5", ".pkl", ".npy", ".zip")


@contextmanager
def open_table(path: Path) -> Iterator[Table]:
    """Inside the block, a damaged file raises InputError."""
    if not path.is_file():
        raise InputError(f"{path} is not a file" if path.exists() else f"there is no file {path}")
    if not path.stat().st_size:
        raise InputError(f"{path.name} is empty")
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in UNREAD:
        raise InputError(f"{suffix} files are not read; use CSV, TSV, Parquet, JSON Lines or NPZ")
    try:
        yield FORMATS.get(suffix, Delimited)(path)
    except InputError:
        raise
    except (
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
        BadZipFile,
        BadGzipFile,
        EOFError,
        PermissionError,
        zlib.error,
    ) as error:
        cause = str(error).partition("\n")[0][:200]
        raise InputError(f"{path.name} cannot be read: {cause!r}") from None
