"""CSV, TSV and their relatives."""

import csv
import re
from collections.abc import Iterator
from io import TextIOWrapper
from pathlib import Path

import polars as pl

from exod.errors import InputError
from exod.traces import dialect
from exod.traces.table import MAX_LINE, ROW, SAMPLE_ROWS, TextTable, distinct, picked

SURPLUS = "\0surplus"
NOT_DATA = r"(?i)^\s*(#\s|#$|```|(grand )?(totals?|sum|average|mean):?\s*$)"
# A quote opens a field only at its start: 5" in the middle of one is an inch.
QUOTED = r'(?<![^{0}\n])(?: *("(?:[^"]|"")*+(?:"|\Z)) *|([^{0}\n"]*+"[^{0}\n]*))'
LOOSE_QUOTE = r'[^{0}\n]"[^{0}\n]|(^|[{0}\n])[^{0}\n"]+"'


class Delimited(TextTable):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        lines = self.first_lines()
        found = dialect.find_dialect(lines)
        if found is None:
            raise InputError(f"{path.name} has no rows of numbers in its first {len(lines)} lines")
        self.dialect = found
        self.columns = distinct(found.names)
        self.separator = "\t" if found.separator == dialect.SPACES else found.separator
        self.usual_decimal = "," if found.separator == ";" else None

    def first_lines(self) -> list[str]:
        lines: list[str] = []
        size = 0
        with self.opened() as text:
            while len(lines) < SAMPLE_ROWS and size < 4 * MAX_LINE and (line := self.line(text)):
                lines.append(line)
                size += len(line)
        if sum(line.count("\0") for line in lines) > size / 4:
            raise InputError(f"{self.path.name} is not UTF-8 text; save it as CSV in UTF-8")
        return [line.replace("\0", "") for line in lines]

    def chunks(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        row = self.dialect.skip + 1
        with self.opened() as text:
            for _ in range(self.dialect.skip):
                self.line(text)
            for block in self.blocks(text):
                block = self.tidied(block, text, row)
                frame = self.parsed(block, row)
                row += len(frame)
                if not block.endswith("\n") and self.is_cut_off(block):
                    self.note_cut_off(row - 1)
                    frame = frame.head(-1)
                yield picked(self.data_rows(frame), [*columns, ROW])

    def tidied(self, block: str, text: TextIOWrapper, row: int) -> str:
        """`block` as strict CSV, extended if it ends inside a quoted field."""
        block = block.replace("\0", "")
        if self.dialect.separator == dialect.SPACES:
            block = "\n".join("\t".join(line.split()) for line in block.split("\n"))
        if '"' not in block:
            return block
        if pl.Series([block]).str.contains(LOOSE_QUOTE.format(self.separator)).item():
            block = re.sub(QUOTED.format(self.separator), strictly_quoted, block)
        extra = ""
        if block.count('"') % 2:
            while not extra.count('"') % 2 and len(extra) < 1 << 16 and (line := self.line(text)):
                extra += line
            if not extra.count('"') % 2 and "\n" in block[block.rindex('"') :] + extra:
                row += block.count("\n", 0, block.rindex('"'))
                raise InputError(f"{self.path.name}, row {row}: a quote is never closed")
        return block + extra

    def parsed(self, block: str, row: int) -> pl.DataFrame:
        names = [*self.columns, SURPLUS]
        heading = self.separator.join("x" * len(names))
        closing = '"' * (block.count('"') % 2)
        frame = pl.read_csv(
            f"{heading}\n{block}{closing}".encode(),
            separator=self.separator,
            infer_schema=False,
            truncate_ragged_lines=True,
        )
        frame.columns = names
        return frame.with_row_index(ROW, row)

    def is_cut_off(self, block: str) -> bool:
        """Whether a last line with no line end lacks cells, or digits that the others all have."""
        lines = block.rsplit("\n", 30)[-30:]
        *before, last = csv.reader(lines, delimiter=self.separator)
        before = [cells for cells in before if len(cells) == len(self.columns)]
        if not "".join(last).strip("` ") or re.match(NOT_DATA, last[0]):
            return False
        if len(last) < len(self.columns) or lines[-1].count('"') % 2:
            return True
        if not before or not all(dialect.is_value(cells[-1].strip()) for cells in before):
            return False
        places = {decimal_places(cells[-1]) for cells in before}
        fewer = len(before) > 9 and len(places) == 1 and decimal_places(last[-1]) < min(places)
        return fewer or not dialect.is_value(last[-1].strip())

    def data_rows(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Without empty rows, comments and totals. A repeated header becomes a row of blanks."""
        cells = [frame[name] for name in self.columns]
        first = cells[0].fill_null("").str.strip_chars()
        keep = ~first.str.contains(NOT_DATA)
        if (first == "").any():
            filled = [cell.str.strip_chars().fill_null("") != "" for cell in cells]
            keep &= pl.DataFrame(filled).max_horizontal()
        if len(surplus := frame.filter(keep & (frame[SURPLUS].str.strip_chars() != ""))):
            raise InputError(
                f"{self.path.name}, row {surplus[ROW][0]}, column {len(cells) + 1}: the table has "
                f"only {len(cells)} columns; is there a stray {self.dialect.separator!r}?"
            )
        repeated = (first == self.columns[0]) & (cells[-1] == self.columns[-1])
        if self.dialect.names[-1] and repeated.any():
            frame = frame.with_columns(cell.set(repeated.fill_null(False), None) for cell in cells)
        return frame.filter(keep)


def strictly_quoted(field: re.Match[str]) -> str:
    return field[1] or '"' + field[2].replace('"', '""') + '"'


def decimal_places(cell: str) -> int:
    fraction = re.search(r"[.,](\d+)$", cell.strip())
    return len(fraction[1]) if fraction else 0
