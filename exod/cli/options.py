"""Options that several commands share."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from exod.errors import InputError

ENDPOINT_HELP = "The daemon, or its shards in order with commas between them."

Connect = Annotated[
    str, typer.Option(metavar="ENDPOINT", envvar="EXOD_CONNECT", help=ENDPOINT_HELP)
]
Timeout = Annotated[
    float,
    typer.Option(min=0.1, max=1e6, metavar="SECONDS", help="How long to wait out a restart."),
]
ServerKey = Annotated[
    Path | None,
    typer.Option(help="The daemon's public key file, for CURVE. Default: $EXOD_SERVER_KEY."),
]
ClientKey = Annotated[
    Path | None,
    typer.Option(help="This client's secret key file, for CURVE. Default: $EXOD_CLIENT_KEY."),
]
Set = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="A model setting. May be repeated."),
]
State = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="The daemon's state folder, if it is not the usual one."),
]
TIMEOUT = 60.0


def assignments(pairs: list[str] | None) -> dict[str, Any]:
    """KEY=VALUE pairs as a map. A value is JSON where it can be, and text otherwise."""
    values = {}
    for pair in pairs or ():
        key, equals, text = pair.partition("=")
        if not equals:
            raise InputError(f"expected KEY=VALUE, got {pair!r}")
        values[key.strip().replace("-", "_")] = literal(text.strip())
    return values


def literal(text: str) -> Any:
    try:
        return json.loads(text.lower() if text in ("True", "False") else text)
    except ValueError, RecursionError:
        return text
