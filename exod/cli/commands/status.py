"""`exod status`."""

import json
from typing import Annotated

import typer

from exod.cli.options import ClientKey, Connect, ServerKey, Timeout
from exod_protocol import DEFAULT_ENDPOINT, Client
lazy from exod.cli import status_view


def command(
    stream: Annotated[str | None, typer.Argument(metavar="[STREAM]", help="Only this.")] = None,
    connect: Connect = DEFAULT_ENDPOINT,
    watch: Annotated[bool, typer.Option("--watch", help="Keep it up to date.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="The daemon's reply, as JSON.")] = False,
    interval: Annotated[
        float, typer.Option(min=0.05, max=3600, metavar="SECONDS", help="Between updates.")
    ] = 1.0,
    limit: Annotated[int | None, typer.Option(min=1, help="At most this many streams.")] = None,
    timeout: Timeout = 5.0,
    server_key: ServerKey = None,
    client_key: ClientKey = None,
) -> None:
    """Show the daemon's streams."""
    with Client(connect, timeout=timeout, server_key=server_key, client_key=client_key) as client:
        if not watch:
            status = client.status(stream, limit=limit)
            print(json.dumps(status, indent=2)) if as_json else status_view.show(status)
            return
        polls = status_view.polls(lambda: client.status(stream, limit=limit), interval)
        if as_json:
            for status in polls:
                print(json.dumps(status), flush=True)
        else:
            status_view.watch(polls)
