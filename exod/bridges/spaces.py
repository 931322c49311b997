"""Gymnasium's spaces as exod's flat vectors and action values, and back."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import NDArray

from exod.errors import InputError
from exod.plant.grid import Axis


def observation_size(space: Space[Any]) -> int:
    if not space.is_np_flattenable:
        raise InputError(f"the observation space {space} is no vector of fixed length")
    return spaces.flatdim(space)


def observation_vector(space: Space[Any], observation: Any) -> NDArray[np.float64]:
    """Parts are joined in order, and a discrete part becomes one-hot."""
    return np.array(spaces.flatten(space, observation), dtype=np.float64)


def action_axes(space: Space[Any]) -> list[Axis]:
    match space:
        case spaces.Box():
            whole = not np.issubdtype(space.low.dtype, np.floating)
            bounds = zip(space.low.flat, space.high.flat, strict=True)
            return [Axis(float(low), float(high), whole) for low, high in bounds]
        case spaces.Discrete():
            return [choices(space.start, space.n)]
        case spaces.MultiDiscrete():
            return list(map(choices, space.start.flat, space.nvec.flat, strict=True))
        case spaces.MultiBinary():
            return [choices(0, 2)] * spaces.flatdim(space)
        case spaces.Tuple():
            return [axis for part in space for axis in action_axes(part)]
        case spaces.Dict():
            return [axis for part in space.values() for axis in action_axes(part)]
    raise InputError(f"the action space {space} is neither discrete nor a box")


def choices(start: Any, count: Any) -> Axis:
    return Axis(int(start), int(start) + int(count) - 1, choice=True)


def action_vector(space: Space[Any], action: Any) -> NDArray[np.float64]:
    """An environment's action as numbers, one for each of `action_axes`."""
    match space:
        case spaces.Tuple():
            return np.concatenate(list(map(action_vector, space, action, strict=True)))
        case spaces.Dict():
            return np.concatenate([action_vector(space[name], action[name]) for name in space])
    return np.asarray(action, dtype=np.float64).ravel()


def native_action(space: Space[Any], value: Any) -> Any:
    """An action's value in the form that the environment takes."""
    return take(space, iter(np.ravel(value).tolist()))


def take(space: Space[Any], numbers: Iterator[float]) -> Any:
    match space:
        case spaces.Discrete():
            return round(next(numbers))
        case spaces.Tuple():
            return tuple(take(part, numbers) for part in space)
        case spaces.Dict():
            return {name: take(part, numbers) for name, part in space.items()}
    shape = space.shape or ()
    return np.array(list(islice(numbers, math.prod(shape))), space.dtype).reshape(shape)
