"""How a delimited file is written: its separator, its header and its decimal mark."""

import csv
import re
from collections import Counter
from statistics import mode
from typing import NamedTuple

import polars as pl

SPACES = " "  # as a separator: any run of blanks
SEPARATORS = ("\t", ";", "|", ",")
NUMBER = re.compile(r"[-+−(]?(\d([\d.,'\s]*[\d.])?|[.,]\d+)([eE][-+]?\d+)?[-)%]?")
MOMENT = re.compile(r"\d+[-/.: ](\d+|[A-Za-z]{3,9})[-/.: ]\d.*")
MISSING = (
    r"(?i)^(|[-+]?(nan|inf|infinity)|n/?a|<na>|nat|null|nil|none|missing|[-–—?]+|#[a-z/0]+[!?]?)$"
)

# A mark shows itself to be decimal unless it could be grouping thousands, as in 1,234.
GROUPED = r"^[-+]?[1-9]\d{{0,2}}([{}]\d{{3}})+$"
ENDS_IN_FRACTION = r"^[-+]?[\d{other}]*[{mark}]\d*([eE][-+]?\d+)?$"
OTHER_MARK = {".": ",", ",": "."}


class Dialect(NamedTuple):
    separator: str
    names: list[str]  # blank where the file gives none
    skip: int  # lines above the data


class Line(NamedTuple):
    cells: list[str]
    end: int  # lines read once this one is


def find_dialect(lines: list[str]) -> Dialect | None:
    """Work out the layout from a file's first lines; None if they hold no table of numbers."""
    separator, rows = best_split(lines)
    if not number_count(rows):
        return None
    places, width = value_places(body(rows)), usual_width(rows)
    start = first_data_row(rows, places)
    header = header_row(rows[: start + 1], places)
    if header is None:
        width = max(width, *(len(row.cells) for row in rows[start : start + 3]))
        return Dialect(separator, [""] * width, rows[start - 1].end if start else 0)
    names = [rows[header].cells[0].lstrip("#% "), *rows[header].cells[1:]]
    last = last_heading(rows, header, start, places)
    return Dialect(separator, names + [""] * (width - len(names)), rows[last].end)


def best_split(lines: list[str]) -> tuple[str, list[Line]]:
    """The right separator cuts out the most numbers. Blanks come last, as dates hold them too."""
    splits = {separator: split(lines, separator) for separator in SEPARATORS}
    best = max(SEPARATORS, key=lambda separator: number_count(splits[separator]))
    if best == "," and is_one_column_with_commas(splits[best]):
        return ";", splits[";"]
    if usual_width(splits[best]) == 1 and usual_width(spaced := split(lines, SPACES)) > 1:
        return SPACES, spaced
    return best, splits[best]


def is_one_column_with_commas(rows: list[Line]) -> bool:
    """One name above numbers such as 1,5."""
    first, *rest = (row.cells for row in rows if row.cells)
    return len(first) == 1 and all(re.fullmatch(r"-?\d+(,\d+)?", ",".join(c)) for c in rest)


def split(lines: list[str], separator: str) -> list[Line]:
    if separator == SPACES:
        lines = [" ".join(line.lstrip("#% ").split()) for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        return [Line([cell.strip() for cell in cells], reader.line_num) for cells in reader]
    except csv.Error:
        return []


def number_count(rows: list[Line]) -> int:
    return sum(bool(NUMBER.fullmatch(cell)) for row in rows for cell in row.cells)


def body(rows: list[Line]) -> list[list[str]]:
    """Rows that are surely data, being well below any title."""
    with_values = [row.cells for row in rows if any(map(is_value, row.cells))]
    return with_values[len(with_values) // 2 :]


def usual_width(rows: list[Line]) -> int:
    return mode([*map(len, body(rows))] or [1])


def is_value(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell) or MOMENT.fullmatch(cell))


def value_places(body: list[list[str]]) -> list[int]:
    """The columns that usually hold a number or a time."""
    counts = Counter(i for cells in body for i, cell in enumerate(cells) if is_value(cell))
    most = max(counts.values(), default=0)
    return sorted(i for i, count in counts.items() if 2 * count >= most)


def tally(row: Line, places: list[int]) -> tuple[int, int]:
    """How many values, and how many words, stand where values belong."""
    cells = [row.cells[i] for i in places if i < len(row.cells)]
    values = sum(map(is_value, cells))
    return values, sum(not re.match(MISSING, cell) for cell in cells) - values


def first_data_row(rows: list[Line], places: list[int]) -> int:
    """The start of the first run of rows that are mostly values."""
    filled = [i for i, row in enumerate(rows) if any(row.cells)]
    solid = [2 * tally(rows[i], places)[0] > len(places) for i in filled]
    return next((i for k, i in enumerate(filled) if all(solid[k : k + 3])), filled[-1])


def header_row(rows: list[Line], places: list[int]) -> int | None:
    """The row that names most columns. Of equals the upper wins, as units come below names."""
    counting = [str(i) for i in range(len(rows[-1].cells))]
    if len(counting) > 1 and rows[-1].cells in (counting, ["", *counting[:-1]]):
        return len(rows) - 1  # how pandas heads columns that have no names
    best, most, adjoining = None, 0, False
    for i, row in enumerate(rows[:-1]):
        values, words = tally(row, places)
        named = len(set(row.cells) - {""})
        is_heading = words > values and any(row.cells[places[-1] :])
        if is_heading and (named > most or (named == most and not adjoining)):
            best, most, adjoining = i, named, True
        adjoining &= any(row.cells)
    return best


def last_heading(rows: list[Line], header: int, start: int, places: list[int]) -> int:
    """The header, or the last row of units below it. A cell such as "about 3" is no unit."""
    for i in range(header + 1, start):
        values, words = tally(rows[i], places)
        spoilt = sum(bool(re.search(r"(^|\s)-?\d+\W?\d*($|\s)", cell)) for cell in rows[i].cells)
        if max(values, spoilt) >= max(words, 1):
            return i - 1
    return max(header, start - 1)


def shown_decimal(cells: pl.Series) -> str | None:
    """The decimal mark that `cells` prove, most often, if they prove one."""
    proofs = {}
    for mark, other in OTHER_MARK.items():
        fraction = cells.str.contains(ENDS_IN_FRACTION.format(mark=mark, other=other))
        proofs[mark] = (fraction & ~cells.str.contains(GROUPED.format(mark))).sum()
    mark = max(proofs, key=proofs.__getitem__)
    return mark if proofs[mark] else None
