"""Means over seeds with their 95% confidence intervals, as Markdown and as CSV."""

import csv
from collections.abc import Iterable
from io import StringIO

import numpy as np
from scipy.special import stdtrit

from exod.experiments.plan import ResultTable
from exod.numeric.arrays import Floats


def interval(samples: Floats) -> tuple[Floats, Floats]:
    """The mean over the first axis, and the half-width of Student's interval: NaN for one seed."""
    count, mean = len(samples), samples.mean(axis=0)
    if count < 2:
        return mean, mean * np.nan
    return mean, stdtrit(count - 1, 0.975) * samples.std(axis=0, ddof=1) / np.sqrt(count)


def cell(samples: Floats | None, digits: int) -> str:
    if samples is None:
        return ""
    mean, reach = interval(samples)
    return f"{mean:z.{digits}f}" + (f" ± {reach:.{digits}f}" if np.isfinite(reach) else "")


def markdown(table: ResultTable) -> str:
    columns = list(dict.fromkeys(column for row in table.rows.values() for column in row))
    lines = [[table.heading, *columns]] + [
        [name, *(cell(row.get(column), table.digits) for column in columns)]
        for name, row in table.rows.items()
    ]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    rows = (f"| {' | '.join(map(str.ljust, line, widths, strict=True))} |" for line in lines)
    return f"## {table.title}\n\n" + "\n".join(rows) + "\n"


def as_csv(tables: Iterable[ResultTable]) -> str:
    text = StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["table", "row", "column", "mean", "low", "high", "seeds"])
    for table in tables:
        for name, row in table.rows.items():
            for column, samples in row.items():
                mean, reach = interval(samples)
                ends = [mean - reach, mean + reach] if np.isfinite(reach) else ["", ""]
                writer.writerow([table.title, name, column, mean, *ends, len(samples)])
    return text.getvalue()
