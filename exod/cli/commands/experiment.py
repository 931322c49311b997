"""`exod experiment`."""

import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from exod.cli.options import Set, assignments
from exod.errors import InputError, unknown_name
from exod.experiments.catalog import CATALOG, Size
lazy from exod.cli.progress import bars
lazy from exod.experiments.conduct import conduct
lazy from exod.experiments.plan import Request
lazy from exod.experiments.runner import cluster_workers, local_workers
lazy from exod.traces import read_column


def command(
    name: Annotated[str, typer.Argument(metavar="NAME", help=f"One of {', '.join(CATALOG)}.")],
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="For tables, figures and finished runs.")
    ] = Path("results"),
    quick: Annotated[
        bool, typer.Option("--quick", help="A first look, in under a minute.")
    ] = False,
    full: Annotated[bool, typer.Option("--full", help="The paper's sizes.")] = False,
    seeds: Annotated[int | None, typer.Option(min=1, max=10_000, help="How many.")] = None,
    first_seed: Annotated[int, typer.Option(min=0, max=2**31)] = 100,
    steps: Annotated[int | None, typer.Option(min=100, max=10**7, help="In each run.")] = None,
    episodes: Annotated[
        int | None, typer.Option(min=1, max=10**6, help="The same, for maze and chain.")
    ] = None,
    methods: Annotated[str, typer.Option(metavar="A,B", help="Run only these.")] = "",
    settings: Set = None,
    csv: Annotated[Path | None, typer.Option(metavar="FILE", help="Demand, for antenna.")] = None,
    column: Annotated[str | None, typer.Option(help="Which of that file's columns.")] = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, max=1024, help="Processes. Default: one for each core.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster instead.")
    ] = None,
) -> None:
    """Repeat an experiment from the papers. Run it again to resume."""
    size = size_of(name, quick, full, {"steps": steps, "episodes": episodes})
    if jobs and scheduler:
        raise InputError("give --jobs or --scheduler, not both")

    chosen_seeds = range(first_seed, first_seed + (seeds or size.seeds))
    series = read_demand(name, csv, column)
    request = Request(name, chosen_seeds, size.length, assignments(settings), series)
    workers = cluster_workers(scheduler) if scheduler else local_workers(jobs)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with bars() as bar:
        task = bar.add_task(name, note="")

        def show(done: int, total: int) -> None:
            bar.update(task, completed=done, total=total, note=f"{done} of {total} runs")
            if bar.disable:
                print(f"{name}: {done} of {total} runs", file=sys.stderr)

        files = conduct(request, methods.replace(",", " ").split(), out, workers, show)
    print(files[0].read_text("utf-8"))
    print("Wrote", ", ".join(map(str, files)))


def size_of(name: str, quick: bool, full: bool, lengths: dict[str, int | None]) -> Size:
    if name not in CATALOG:
        raise unknown_name("experiment", name, CATALOG)
    if quick and full:
        raise InputError("give --quick or --full, not both")
    entry = CATALOG[name]
    for unit, length in lengths.items():
        if length and unit != entry.unit:
            raise InputError(f"--{unit}: {name} is measured in {entry.unit}; use --{entry.unit}")
    size = entry.quick if quick else entry.full if full else entry.usual
    return size._replace(length=lengths[entry.unit] or size.length)


def read_demand(name: str, csv: Path | None, column: str | None) -> tuple[float, ...] | None:
    if csv is None:
        if column is not None:
            raise InputError("--column needs --csv")
        return None
    if name != "antenna":
        raise InputError(f"{name} reads no file; --csv is for antenna")
    return tuple(read_column(csv, column).tolist())
