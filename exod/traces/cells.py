"""Cells as numbers, flags and labels. A missing number is NaN."""

import numpy as np
import polars as pl

from exod.numeric.arrays import Bools, Floats
from exod.traces.dialect import MISSING, OTHER_MARK, shown_decimal
from exod.traces.table import ROW, Table

LIMIT = 1e30  # instruments write 9.9e37 for "out of range"
SWITCHES = {"true": "1", "yes": "1", "on": "1", "false": "0", "no": "0", "off": "0"}
WELL_FORMED = r"^[-+]?([1-9]\d{{0,2}}([{other}]\d{{3}})+|\d*)([{mark}]\d*)?([eE][-+]?\d+)?$"


class Cells:
    """Reads one table's chunks in order, and holds each column to one decimal mark."""

    def __init__(self, table: Table, decimal: str | None = None) -> None:
        self.table = table
        self.decimal = decimal
        self.marks: dict[str, str] = {}

    def matrix(self, chunk: pl.DataFrame, names: list[str]) -> Floats:
        matrix = np.empty((len(chunk), len(names)))
        for place, name in enumerate(names):
            matrix[:, place] = self.numbers(chunk, name)
        return matrix

    def numbers(self, chunk: pl.DataFrame, name: str) -> Floats:
        cells = chunk[name]
        if not (cells.dtype.is_numeric() or cells.dtype == pl.Boolean):
            cells = self.from_text(chunk, name)
        values = cells.cast(pl.Float64).to_numpy()
        return np.where(np.abs(values) <= LIMIT, values, np.nan)

    def flags(self, chunk: pl.DataFrame, name: str | None) -> Bools:
        if name is None:
            return np.zeros(len(chunk), bool)
        return np.nan_to_num(self.numbers(chunk, name)) != 0

    def from_text(self, chunk: pl.DataFrame, name: str) -> pl.Series:
        cells = chunk[name].cast(pl.String)
        mark = self.decimal or self.marks.get(name)
        if (plain := plain_numbers(cells, mark)) is not None:
            return plain
        cells = tidied(cells)
        mark = mark or self.find_mark(chunk, name, cells)
        other = OTHER_MARK[mark]
        values = cells.str.replace_all(other, "", literal=True).str.replace(mark, ".", literal=True)
        values = values.cast(pl.Float64, strict=False)
        wrong = values.is_null() | ~cells.str.contains(WELL_FORMED.format(mark=mark, other=other))
        if len(places := (wrong & cells.is_not_null()).arg_true()):
            cell = str(chunk[name][places[0]])[:40]
            hint = f" with the decimal mark {mark!r}" if other in cell else ""
            raise self.table.refuse(chunk[ROW][places[0]], name, f"{cell!r} is not a number{hint}")
        return values

    def find_mark(self, chunk: pl.DataFrame, name: str, cells: pl.Series) -> str:
        """From the column if it shows one, or else its neighbours, or else the separator."""
        if not cells.str.contains("[.,]").any():
            return "."
        others = (tidied(column) for column in chunk.head(1000) if column.dtype == pl.String)
        mark = shown_decimal(cells) or shown_decimal(pl.concat([cells.head(0), *others]))
        commas = cells.str.contains(",").arg_true()
        if mark is None and len(commas) and (mark := self.table.usual_decimal) is None:
            problem = f"the comma in {cells[commas[0]]!r} may mark decimals or thousands"
            raise self.table.refuse(chunk[ROW][commas[0]], name, f"{problem}; give --decimal")
        self.marks[name] = mark or "."
        return self.marks[name]


def plain_numbers(cells: pl.Series, mark: str | None) -> pl.Series | None:
    """The quick way, if each cell is a bare number. While `mark` is unknown, it must be whole."""
    if mark != "." and cells.str.contains(".", literal=True).any():
        return None
    text = cells.str.replace(",", ".", literal=True) if mark == "," else cells
    values = text.cast(pl.Float64, strict=False)
    return values if values.null_count() == cells.null_count() else None


def tidied(cells: pl.Series) -> pl.Series:
    """Numbers without blanks or typography, switches as 0 and 1, and null for what is missing."""
    text = pl.first().str.normalize("NFKC").str.strip_chars().str.to_lowercase()
    number = text.replace(SWITCHES).str.replace_all("−", "-", literal=True)
    number = number.str.replace_all(r"(\d)[ '’](\d{3})", "${1}${2}")
    number = number.str.replace_all(r"(\d)[ '’](\d{3})", "${1}${2}")  # matches cannot overlap
    number = number.str.replace(r"^\((.+)\)$|^(.*\d)-$", "-${1}${2}")
    return cells.to_frame().select(pl.when(~text.str.contains(MISSING)).then(number)).to_series()


def labels(cells: pl.Series) -> pl.Series:
    """Names of streams or episodes, so that 3 equals 3.0, and a stray blank makes no new name."""
    text = cells.cast(pl.String).str.normalize("NFKC").str.strip_chars()
    text = text.str.replace(r"^(-?\d+)[.,]0+$", "${1}")
    return text.replace(["", "NaN", "nan"], None)
