"""exod model"""

from collections.abc import Sized
from pathlib import Path
from typing import Annotated
lazy import json

import typer

from exod.cli.options import State
lazy from exod.storage.store import Store
lazy from exod.streams.transfer import delete_model, export_model, import_model
lazy from exod_protocol.messages import shard_of

command = typer.Typer(
    help="List, export, import or delete the models in a state folder.", rich_markup_mode=None
)

Name = Annotated[str, typer.Argument(help="A stream that names no model has one of its own name.")]


@command.command("list")
def list_models(
    state: State = None,
    shards: Annotated[int, typer.Option(min=1, help="Show each one's shard among so many.")] = 1,
) -> None:
    """Print a JSON line for each model."""
    for name, streams in Store(state).rosters():
        print(json.dumps({"model": name, "streams": len(streams), "shard": shard_of(name, shards)}))


@command.command("export")
def export(name: Name, file: Path, state: State = None) -> None:
    """Write a model and its streams to one file. The daemon may be running."""
    model = export_model(Store(state), name, file)
    print(f"Wrote {name!r} to {file}: {model.controller.samples} steps, {_streams(model.streams)}")


@command.command("import")
def import_(
    file: Path,
    name: Annotated[
        str | None, typer.Option(help="Another name for it. The streams are then left behind.")
    ] = None,
    state: State = None,
) -> None:
    """Add a model that `model export` or `replay` has saved. The daemon may be running."""
    store = Store(state)
    model = import_model(store, file, name)
    for change in model.upgrades:
        print(f"Upgraded: {change}")
    print(f"Added {model.name!r} to {store.root}, with {_streams(model.streams)}")


@command.command("delete")
def delete(name: Name, state: State = None) -> None:
    """Remove a model with its streams and history, unless a daemon has it loaded."""
    delete_model(Store(state), name)
    print(f"Deleted {name!r}")


def _streams(streams: Sized) -> str:
    return f"{len(streams)} stream{'s' * (len(streams) != 1)}"
