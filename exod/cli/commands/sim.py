"""`exod sim`."""

import signal
from collections import deque
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from exod.cli.options import TIMEOUT, ClientKey, Connect, ServerKey, Set, Timeout, assignments
from exod.errors import InputError
from exod_protocol import DEFAULT_ENDPOINT, Client
from exod_sims import PLANTS
lazy from exod.bridges import simulator, tally
lazy from exod.cli.progress import Milestones, bars
lazy from exod.replay.writing import check_outputs


def command(
    name: Annotated[str, typer.Argument(metavar="NAME", help=f"One of {', '.join(PLANTS)}.")],
    connect: Connect = DEFAULT_ENDPOINT,
    steps: Annotated[int, typer.Option(min=0, help="0 runs until it is stopped.")] = 20_000,
    seed: Annotated[int, typer.Option(min=0, help="Of the plant, and of a new model.")] = 0,
    stream: Annotated[
        str | None, typer.Option(help="Resumed if it exists. Default: NAME, or NAME-SEED.")
    ] = None,
    model: Annotated[str | None, typer.Option(help="Default: one of the stream's own.")] = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Delete the stream first.")] = False,
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The wind for gusts, or antenna's demand.")
    ] = None,
    column: Annotated[str | None, typer.Option(help="Which of that file's columns.")] = None,
    option: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="An option of the plant. May be repeated."),
    ] = None,
    handover: Annotated[
        int | None,
        typer.Option(min=0, metavar="STEP", help="When exod takes over from a plant's own loop."),
    ] = None,
    settings: Set = None,
    rate: Annotated[
        float | None, typer.Option(min=0.001, help="Steps a second. Default: no limit.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Log each step, as .csv or .parquet.")
    ] = None,
    timeout: Timeout = TIMEOUT,
    server_key: ServerKey = None,
    client_key: ClientKey = None,
) -> None:
    """Run a simulator against a daemon."""
    if out:
        check_outputs(out, source=csv)
    plant = simulator.build_plant(name, seed, assignments(option), csv, column)
    if handover is not None and not hasattr(plant, "own_action"):
        raise InputError(f"--handover: {name} has no loop of its own, so exod controls it at once")
    # Another seed is another plant, which the first one's model would not fit.
    stream = stream or (f"{name}-{seed}" if seed else name)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Client(connect, timeout=timeout, server_key=server_key, client_key=client_key) as client:
        opened = simulator.open_stream(
            client, plant, stream, fresh, model=model, seed=seed, settings=assignments(settings)
        )
        print(f"{'Resuming' if opened.seq else 'Starting'} the stream {stream!r}.", flush=True)
        with bars() as progress:
            meter, run = Milestones(progress, name, steps), tally.RunTally()
            source = run.go(
                islice(simulator.steps(plant, opened, handover), steps or None),
                rate,
                lambda: meter.update(run.count, run.note()),
            )
            if out:
                tally.write_log(out, source)
            deque(source, maxlen=0)
    print(run.summary())
    if run.count < steps:
        raise typer.Exit(130)
