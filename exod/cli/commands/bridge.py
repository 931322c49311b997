"""`exod bridge`."""

import math
import signal
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer

from exod.cli.options import (
    TIMEOUT,
    ClientKey,
    Connect,
    ServerKey,
    Set,
    Timeout,
    assignments,
    literal,
)
from exod.errors import ExodError, InputError
from exod_protocol import DEFAULT_ENDPOINT, Client, Stream
lazy from exod.bridges import simulator, tally
lazy from exod.bridges.drift import Drift, parse_drift
lazy from exod.bridges.episodes import Episodes
lazy from exod.bridges.simulator import conflicts_explained, delete_stream
lazy from exod.cli.progress import bars
lazy from exod.traces import read_column  # polars is slow to import

command = typer.Typer(help="Connect a Gymnasium environment or an ns-3 simulation to a daemon.")

Model = Annotated[str | None, typer.Option(help="Default: the stream's name.")]
Fresh = Annotated[bool, typer.Option("--fresh", help="Delete the stream first.")]
Levels = Annotated[
    int | None,
    typer.Option(min=2, help="Values to try in each range of a box. Default: up to 11."),
]


@command.command()
def gym(
    env_id: Annotated[str, typer.Argument(metavar="ENV_ID", help="Or MODULE:ENV_ID, for yours.")],
    connect: Connect = DEFAULT_ENDPOINT,
    steps: Annotated[int, typer.Option(min=0, help="In all. 0 runs until stopped.")] = 20_000,
    seed: Annotated[int, typer.Option(min=0, help="Of the environment, and a new model.")] = 0,
    drift: Annotated[
        str | None,
        typer.Option(metavar="NAME[=LOW:HIGH]", help="A parameter to move. Default: by ±50%."),
    ] = None,
    period: Annotated[
        float | None, typer.Option(metavar="STEPS", help="Of the drift's sine. Default: 628.")
    ] = None,
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Drift as a column does, not as a sine.")
    ] = None,
    column: Annotated[str | None, typer.Option(help="Which of that file's columns.")] = None,
    envs: Annotated[
        int, typer.Option(min=1, max=10_000, help="Copies that share a model, sent in batches.")
    ] = 1,
    levels: Levels = None,
    option: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="For gymnasium.make. May be repeated."),
    ] = None,
    stream: Annotated[
        str | None, typer.Option(help="Resumed if it exists. Default: ENV_ID.")
    ] = None,
    model: Model = None,
    fresh: Fresh = False,
    settings: Set = None,
    names: Annotated[str | None, typer.Option(metavar="JSON", help="As in `open`.")] = None,
    inputs: Annotated[str | None, typer.Option(metavar="JSON", help="As in `open`.")] = None,
    objective: Annotated[str | None, typer.Option(metavar="JSON", help="As in `open`.")] = None,
    timeout: Timeout = TIMEOUT,
    server_key: ServerKey = None,
    client_key: ClientKey = None,
) -> None:
    """Run a Gymnasium environment against a daemon."""
    with needs_extra("gym"):
        from exod.bridges.gym import make_vector
        from exod.bridges.vector import VectorBridge
    stream = stream or env_id
    streams = [stream] if envs == 1 else [f"{stream}-{index}" for index in range(envs)]
    options: dict[str, Any] = {"model": model or stream, "seed": seed}
    described = {"plant_names": names, "inputs": inputs, "objective": objective}
    options |= {key: literal(text) for key, text in described.items() if text is not None}
    moving = drift_from(drift, period, csv, column)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        closing(make_vector(env_id, envs, moving, assignments(option))) as vector,
        Client(connect, timeout=timeout, server_key=server_key, client_key=client_key) as client,
    ):
        options["settings"] = assignments(settings)
        for name in streams if fresh else ():
            simulator.delete_stream(client, name, options["model"])
        with simulator.conflicts_explained():
            bridge = VectorBridge(client, vector, streams, levels=levels, **options)
        verb = "Resuming" if bridge.streams[0].seq else "Starting"
        count = len(bridge.actions) if isinstance(bridge.actions, list) else "continuous"
        print(f"{verb} {stream!r}, with {count} actions.", flush=True)
        run, episodes = tally.RunTally(), Episodes()
        with bars() as progress:
            task = progress.add_task(env_id, total=steps or None, note="")
            source = run.go(
                islice(episodes.watch(bridge.steps(seed)), steps or None),
                None,
                lambda: progress.update(task, completed=run.count, note=run.note()),
            )
            deque(source, maxlen=0)
    print(run.summary(), episodes.summary(), sep="\n")
    if run.count < steps:
        raise typer.Exit(130)


@command.command("ns3-gym")
def ns3_gym(
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The simulation's; 0 picks a free one.")
    ] = 5555,
    connect: Connect = DEFAULT_ENDPOINT,
    runs: Annotated[int, typer.Option(min=0, help="Stop after this many. 0 never stops.")] = 0,
    seed: Annotated[int, typer.Option(min=0, help="Of a new model.")] = 0,
    levels: Levels = None,
    bounds: Annotated[
        str | None,
        typer.Option(metavar="LOW:HIGH,...", help="Of the action's boxes: one range, or one each."),
    ] = None,
    split_by: Annotated[
        int | None,
        typer.Option(min=0, metavar="COLUMN", help="A stream for each ID in this observed column."),
    ] = None,
    drop: Annotated[
        str | None,
        typer.Option(metavar="COLUMNS", help="Observed columns to leave out, as in 1,2."),
    ] = None,
    stream: Annotated[str, typer.Option(help="Resumed if it exists.")] = "ns3",
    model: Model = None,
    fresh: Fresh = False,
    settings: Set = None,
    timeout: Timeout = TIMEOUT,
    server_key: ServerKey = None,
    client_key: ClientKey = None,
) -> None:
    """Be the agent of unmodified ns3-gym simulations, run after run."""
    with needs_extra("ns3"):
        from exod.bridges.ns3.agent import AgentOptions
        from exod.bridges.ns3.server import AgentServer
    chosen, failures = assignments(settings), 0

    options = AgentOptions(
        levels=levels, bounds=ranges(bounds), split_by=split_by, dropped=columns(drop)
    )
    if split_by is not None:
        model = model or stream
    deleted = set()

    def open_stream(flow: int | None, obs_dim: int, actions: list[Any]) -> Stream:
        name = stream if flow is None else f"{stream}-{flow}"
        if fresh and flow is not None and flow not in deleted:
            deleted.add(flow)
            delete_stream(client, name, model)
        with conflicts_explained():
            return client.open(name, obs_dim, actions, model=model, seed=seed, settings=chosen)

    @cache  # so that each is said once
    def warn(text: str) -> None:
        print(f"exod: {text}", file=sys.stderr, flush=True)

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        Client(connect, timeout=timeout, server_key=server_key, client_key=client_key) as client,
        AgentServer(port, open_stream, options, warn) as server,
        suppress(KeyboardInterrupt),
    ):
        client.ping()
        if fresh:
            delete_stream(client, stream, model)
        print(f"Waiting for simulations on {server.endpoint}", flush=True)
        for number, outcome in enumerate(islice(server.outcomes(), runs or None), start=1):
            print(f"Run {number}: {outcome.steps:,} steps, return {outcome.reward:.6g}", flush=True)
            if outcome.problem:
                failures += 1
                print(f"exod: run {number} was stopped: {outcome.problem}", file=sys.stderr)
    if failures:
        raise typer.Exit(1)


def ranges(text: str | None) -> list[tuple[float, float]]:
    try:
        pairs = [map(float, part.split(":")) for part in (text.split(",") if text else ())]
        found = [(low, high) for low, high in pairs]
    except ValueError:
        raise InputError(f"--bounds: expected LOW:HIGH,LOW:HIGH,..., got {text!r}") from None
    if not all(-math.inf < low <= high < math.inf for low, high in found):
        raise InputError(f"--bounds: expected finite ranges with LOW first, got {text!r}")
    return found


def columns(text: str | None) -> set[int]:
    words = (text or "").replace(",", " ").split()
    if not all(map(str.isdecimal, words)):
        raise InputError(f"--drop: expected columns counted from 0, such as 1,2, got {text!r}")
    return set(map(int, words))


def drift_from(
    text: str | None, period: float | None, csv: Path | None, column: str | None
) -> Drift | None:
    if text is None and (period is not None or csv is not None):
        raise InputError("--period and --csv need --drift NAME")
    if csv is None and column is not None:
        raise InputError("--column needs --csv")
    if csv is not None and period is not None:
        raise InputError("--period is for the sine; with --csv each row lasts one step")
    series = None
    if csv is not None:
        series = read_column(csv, column).tolist()
    return None if text is None else parse_drift(text, period, series)


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        advice = f"in exod's folder, run pip install '.[{extra}]'"
        raise ExodError(f"this bridge needs the module {error.name}; {advice}") from None
