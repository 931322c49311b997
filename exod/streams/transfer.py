"""Whole models into and out of a state folder."""

import shutil
from pathlib import Path

from exod.errors import InputError
from exod.storage.store import Store
from exod.storage.transfer import require_model_file, without_streams, write_model_file
from exod.streams.model import NamedModel
from exod.streams.recovery import read_model, recover
from exod_protocol.messages import name_problem


def export_model(store: Store, name: str, path: Path) -> NamedModel:
    """Write the model as of its last journal record. A daemon may be using it."""
    model = recover(store.find(model=name)).model
    write_model_file(path, model.state())
    return model


def import_model(store: Store, path: Path, name: str | None = None) -> NamedModel:
    """Add the model in a file. Under its own name it keeps its streams; under another, none."""
    require_model_file(path)
    model = read_model(path)
    name = name or model.name or path.stem
    if problem := name_problem(name):
        raise InputError(f"a model's name {problem}")
    if name != model.name:
        model.name = name
        without_streams(model.controller)
        model.streams.clear()
    store.prepare()
    for owner, streams in store.rosters():
        if owner != name and (taken := streams & model.streams.keys()):
            raise InputError(f"the stream {min(taken)!r} already belongs to the model {owner!r}")
    store.create(model.state())
    store.announce_change()
    return model


def delete_model(store: Store, name: str) -> None:
    store.find(model=name)
    shutil.rmtree(store.discard(name))
    store.announce_change()
