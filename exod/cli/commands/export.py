"""`exod export`."""

from pathlib import Path
from typing import Annotated

import typer

from exod.cli.options import State
lazy from exod.cli.progress import stages
lazy from exod.replay.journal.export import export
lazy from exod.replay.journal.source import find_journal
lazy from exod.replay.writing import check_outputs


def command(
    out: Annotated[Path, typer.Option(metavar="FILE", help="A .parquet, .csv or .tsv file.")],
    stream: Annotated[
        str | None, typer.Argument(metavar="[STREAM]", help="Not needed if there is one model.")
    ] = None,
    model: Annotated[str | None, typer.Option(help="Export all of this model's streams.")] = None,
    state: State = None,
) -> None:
    """Write a stream's journal as a table, one row per step. The daemon may be running."""
    check_outputs(out)
    journal = find_journal(state, stream, model)
    with stages() as stage:
        written = export(journal, out, stage("Reading"))
    print(*written.notes, f"Wrote {written.counts.transitions:,} steps to {out}", sep="\n")
