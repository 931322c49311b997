"""What every file format offers: named columns, read a bounded piece at a time."""

import gzip
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from pathlib import Path

import polars as pl

from exod.errors import InputError

ROW = "\0row"  # the column that numbers rows as an editor does; no header can spell it
MAX_COLUMNS = 10_000
MAX_LINE = 1 << 20
BLOCK_CHARACTERS = 1 << 22
CHUNK_CELLS = 1 << 19
SAMPLE_ROWS = 200


class Table(ABC):
    """A vector column `x` appears as `x_0`, `x_1`, and so on."""

    columns: list[str]

    def __init__(self, path: Path) -> None:
        self.path = path
        self.notes: dict[str, str] = {}  # what the user should hear about the file, by topic
        self.fraction_read = 0.0
        self.usual_decimal: str | None = None  # what the separator says about "1,234"

    @abstractmethod
    def chunks(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        """The rows in order, with `columns` and ROW. Cells may still be text."""

    def sample(self, columns: list[str]) -> pl.DataFrame:
        """The first rows."""
        for chunk in self.chunks(columns):
            if len(chunk):
                return chunk.head(5 * SAMPLE_ROWS)
        raise InputError(f"{self.path.name} has no data rows")

    def refuse(self, row: int, column: str, problem: str) -> InputError:
        return InputError(f"{self.path.name}, row {row}, column {column!r}: {problem}")

    def note_cut_off(self, row: int) -> None:
        self.notes["cut"] = f"The last line (row {row}) is cut off, and was left out."

    def chunk_rows(self, columns: list[str]) -> int:
        return max(CHUNK_CELLS // len(columns), SAMPLE_ROWS)


class TextTable(Table):
    @contextmanager
    def opened(self) -> Iterator[TextIOWrapper]:
        with self.path.open("rb") as self.raw:
            stream = gzip.open(self.raw) if self.path.suffix.lower() == ".gz" else self.raw  # noqa: SIM115
            with TextIOWrapper(stream, "utf-8-sig", "backslashreplace") as text:
                yield text

    def line(self, text: TextIOWrapper) -> str:
        line = text.readline(MAX_LINE)
        if len(line) == MAX_LINE:
            raise InputError(f"{self.path.name} has a line of more than {MAX_LINE:,} characters")
        return line

    def blocks(self, text: TextIOWrapper) -> Iterator[str]:
        """Whole lines, a few megabytes at a time."""
        size = max(self.path.stat().st_size, 1)
        while block := text.read(BLOCK_CHARACTERS):
            self.fraction_read = min(self.raw.tell() / size, 1.0)
            yield block + self.line(text)


def check_width(width: int) -> None:
    if width > MAX_COLUMNS:
        raise InputError(f"the table has {width:,} columns; the limit is {MAX_COLUMNS:,}")


def distinct(names: list[str]) -> list[str]:
    """`names`, with a number in place of a blank, and after each of those that repeat."""
    check_width(len(names))
    counts = Counter(names)
    return [
        str(place) if not name else name if counts[name] == 1 else f"{name}#{place}"
        for place, name in enumerate(names, 1)
    ]


def flattened(frame: pl.DataFrame) -> pl.DataFrame:
    """Lists spread into `name_0`, `name_1`, and structs into `name.field`."""
    columns: dict[str, pl.Series] = {}
    pending = list(reversed(frame.get_columns()))
    while pending:
        column = pending.pop()
        if column.dtype.is_nested():
            pending += reversed(members(column))
        else:
            columns.setdefault(column.name, column)
        check_width(len(columns) + len(pending))
    return pl.DataFrame(columns)


def members(column: pl.Series) -> list[pl.Series]:
    if isinstance(column.dtype, pl.Struct):
        fields = column.struct.unnest()
        return [field.alias(f"{column.name}.{field.name}") for field in fields]
    lists = column.arr.to_list() if isinstance(column.dtype, pl.Array) else column
    width = int(lists.list.len().fill_null(0).to_numpy().max(initial=0))
    check_width(width)
    return [lists.list.get(i, null_on_oob=True).alias(f"{column.name}_{i}") for i in range(width)]


def picked(frame: pl.DataFrame, columns: list[str]) -> pl.DataFrame:
    """`columns` of `frame`, taken literally, and null where it has none of that name."""
    absent = (
        pl.Series([None] * len(frame), dtype=pl.Float64)
        if set(columns) - {*frame.columns}
        else None
    )
    return pl.DataFrame({name: frame.get_column(name, default=absent) for name in columns})
