"""State as a listing of fields: nested dicts and lists of arrays, numbers, strings and None."""

from types import NoneType, UnionType
from typing import Any, ClassVar, Union, get_args, get_origin, get_type_hints

import numpy as np

State = dict[str, Any]


class Saved:
    """The fields annotated in the class body are the state. The rest follows from `__init__`.

    A field holds an array, a number, a string, None, a NamedTuple or list of those, or another
    `Saved`, which is restored in place.
    """

    def state(self) -> State:
        """A copy that shares no memory with the live object."""
        return {name: listing(getattr(self, name)) for name in saved_fields(type(self))}

    def restore(self, state: State) -> None:
        """Continue from `state`, which came from an object built with the same arguments."""
        for name, hint in saved_fields(type(self)).items():
            current = getattr(self, name)
            if isinstance(current, Saved):
                current.restore(state[name])
            else:
                setattr(self, name, rebuilt(hint, state[name]))


def saved_fields(owner: type) -> dict[str, Any]:
    hints = get_type_hints(owner)
    return {name: hint for name, hint in hints.items() if get_origin(hint) is not ClassVar}


def listing(value: Any) -> Any:
    if isinstance(value, Saved):
        return value.state()
    if isinstance(value, np.ndarray):
        return value.copy()
    if isinstance(value, np.generic):
        return value.item()
    if hasattr(value, "_asdict"):
        return {name: listing(field) for name, field in value._asdict().items()}
    if isinstance(value, list):
        return [listing(item) for item in value]
    return value


def rebuilt(hint: Any, listed: Any) -> Any:
    if listed is None:
        return None
    if isinstance(listed, np.ndarray):
        return listed.copy()
    if get_origin(hint) in (Union, UnionType):
        hint = next(option for option in get_args(hint) if option is not NoneType)
    if isinstance(listed, dict):
        fields = saved_fields(hint)
        return hint(**{name: rebuilt(field, listed[name]) for name, field in fields.items()})
    if isinstance(listed, list):
        return [rebuilt(get_args(hint)[0], item) for item in listed]
    return listed
