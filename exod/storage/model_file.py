"""A stored model: how to build its Controller, that Controller's state, and its named streams."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from exod.config import Settings
from exod.config.formats import FORMAT
from exod.numeric.saved import BadState, State
from exod.plant.description import PlantDescription
from exod.storage.snapshot import naming_file, read_snapshot
from exod_protocol.messages import Message


class StoredStream(msgspec.Struct):
    name: str
    index: int  # in the Controller
    time: float  # of the last request that changed it
    closed: bool = False
    seq: Annotated[int, Meta(ge=0)] = 0
    request: Message | None = None  # the last reset or step; neither map is ever altered
    reply: Message | None = None


class StoredPlant(msgspec.Struct):
    obs_dim: Any
    actions: Any
    inputs: Any = None
    names: Any = None
    objective: Any = None


class StoredModel(msgspec.Struct):
    format: int
    name: str
    plant: StoredPlant
    seed: int
    settings: dict[str, Any]
    pinned: list[str]  # action limits that an `open` has set
    streams: list[StoredStream]
    controller: Any  # its state, or None if it has seen nothing


def blueprint(name: str, plant: PlantDescription, seed: int, settings: Settings) -> State:
    """A model that has learned nothing, with every setting."""
    chosen = {"name": name, "plant": plant.listing(), "seed": seed, "settings": asdict(settings)}
    return {"format": FORMAT, **chosen, "pinned": [], "streams": [], "controller": None}


def checked(state: Any) -> StoredModel:
    try:
        return msgspec.convert(state, StoredModel)
    except msgspec.ValidationError as error:
        raise BadState(f"expected a stored model: {error}") from None


def read_model_file(path: Path, notes: list[str] | None = None) -> State:
    state = read_snapshot(path, notes)
    with naming_file(path):
        checked(state)
    return state
