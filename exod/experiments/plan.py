"""What an experiment is: trials to run for each seed, and a report on their results.

An experiment's module has `trials(request) -> Trials` and `report(request, results) -> Report`.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

lazy from matplotlib.figure import Figure

from exod.numeric.arrays import Floats

Result = dict[str, Any]  # numbers and arrays, of the same shapes for every seed
Trials = dict[str, partial[Result]]  # by name; each is called with `seed=`
Results = dict[str, dict[str, Floats]]  # by trial and field, with a first axis for the seeds


class Request(NamedTuple):
    name: str
    seeds: range
    length: int
    settings: Mapping[str, Any]  # for every model, under each method's own
    series: tuple[float, ...] | None = None


class ResultTable(NamedTuple):
    title: str
    heading: str  # of the column of names
    rows: dict[str, dict[str, Floats]]  # each cell holds one value for each seed
    digits: int = 3


class Report(NamedTuple):
    tables: list[ResultTable]
    figures: dict[str, Figure]  # by file name, without the suffix
