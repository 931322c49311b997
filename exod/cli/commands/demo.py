"""`exod demo`."""

import signal
from pathlib import Path
from typing import Annotated, Any

import typer

from exod.errors import InputError

PICTURE_SUFFIXES = (".png", ".svg", ".pdf")


def command(
    out: Annotated[Path, typer.Option(metavar="FILE", help="The picture.")] = Path("exod-demo.png"),
    steps: Annotated[int, typer.Option(min=1_000, help="For each pendulum.")] = 8_000,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Hold a pendulum up in a wind that nobody measures, and draw how it went."""
    from exod.storage.lock import require_unix

    require_unix("the demo's daemon")
    from exod.cli.progress import Milestones, bars
    from exod.cli.status_view import brief
    from exod.experiments.demo import RUNS, demo
    from exod.replay.writing import check_outputs

    if out.suffix.lower() not in PICTURE_SUFFIXES:
        raise InputError(f"cannot write {out}: its name must end in {', '.join(PICTURE_SUFFIXES)}")
    check_outputs(None, out)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with bars() as progress:
        meters = {name: Milestones(progress, name, steps) for name in RUNS}

        def watch(stream: dict[str, Any]) -> None:
            meters[stream["stream"]].update(stream["steps"], brief(stream))

        scores = demo(out, steps, seed, lambda text: print(text, flush=True), watch)
    print(
        f"Over the last {scores.steps:,} steps:\n"
        f"  correlation of the estimate with the true wind  {scores.correlation:.3f}\n"
        f"  mean reward with exod                           {scores.reward:.1f}\n"
        f"  mean reward when the wind is ignored            {scores.blind_reward:.1f}\n"
        f"Wrote {out}"
    )
