"""Resets and steps, from Python values to rows of numbers.

A row is [stream, kind, reward, obs, action, next_obs, fallback, setpoints]. Types, lengths and
numbers are checked here. What depends on a stream's past is left to the Controller.
"""

import struct
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from exod.errors import InputError
from exod.numeric.arrays import Floats
from exod.numeric.compile import lean_kernel
from exod.plant.transitions import REWARDED, TERMINATED, TRUNCATED
from exod.plant.values import MAX_MAGNITUDE, flag, number, reading, vector

STREAM, KIND, REWARD, OBS = range(4)

# Bits of KIND, beside TERMINATED, TRUNCATED and REWARDED.
RESET = 256
HAS_OBS = 512
HAS_ACTION = 1024
HAS_MISSING = 2048  # the numbers have been checked, and any NaN is a missing reading
HAS_FALLBACK = 4096
HAS_SETPOINTS = 8192

FLAG_VALUES = {None: 0, False: 0, True: 1}


class Sample(NamedTuple):
    """One reset or step of one stream. A reset's observation goes in `next_obs`."""

    stream: int
    next_obs: Any
    reward: Any = None
    terminated: Any = False
    truncated: Any = False
    obs: Any = None
    action: Any = None
    allowed: Any = None
    is_reset: bool = False
    setpoints: Any = None
    fallback: Any = None


class RowFormat:
    def __init__(self, obs_dim: int, action_dim: int, targets: int) -> None:
        self.obs_dim, self.action_dim, self.targets = obs_dim, action_dim, targets
        self._starts = np.cumsum([OBS, obs_dim, action_dim, obs_dim, action_dim])
        self.width = int(self._starts[-1]) + targets
        self._pack = struct.Struct(f"{self.width}d").pack
        self._no_obs, self._no_action = [0.0] * obs_dim, [0.0] * action_dim
        self._no_ending = [0.0] * (action_dim + targets)

    def pack(self, sample: tuple[Any, ...]) -> bytes:
        """The row for a tuple with the fields of a Sample."""
        try:
            return self._pack_plain(sample)
        except struct.error, TypeError, KeyError, OverflowError:
            return self._pack_plain(self.checked(Sample(*sample)), HAS_MISSING)

    def _pack_plain(self, sample: tuple[Any, ...], kind: int = 0) -> bytes:
        """The quick way, for the usual forms. `struct` refuses whatever is not a number."""
        (
            stream,
            next_obs,
            reward,
            terminated,
            truncated,
            obs,
            action,
            _,
            is_reset,
            setpoints,
            fallback,
        ) = sample
        kind += TERMINATED * FLAG_VALUES[terminated] + TRUNCATED * FLAG_VALUES[truncated]
        kind += RESET * is_reset
        if reward is None:
            reward = 0.0
        else:
            kind += REWARDED
        if obs is None:
            obs = self._no_obs
        else:
            kind += HAS_OBS
            obs = listed(obs, self.obs_dim)
        if action is None:
            action = self._no_action
        else:
            kind += HAS_ACTION
            action = listed(action, self.action_dim)
        ending = self._no_ending
        if fallback is not None:
            kind += HAS_FALLBACK
            ending = listed(fallback, self.action_dim) + ending[self.action_dim :]
        if setpoints is not None:
            kind += HAS_SETPOINTS
            ending = ending[: self.action_dim] + listed(setpoints, self._target_count())
        next_obs = listed(next_obs, self.obs_dim)
        return self._pack(stream, kind, reward, *obs, *action, *next_obs, *ending)

    def _target_count(self) -> int:
        if not self.targets:
            raise InputError(
                "setpoints: the plant has no targets; give an `objective` when it is opened"
            )
        return self.targets

    def checked(self, sample: Sample) -> Sample:
        """`sample` in the usual forms, or an error that names the field at fault."""
        obs, action, reward = sample.obs, sample.action, sample.reward
        setpoints, fallback = sample.setpoints, sample.fallback
        return sample._replace(
            stream=int(number("stream", sample.stream)),
            next_obs=vector(
                "obs" if sample.is_reset else "next_obs", sample.next_obs, self.obs_dim, reading
            ),
            reward=None if reward is None else number("reward", reward),
            terminated=flag("terminated", sample.terminated),
            truncated=flag("truncated", sample.truncated),
            obs=None if obs is None else vector("obs", obs, self.obs_dim, reading),
            action=None if action is None else vector("action", action, self.action_dim),
            fallback=None if fallback is None else vector("fallback", fallback, self.action_dim),
            setpoints=(
                None if setpoints is None else vector("setpoints", setpoints, self._target_count())
            ),
        )

    def unpack(self, row: Floats) -> Sample:
        """The numbers in a row, as a sample, for naming a fault."""
        _, obs, action, next_obs, fallback, setpoints = np.split(row, self._starts)
        is_reset = bool(int(row[KIND]) & RESET)
        if int(row[KIND]) & HAS_MISSING:
            obs, next_obs = np.nan_to_num([obs, next_obs])
        wanted = setpoints if self.targets else None
        return Sample(0, next_obs, row[REWARD], 0, 0, obs, action, None, is_reset, wanted, fallback)

    def rows(self, count: int, columns: Sample) -> Floats:
        """`count` steps, from a Sample whose fields are arrays with a row for each."""
        kind = np.full((count, 1), HAS_OBS + HAS_ACTION + REWARDED * (columns.reward is not None))
        kind += TERMINATED * (column("terminated", columns.terminated, count, 1) != 0)
        kind += TRUNCATED * (column("truncated", columns.truncated, count, 1) != 0)
        kind += HAS_FALLBACK * (columns.fallback is not None)
        kind += HAS_SETPOINTS * (columns.setpoints is not None and bool(self._target_count()))
        obs, next_obs = (
            readings_column(name, getattr(columns, name), count, self.obs_dim)
            for name in ("obs", "next_obs")
        )
        parts = [
            column("streams", columns.stream, count, 1),
            kind,
            column("reward", columns.reward, count, 1),
            obs.filled(0.0),
            column("action", columns.action, count, self.action_dim),
            next_obs.filled(0.0),
            column("fallback", columns.fallback, count, self.action_dim),
            column("setpoints", columns.setpoints, count, self.targets),
        ]
        rows = np.concatenate(parts, axis=1, out=np.empty((count, self.width)))
        if obs.mask.any() or next_obs.mask.any():
            sound = np.abs(rows).max(axis=1, keepdims=True) <= MAX_MAGNITUDE
            rows[:, KIND] += HAS_MISSING * sound[:, 0]
            rows[:, OBS : OBS + self.obs_dim][obs.mask & sound] = np.nan
            rows[:, self._starts[2] : self._starts[3]][next_obs.mask & sound] = np.nan
        return rows


def listed(value: Any, length: int) -> list[Any]:
    if type(value) is not list:
        value = value.tolist() if type(value) is np.ndarray and value.ndim == 1 else [value]
    if len(value) != length:
        raise TypeError
    return value


def column(name: str, values: ArrayLike | None, count: int, width: int) -> Floats:
    if values is None:
        return np.zeros((count, width))
    try:
        array = np.asarray(values).astype(np.float64, casting="same_kind", copy=False)
    except TypeError, ValueError:
        raise InputError(f"{name}: expected an array of numbers") from None
    if array.shape != (count, width) and (array.shape, width) != ((count,), 1):
        raise InputError(f"{name}: expected the shape {(count, width)}, got {array.shape}")
    return array.reshape(count, width)


def readings_column(name: str, values: Any, count: int, width: int) -> Any:
    """A masked array. A missing reading is masked, or is None."""
    missing = np.ma.getmask(values)
    with suppress(ValueError):
        if (array := np.asarray(values)).dtype == object:
            missing = np.equal(array, np.array(None))
            values = np.where(missing, 0.0, array).tolist()
    numbers = column(name, values, count, width)
    return np.ma.MaskedArray(
        numbers, missing.reshape(count, width) if missing.ndim else np.ma.nomask
    )


@lean_kernel
def within_limit(row: Floats) -> bool:
    """`RowFormat.checked` names the number that is not."""
    within = True
    for value in row:
        within &= abs(value) <= MAX_MAGNITUDE
    return within or bool(int(row[KIND]) & HAS_MISSING)
