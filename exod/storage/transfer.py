"""A Controller to and from a model file, which has the format of a checkpoint."""

from concurrent.futures import Executor
from copy import deepcopy
from pathlib import Path

import msgspec

from exod.control.controller import Controller
from exod.errors import InputError
from exod.numeric.saved import State
from exod.storage.model_file import StoredModel, blueprint, checked, read_model_file
from exod.storage.snapshot import naming_file, write_snapshot


def save_controller(controller: Controller, path: str | Path) -> None:
    """Write what `controller` has learned as a model file with no name and no streams."""
    untrained = blueprint("", controller.plant, controller.seed, controller.settings)
    learned = without_streams(deepcopy(controller)).state()
    write_model_file(Path(path), untrained | {"controller": learned})


def load_controller(path: str | Path) -> Controller:
    """The Controller in a model file, with no streams: call `add_stream` for each plant."""
    path = Path(path)
    require_model_file(path)
    stored = checked(read_model_file(path))
    with naming_file(path):
        return without_streams(build_controller(stored)[0])


def build_controller(
    stored: StoredModel, executor: Executor | None = None
) -> tuple[Controller, list[str]]:
    """With the names of the parts that had to be refitted."""
    plant = msgspec.structs.asdict(stored.plant)
    controller = Controller.as_stored(plant, stored.seed, stored.settings, executor)
    return controller, [] if stored.controller is None else controller.restore(stored.controller)


def without_streams(controller: Controller) -> Controller:
    for stream in controller.streams.open():
        controller.remove_stream(stream)
    return controller


def require_model_file(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"there is no model file {path}")


def write_model_file(path: Path, state: State) -> None:
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"cannot write {path}: expected a file in a folder that exists")
    write_snapshot(path, state)
