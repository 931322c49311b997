"""exod keygen"""

from pathlib import Path
from shlex import quote
from typing import Annotated

import typer
lazy from platformdirs import user_config_path

lazy from exod.daemon.transport.keys import make_keys


def command(
    clients: Annotated[
        list[str] | None, typer.Argument(help="Names of the clients. Default: client.")
    ] = None,
    folder: Annotated[
        Path | None,
        typer.Option("--dir", metavar="DIR", help="Default: keys, in the user's settings folder."),
    ] = None,
) -> None:
    """Make CURVE keys for clients, and for the daemon if it has none yet."""
    folder, clients = folder or user_config_path("exod") / "keys", clients or ["client"]
    make_keys(folder, clients)
    at = quote(str(folder))
    print("For the daemon:")
    print(f"  exod serve --secret-key {at}/server.key_secret --client-keys {at}/clients")
    for name in clients:
        print(f"For {name}:")
        print(f"  export EXOD_SERVER_KEY={at}/server.key EXOD_CLIENT_KEY={at}/{name}.key_secret")
