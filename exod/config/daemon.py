"""Settings of the daemon, and the file that holds them beside the models' settings."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

from exod.config import Settings, override
from exod.errors import InputError, unknown_name

MAX_SHARDS = 1024


@dataclass(frozen=True, kw_only=True)
class DaemonSettings:
    bind: str = "tcp://127.0.0.1:5570"
    publish: str = "tcp://127.0.0.1:5571"
    metrics: str = "127.0.0.1:9570"
    expose_metrics: bool = False
    state: str | None = None
    secret_key: str | None = None
    client_keys: str | None = None
    shard: str = "0/1"
    max_streams: Annotated[int, Meta(ge=1)] = 100_000
    max_memory_mb: Annotated[int, Meta(ge=1)] = 4096
    max_metric_streams: Annotated[int, Meta(ge=0, le=10_000)] = 100
    idle_seconds: Annotated[float, Meta(gt=0)] = 900.0
    spin_ms: Annotated[float, Meta(ge=0, le=100)] = 2.0
    checkpoint_every: Annotated[int, Meta(ge=1)] = 5000
    history_mb: Annotated[float, Meta(ge=0, le=1e9)] = 4096.0

    def shard_numbers(self) -> tuple[int, int]:
        """This daemon's index, and the number of shards."""
        match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", self.shard)
        if not match or not int(match[1]) < int(match[2]) <= MAX_SHARDS:
            raise InputError(f"shard: expected INDEX/COUNT, such as 0/3 to 2/3, got {self.shard!r}")
        return int(match[1]), int(match[2])


def daemon_settings(path: Path | None, flags: Mapping[str, Any]) -> tuple[DaemonSettings, Settings]:
    """The daemon's settings and those for new models. Flags override the file."""
    values = (read_file(path) if path else {}) | dict(flags)
    own, models = ({field.name for field in fields(group)} for group in (DaemonSettings, Settings))
    for name in values.keys() - own - models:
        raise unknown_name("setting", name, own | models)
    return (
        override(DaemonSettings(), {name: values[name] for name in values.keys() & own}),
        override(Settings(), {name: values[name] for name in values.keys() & models}),
    )


def read_file(path: Path) -> dict[str, Any]:
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read the settings file {path}: {error}") from None
    for name, value in values.items():
        if isinstance(value, dict):
            raise InputError(f"{path}: remove the heading [{name}]; settings are not in tables")
    return values
