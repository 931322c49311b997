"""`exod replay`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from exod.cli.options import (
    TIMEOUT,
    ClientKey,
    ServerKey,
    Set,
    State,
    Timeout,
    assignments,
    literal,
)
from exod.errors import InputError
lazy from exod.cli.progress import stages
lazy from exod.replay import results, send, source
lazy from exod.replay.report import findings
lazy from exod.traces import Layout
lazy from exod_protocol import Client


def column(text: str, metavar: str = "COLUMN") -> Any:
    return typer.Option(metavar=metavar, help=text)


def file(text: str) -> Any:
    return typer.Option(metavar="FILE", help=text)


def command(
    trace: Annotated[
        str,
        typer.Argument(
            metavar="TRACE",
            help="A CSV, TSV, Parquet, JSON Lines or NPZ file; or a stream of the daemon's.",
        ),
    ],
    obs: Annotated[str | None, column("What was measured.", "A,B")] = None,
    action: Annotated[str | None, column("What was then applied, or 'none'.", "C,D")] = None,
    inputs: Annotated[
        list[str] | None,
        typer.Option("--input", metavar="E,F", help="Measured, but moved by no action."),
    ] = None,
    target: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN=SETPOINT", help="A column or a number. May be repeated."),
    ] = None,
    limit: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN=LOW:HIGH", help="Either may be left out. May be repeated."),
    ] = None,
    reward: Annotated[str | None, column("What that step earned.")] = None,
    next_obs: Annotated[str | None, column("What followed, if not the next row.", "A,B")] = None,
    episode: Annotated[str | None, column("Changes at each new episode.")] = None,
    terminated: Annotated[str | None, column("True where an episode ends for good.")] = None,
    truncated: Annotated[str | None, column("True where an episode is cut short.")] = None,
    time: Annotated[str | None, column("Numbers or dates. A gap breaks the chain.")] = None,
    stream: Annotated[str | None, column("Names the plant, if there are several.")] = None,
    truth: Annotated[str | None, column("The true hidden value, to compare with.")] = None,
    only: Annotated[str | None, column("Keep this one stream.", "NAME")] = None,
    decimal: Annotated[str | None, column("The decimal mark, if it is in doubt.", "MARK")] = None,
    max_gap: Annotated[
        float | None, typer.Option(min=0, help="The longest step in time that is not a gap.")
    ] = None,
    late_reward: Annotated[
        bool, typer.Option("--late-reward", help="A row's reward is for the step that led to it.")
    ] = False,
    out: Annotated[Path | None, file("Write the estimates, as .csv, .tsv or .parquet.")] = None,
    report: Annotated[Path | None, file("Write an HTML report.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the findings as JSON.")] = False,
    learn: Annotated[
        bool | None,
        typer.Option(
            help="Learn what exod would have done. Default: for a short log that allows it."
        ),
    ] = None,
    save_model: Annotated[Path | None, file("Save what was learned, for the daemon.")] = None,
    from_model: Annotated[Path | None, file("Start from a saved model.")] = None,
    frozen: Annotated[bool, typer.Option("--frozen", help="Keep that model as it is.")] = False,
    actions: Annotated[
        str | None, column("The plant's actions, as in `open`. Default: the log's.", "JSON")
    ] = None,
    seed: Annotated[int | None, typer.Option(min=0, help="The model's seed.")] = None,
    settings: Set = None,
    state: State = None,
    connect: Annotated[
        str | None,
        typer.Option(
            "--send", "--connect", metavar="ENDPOINT", help="Send it to a daemon instead."
        ),
    ] = None,
    speed: Annotated[str, column("Times the logged pace, or 'max', for --send.", "FACTOR")] = "1",
    name: Annotated[str | None, column("The stream's name, for --send.", "NAME")] = None,
    timeout: Timeout = TIMEOUT,
    server_key: ServerKey = None,
    client_key: ClientKey = None,
) -> None:
    """Find out from a log whether something drifted, when, and what exod would have done.

    Columns with usual names, such as obs_0, action, reward and time, need no option.
    """
    layout = Layout(
        obs=obs,
        next_obs=next_obs,
        action=action,
        reward=reward,
        episode=episode,
        terminated=terminated,
        truncated=truncated,
        stream=stream,
        time=time,
        truth=truth,
        input=",".join(inputs) if inputs else None,
        targets=tuple(target or ()),
        limits=tuple(limit or ()),
        only=only,
        decimal=decimal,
        max_gap=max_gap,
        late_reward=late_reward,
    )
    recipe = source.Recipe(
        settings=assignments(settings),
        actions=actions and literal(actions if actions[0] in "[{" else f"[{actions}]"),
        seed=seed,
        learn=learn,
        saves=save_model is not None,
        start=from_model,
        frozen=frozen,
    )
    outputs = results.Outputs(out, report, save_model)
    outputs.check(Path(trace))
    log = source.locate(trace, state, layout)
    if connect is not None:
        if any(outputs) or from_model or as_json:
            raise InputError("--send leaves the work to the daemon; replay again for files")
        pace = send.parse_speed(speed)
        client = Client(connect, timeout=timeout, server_key=server_key, client_key=client_key)
        with client, stages() as stage:
            client.ping()
            summary = send.send(source.read(log, layout, stage), client, name, recipe, pace, stage)
    else:
        with stages() as stage:
            found, account = results.conclude(
                source.replay(log, layout, recipe, stage), outputs, stage
            )
        written = "".join(f"\nWrote {path}" for path in outputs if path)
        summary = (
            json.dumps({"verdict": account.verdict} | findings.as_plain(found))
            if as_json
            else f"{account.text()}{written}"
        )
    print(summary)
