"""What the user calls the observed values and the actions."""

import reprlib
from typing import Any

from msgspec import Struct

from exod.errors import InputError
from exod.plant.values import keys_of, plain
from exod_protocol.messages import name_problem


class Names(Struct):
    obs: list[str]
    actions: list[str]


def names_of(value: Any, obs_dim: int, action_dim: int) -> Names:
    given = keys_of("names", value, Names.__struct_fields__)
    return Names(
        checked_names("names.obs", given.get("obs", numbered("obs", obs_dim)), obs_dim),
        checked_names(
            "names.actions", given.get("actions", numbered("action", action_dim)), action_dim
        ),
    )


def numbered(stem: str, count: int) -> list[str]:
    return [f"{stem}_{place}" for place in range(count)]


def checked_names(key: str, value: Any, count: int) -> list[str]:
    names = names if isinstance(names := plain(value), list) else [names]
    if len(names) != count:
        raise InputError(f"{key}: expected {count} name{'s' * (count != 1)}, got {len(names)}")
    for place, name in enumerate(names):
        if problem := name_problem(name):
            raise InputError(f"{key}[{place}]: {problem}, got {reprlib.repr(name)}")
        if name in names[:place]:
            raise InputError(f"{key}: expected each name once, got {reprlib.repr(name)} twice")
    return list(names)
