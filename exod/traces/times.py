"""A column of times, as seconds or as the numbers that it already holds."""

from itertools import product

import numpy as np
import polars as pl

from exod.numeric.arrays import Floats
from exod.traces.cells import Cells
from exod.traces.dialect import MISSING, NUMBER
from exod.traces.table import ROW

DAY = 86_400.0
# Separators are made blanks first. Two-digit years come first, as %Y would take 24 for year 24.
DATES = (
    "%d %m %y", "%m %d %y", "%d %b %y", "%d %m %Y", "%m %d %Y", "%Y %m %d", "%Y%m%d", "%d %b %Y",
    "%d %B %Y", "%b %d %Y", "%B %d %Y", "%Y %b %d", "%a %b %d %Y", "%a %d %b %Y",
)  # fmt: skip
CLOCKS = ("%H:%M:%S%.f", "%H:%M:%S%.f%#z", "%H:%M:%S%.f %#z", "%I:%M:%S%.f %p")
FORMATS = [f"{date} {clock}" for date, clock in product(DATES, CLOCKS)]
NO_DATE = "1970 01 01 "


class Times:
    """Reads one column's chunks in order."""

    def __init__(self, cells: Cells, name: str) -> None:
        self.cells, self.name = cells, name
        first = cells.table.sample([name])[name].drop_nulls()
        self.is_text = first.dtype == pl.String and not mostly_numbers(first)
        self.is_date = self.is_text or first.dtype in (pl.Datetime, pl.Date)
        self.has_day = not self.is_text or not first.str.contains(r"^\s*\d+:").any()
        self.formats = self.find_formats() if self.is_text else []
        self.latest = np.nan

    def read(self, chunk: pl.DataFrame) -> Floats:
        column = chunk[self.name]
        if self.is_text:
            seconds = self.from_text(chunk)
            return seconds if self.has_day else self.past_midnight(seconds)
        if column.dtype == pl.Time:
            return self.past_midnight(column.to_physical().cast(pl.Float64).to_numpy() / 1e9)
        if column.dtype == pl.Duration:
            return column.dt.total_microseconds().cast(pl.Float64).to_numpy() / 1e6
        return epoch(column) if column.dtype.is_temporal() else self.cells.numbers(chunk, self.name)

    def from_text(self, chunk: pl.DataFrame) -> Floats:
        text = regular(chunk[self.name])
        seconds = parsed(text, self.formats[0])
        for place in np.flatnonzero(np.isnan(seconds) & text.is_not_null().to_numpy())[:1]:
            cell = str(chunk[self.name][int(place)])[:40]
            problem = f"{cell!r} is not a time like 2024-01-31 14:05:00 (--time none ignores it)"
            raise self.cells.table.refuse(chunk[ROW][int(place)], self.name, problem)
        return seconds

    def find_formats(self) -> list[str]:
        """The spellings that fit best. 01/02 is settled by a 13th, or by which runs evenly."""
        formats = FORMATS
        for chunk in self.cells.table.chunks([self.name]):
            text = regular(chunk[self.name]).drop_nulls()
            text = text.gather_every(len(text) // 200 + 1).append(text.tail(1))
            misfits = {format: misfit(parsed(text, format)) for format in formats}
            formats = [f for f in formats if misfits[f] == min(misfits.values())]
            if not is_ambiguous(formats):
                return formats
        self.cells.table.notes["dates"] = (
            f"The dates in {self.name!r} could be day first or month first, and were read day "
            "first. The estimates do not depend on that."
        )
        return formats

    def past_midnight(self, seconds: Floats) -> Floats:
        """Times of day, counted on from one day to the next."""
        known = ~np.isnan(seconds)
        seconds = seconds.copy()
        if known.any():
            start = seconds[known][0] if np.isnan(self.latest) else self.latest
            seconds[known] = np.unwrap(np.r_[start, seconds[known]], period=DAY)[1:]
            self.latest = seconds[known][-1]
        return seconds


def mostly_numbers(cells: pl.Series) -> bool:
    text = cells.cast(pl.String).str.strip_chars()
    dotted_dates = text.str.contains(r"^\d+\.\d\d?\.\d")
    return 2 * (text.str.contains(f"^{NUMBER.pattern}$") & ~dotted_dates).sum() >= len(cells)


def regular(cells: pl.Series) -> pl.Series:
    """Times with blanks between the parts of the date, and with a date and seconds in each."""
    text = cells.cast(pl.String).str.normalize("NFKC").str.strip_chars()
    text = text.set(text.str.contains(MISSING).fill_null(True), None)
    for pattern, replacement in (
        (r"^(\d+:)", NO_DATE + "${1}"),
        (r"^(\w+)[-/.](\w+)[-/.](\d+)", "${1} ${2} ${3}"),
        (r"(\d)[T_](\d)", "${1} ${2}"),
        (r", +", " "),
        (r"^([^:]+)$", "${1} 00:00:00"),
        (r"( \d+:\d\d)($|[^:])", "${1}:00${2}"),
        (r"(:\d\d),(\d)", "${1}.${2}"),
        (r" ?(UTC|GMT)$", "Z"),
    ):
        text = text.str.replace_all(pattern, replacement)
    return text


def parsed(text: pl.Series, format: str) -> Floats:
    return epoch(text.str.to_datetime(format, time_unit="us", strict=False, cache=False))


def epoch(moments: pl.Series) -> Floats:
    return moments.dt.epoch("us").cast(pl.Float64).to_numpy() / 1e6


def misfit(seconds: Floats) -> tuple[int, float]:
    """How many times failed, and how far the rest jump about."""
    failed = ~(seconds > -3e9)  # before 1875: a day or a short year was taken for the year
    return int(failed.sum()), float(np.abs(np.diff(seconds[~failed])).sum())


def is_ambiguous(formats: list[str]) -> bool:
    return {"%d %m", "%m %d"} <= {format[:5] for format in formats}
