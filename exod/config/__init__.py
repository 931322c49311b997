"""Settings: one flat set of keys, shared by the settings file, `open` and the Python API."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any

import msgspec

from exod.config.control import ControlSettings
from exod.config.gp import GPSettings
from exod.config.network import NetworkSettings
from exod.config.tracking import TrackingSettings
from exod.errors import InputError, unknown_name


@dataclass(frozen=True, kw_only=True)
class Settings(ControlSettings, TrackingSettings, NetworkSettings, GPSettings):
    """Everything that shapes a model."""


def override[Group](base: Group, changes: Mapping[str, Any]) -> Group:
    """A copy of the settings dataclass `base`, with `changes` checked and applied."""
    group: Any = base
    known = {field.name for field in fields(group)}
    for name in changes:
        if name not in known:
            raise unknown_name("setting", name, known)
    try:
        return msgspec.convert(asdict(group) | dict(changes), type(base), strict=False)
    except msgspec.ValidationError as error:
        problem, _, path = str(error).partition(" - at `$.")
        raise InputError(f"setting {path.rstrip('`')!r}: {problem}") from None
