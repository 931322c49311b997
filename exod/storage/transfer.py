"""Model files: a whole model in one file, in the format of a checkpoint."""

import shutil
from pathlib import Path

from exod.control.controller import Controller
from exod.errors import InputError
from exod.storage.model import Model, blueprint
from exod.storage.recovery import read_model, recover
from exod.storage.snapshot import write_snapshot
from exod.storage.store import Store
from exod_protocol.messages import name_problem


def save_controller(controller: Controller, path: Path) -> None:
    """Write what `controller` has learned as a model file with no name and no streams."""
    model = Model(blueprint("", controller) | {"controller": controller.state()})
    _remove_streams(model)
    _write(model, path)


def load_controller(path: Path) -> Controller:
    """The Controller in a model file, with no streams: call `add_stream` for each plant."""
    model = _read(path)
    _remove_streams(model)
    return model.controller


def export_model(store: Store, name: str, path: Path) -> Model:
    """Write the model as of its last journal record. A daemon may be using it."""
    model = recover(store.find(model=name)).model
    _write(model, path)
    return model


def import_model(store: Store, path: Path, name: str | None = None) -> Model:
    """Add the model in a file. Under its own name it keeps its streams; under another, none."""
    model = _read(path)
    name = name or model.name or path.stem
    if problem := name_problem(name):
        raise InputError(f"a model's name {problem}")
    if name != model.name:
        model.name = name
        _remove_streams(model)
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


def _read(path: Path) -> Model:
    if not path.is_file():
        raise InputError(f"there is no model file {path}")
    return read_model(path)


def _write(model: Model, path: Path) -> None:
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"cannot write {path}: expected a file in a folder that exists")
    write_snapshot(path, model.state())


def _remove_streams(model: Model) -> None:
    streams = model.controller.streams
    for index in sorted(set(range(streams.used)) - set(streams.free)):
        model.controller.remove_stream(index)
    model.streams.clear()
