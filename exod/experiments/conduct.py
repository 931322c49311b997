"""One experiment from start to finish: run it, then write its tables and figures."""

from concurrent.futures import Executor
from contextlib import AbstractContextManager
from importlib import import_module
from pathlib import Path

import matplotlib

from exod.config import Settings, override
from exod.errors import InputError, unknown_name
from exod.experiments.catalog import CATALOG
from exod.experiments.plan import Report, Request, Trials
from exod.experiments.runner import Progress, gather
from exod.experiments.tables import as_csv, markdown
from exod.replay.report.style import STYLE


def conduct(
    request: Request,
    only: list[str],
    out: Path,
    workers: AbstractContextManager[Executor],
    progress: Progress,
) -> list[Path]:
    """Returns the files written, the Markdown tables first."""
    override(Settings(), request.settings)
    experiment = import_module(f"exod.experiments.{CATALOG[request.name].module}")
    trials = chosen(experiment.trials(request), only)
    if out.exists() and not out.is_dir():
        raise InputError(f"--out: {out} is not a folder")
    results = gather(trials, request.seeds, out / "runs", workers, progress)
    with matplotlib.rc_context(STYLE):
        return write(request, experiment.report(request, results), out)


def chosen(trials: Trials, only: list[str]) -> Trials:
    """A trial is named by its method, then perhaps a space and a variant. `reference` stays."""
    methods = {name: name.partition(" ")[0] for name in trials}
    for method in set(only) - set(methods.values()):
        raise unknown_name("method", method, set(methods.values()))
    wanted = {*only, "reference"}
    return {name: trial for name, trial in trials.items() if not only or methods[name] in wanted}


def write(request: Request, report: Report, out: Path) -> list[Path]:
    name, seeds = request.name, request.seeds
    changes = "".join(f", {key} = {value}" for key, value in request.settings.items())
    header = (
        f"# {name}\n\nSeeds {seeds[0]} to {seeds[-1]}, {request.length:,} {CATALOG[name].unit}"
        f"{changes}. Means over seeds, ± their 95% confidence intervals.\n"
    )
    tables = [table for table in report.tables if table.rows]
    files = [out / f"{name}.md", out / f"{name}.csv"]
    files[0].write_text("\n".join([header, *map(markdown, tables)]), "utf-8")
    files[1].write_text(as_csv(tables), "utf-8")
    for stem, figure in report.figures.items():
        files.append(out / f"{stem}.png")
        figure.savefig(files[-1], dpi=130)
    return files
