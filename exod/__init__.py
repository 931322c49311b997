"""Track the hidden variable that makes a plant drift, and control the plant with it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from exod.errors import ExodError, InputError, NotReady

if TYPE_CHECKING:
    from exod.config import Settings
    from exod.control.controller import Controller
    from exod.control.decisions import Decision
    from exod.plant.samples import Sample

__all__ = ["Controller", "Decision", "ExodError", "InputError", "NotReady", "Sample", "Settings"]

# Imported on first use, so that a command that needs no numba does not wait for it.
_HOMES = {
    "Controller": "exod.control.controller",
    "Decision": "exod.control.decisions",
    "Sample": "exod.plant.samples",
    "Settings": "exod.config",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'exod' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
