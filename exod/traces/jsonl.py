"""JSON Lines: one object per row."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from exod.errors import InputError
from exod.traces.table import ROW, TextTable, check_width, flattened, picked

MAX_DEPTH = 4


class JsonLines(TextTable):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        first = next(self.frames(), pl.DataFrame())
        self.columns = [name for name in first.columns if name != ROW]
        if not self.columns:
            raise InputError(f"{path.name} has no data rows")

    def chunks(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        return (picked(frame, [*columns, ROW]) for frame in self.frames())

    def frames(self) -> Iterator[pl.DataFrame]:
        row = 1
        with self.opened() as text:
            for block in self.blocks(text):
                yield self.uniform(block, row) if is_plain(block) else self.irregular(block, row)
                row += block.count("\n")

    def uniform(self, block: str, row: int) -> pl.DataFrame:
        """The quick way, for strict JSON whose keys keep their types."""
        try:
            frame = pl.read_ndjson(block.encode(), infer_schema_length=None)
        except pl.exceptions.PolarsError:
            return self.irregular(block, row)
        if len(frame) != block.count("\n"):
            return self.irregular(block, row)
        return flattened(frame).with_row_index(ROW, row)

    def irregular(self, block: str, first_row: int) -> pl.DataFrame:
        """Line by line. Python's parser takes the NaN that Python writes, and names the line."""
        lines = block.split("\n")
        records = []
        for row, line in enumerate(lines, first_row):
            line = line.strip().removesuffix(",")
            if line in ("", "[", "]") or line.startswith(("//", "#", "```")):
                continue
            try:
                records.append(record(line) | {ROW: str(row)})
            except (ValueError, RecursionError) as error:
                if row - first_row < len(lines) - 1:
                    problem = getattr(error, "msg", error)
                    raise InputError(
                        f"{self.path.name}, row {row}: expected a JSON object ({problem})"
                    ) from None
                self.note_cut_off(row)
        names = dict.fromkeys(name for cells in records for name in cells) | {ROW: None}
        check_width(len(names))
        frame = pl.DataFrame(records, schema=dict.fromkeys(names, pl.String))
        return frame.cast({ROW: pl.UInt32})


def is_plain(block: str) -> bool:
    """Polars recurses into nested values without a limit, so it gets only lines with few."""
    lines = pl.Series([block]).str.split("\n").explode()
    return block.startswith("{") and not (lines.str.count_matches(r"[\[{]") > 64).any()


def record(line: str) -> dict[str, str | None]:
    value = json.loads(line, parse_float=str, parse_int=str, parse_constant=str)
    if not isinstance(value, dict):
        raise ValueError("this is not an object")
    return {name: cell for key, item in value.items() for name, cell in cells(key, item, 0)}


def cells(name: str, value: Any, depth: int) -> Iterator[tuple[str, str | None]]:
    if depth > MAX_DEPTH:
        return
    if isinstance(value, dict):
        for key, item in value.items():
            yield from cells(f"{name}.{key}", item, depth + 1)
    elif isinstance(value, list):
        for place, item in enumerate(value):
            yield from cells(f"{name}_{place}", item, depth + 1)
    elif value is not None:
        yield name, str(value).lower() if isinstance(value, bool) else value
