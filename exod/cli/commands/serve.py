"""exod serve"""

from pathlib import Path
from typing import Annotated

import typer

from exod.cli.options import State, assignments
from exod.errors import InputError
lazy from exod.config.daemon import daemon_settings
lazy from exod.daemon.daemon import serve
lazy from exod.storage.lock import require_unix
lazy from exod_protocol.messages import given


def _text(metavar: str, meaning: str) -> typer.models.OptionInfo:
    return typer.Option(metavar=metavar, help=meaning)


def command(
    bind: Annotated[
        str | None, _text("ENDPOINT", "For requests. Default: tcp://127.0.0.1:5570.")
    ] = None,
    publish: Annotated[
        str | None, _text("ENDPOINT", "For the feed, or off. Default: tcp://127.0.0.1:5571.")
    ] = None,
    metrics: Annotated[
        str | None, _text("HOST:PORT", "For metrics and probes, or off. Default: 127.0.0.1:9570.")
    ] = None,
    state: State = None,
    config: Annotated[Path | None, _text("FILE.toml", "Settings. Flags override them.")] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Any key of that file. May be repeated."),
    ] = None,
    model: Annotated[
        list[str] | None,
        _text("NAME=FILE", "Start the model or stream NAME from a model file, unless it exists."),
    ] = None,
    shard: Annotated[str | None, _text("INDEX/COUNT", "Own one share of the models.")] = None,
    secret_key: Annotated[str | None, _text("FILE", "The daemon's key, for CURVE.")] = None,
    client_keys: Annotated[str | None, _text("DIR", "Public keys of the clients to admit.")] = None,
    expose_metrics: Annotated[
        bool, typer.Option("--expose-metrics", help="Allow --metrics beyond loopback.")
    ] = False,
) -> None:
    """Run the daemon. Port 0 picks a free one, which the "ready" log line names."""
    require_unix("the daemon")
    flags = given(
        bind=bind,
        publish=publish,
        metrics=metrics,
        state=state and str(state),
        shard=shard,
        secret_key=secret_key,
        client_keys=client_keys,
        expose_metrics=expose_metrics or None,
    )
    own, defaults = daemon_settings(config, assignments(settings) | flags)
    model_files = dict(map(_named_file, model or ()))
    serve(own, defaults, model_files)


def _named_file(text: str) -> tuple[str, Path]:
    name, _, path = text.partition("=")
    if not name or not path:
        raise InputError(f"--model: expected NAME=FILE, got {text!r}")
    return name, Path(path).expanduser()
