"""`exod demo`."""

import signal
from pathlib import Path
from typing import Annotated, Any

import typer

from exod.errors import InputError, unknown_name
lazy from exod.cli.progress import Milestones, bars
lazy from exod.cli.status_view import brief
lazy from exod.experiments.demo.runs import DEMOS, demo
lazy from exod.replay.writing import check_outputs
lazy from exod.storage.lock import require_unix

PICTURE_SUFFIXES = (".png", ".svg", ".pdf")


def command(
    name: Annotated[str, typer.Argument(metavar="[NAME]", help="gale or process.")] = "gale",
    out: Annotated[Path, typer.Option(metavar="FILE", help="The picture.")] = Path("exod-demo.png"),
    steps: Annotated[
        int | None, typer.Option(min=1_000, help="For each plant. Default: 8,000, or 3,000.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Hold a pendulum up in a wind that nobody measures, or take a dryer over from a PI loop."""
    require_unix("the demo's daemon")
    if name not in DEMOS:
        raise unknown_name("demo", name, DEMOS)
    chosen, steps = DEMOS[name], steps or DEMOS[name].steps
    if out.suffix.lower() not in PICTURE_SUFFIXES:
        raise InputError(f"cannot write {out}: its name must end in {', '.join(PICTURE_SUFFIXES)}")
    check_outputs(None, out)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with bars() as progress:
        meters = {run: Milestones(progress, run, steps) for run in chosen.runs}

        def watch(stream: dict[str, Any]) -> None:
            meters[stream["stream"]].update(stream["steps"], brief(stream))

        scores = demo(chosen, out, steps, seed, lambda text: print(text, flush=True), watch)
    print(f"{scores}\nWrote {out}")
