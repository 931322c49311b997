"""Brings whatever an earlier exod stored up to the present format.

A change to the core raises FORMAT, and adds a step to each table below. A change to a learned part
raises its VERSION, and may add a step to `parts.STEPS`; without one, the Controller refits that
part. Steps spell out the old names and numbers, and import none from the code that they outlive.
"""

from collections.abc import Callable
from dataclasses import fields
from typing import Any

from exod.config import Settings
from exod.errors import InputError
from exod.numeric.saved import BadState, State
from exod.storage.migrations import format_1, parts

Steps = dict[int, Callable[[State], State]]  # from each format to the next

MODEL_STEPS: Steps = {1: format_1.model}
CONTROLLER_STEPS: Steps = {1: format_1.controller}


def upgraded(stored: Any, notes: list[str] | None = None) -> Any:
    """`stored`, with any model or Controller's state in it upgraded. `notes` gains what changed."""
    notes = [] if notes is None else notes
    try:
        return upgraded_within(stored, notes)
    except (KeyError, IndexError, TypeError, AttributeError, ValueError) as error:
        cause = error if isinstance(error, InputError) else repr(error)
        raise BadState(f"it cannot be upgraded: {cause}") from None


def upgraded_within(stored: Any, notes: list[str]) -> Any:
    if isinstance(stored, list):
        return [upgraded_within(item, notes) for item in stored]
    if not isinstance(stored, dict):
        return stored
    if {"name", "settings", "streams", "controller"} <= stored.keys():
        model = without_retired_settings(in_present_format(stored, MODEL_STEPS, notes), notes)
        return model | {"controller": upgraded_within(model["controller"], notes)}
    if {"core", "parts"} <= stored.keys() or stored.keys() >= format_1.CONTROLLER_KEYS:
        state = in_present_format(stored, CONTROLLER_STEPS, notes)
        converted = {name: parts.converted(name, p, notes) for name, p in state["parts"].items()}
        return state | {"parts": converted}
    return {key: upgraded_within(value, notes) for key, value in stored.items()}


def in_present_format(stored: State, steps: Steps, notes: list[str]) -> State:
    while (version := stored.get("format", 1)) in steps:
        stored = steps[version](stored) | {"format": version + 1}
        if (note := f"format {version} was converted") not in notes:
            notes.append(note)
    return stored


def without_retired_settings(model: State, notes: list[str]) -> State:
    known, settings = {field.name for field in fields(Settings)}, model["settings"]
    notes += [f"the setting {key!r} is retired" for key in settings if key not in known]
    return model | {"settings": {key: settings[key] for key in settings if key in known}}
