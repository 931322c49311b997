"""Track the hidden variable that makes a plant drift, and control the plant with it."""

from exod.errors import ExodError, InputError, NotReady

# Lazy, so that a command that needs no numba does not wait for it.
lazy from exod.config import Settings
lazy from exod.control.controller import Controller
lazy from exod.control.decisions import Decision
lazy from exod.plant.samples import Sample

__all__ = ["Controller", "Decision", "ExodError", "InputError", "NotReady", "Sample", "Settings"]
