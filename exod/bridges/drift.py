"""A Gymnasium wrapper that makes one of an environment's parameters drift."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, SupportsFloat

import gymnasium
from gymnasium.envs.classic_control import CartPoleEnv

from exod.errors import InputError, unknown_name

DEFAULT_PERIOD = 200 * math.pi  # the papers' sin(t/100)


@dataclass(frozen=True)
class Drift:
    """`name` moves within `bounds`, which default to half its own value either side.

    It follows a sine of `period` steps, or `series`, one value a step, rescaled and looped.
    `shift` starts it that fraction of the way round. A dotted name reaches into attributes and
    arrays, as in `model.opt.gravity.2`.
    """

    name: str
    bounds: tuple[float, float] | None = None
    period: float = DEFAULT_PERIOD
    shift: float = 0.0
    series: Sequence[float] | None = None

    def __post_init__(self) -> None:
        if not 0 < self.period < math.inf:
            raise InputError(f"the drift's period must be above 0 steps, not {self.period}")
        if self.bounds and not all(map(math.isfinite, self.bounds)):
            raise InputError(f"the drift's bounds must be finite, not {self.bounds}")
        series = self.series
        if series is not None and not (all(map(math.isfinite, series)) and len(set(series)) > 1):
            raise InputError("the drift's series must be a column of finite numbers that vary")


def parse_drift(text: str, period: float | None, series: Sequence[float] | None) -> Drift:
    """From NAME, or NAME=LOW:HIGH."""
    name, equals, bounds = text.partition("=")
    try:
        low, high = map(float, bounds.split(":")) if equals else (0.0, 0.0)
    except ValueError:
        raise InputError(f"--drift: expected NAME or NAME=LOW:HIGH, got {text!r}") from None
    period = DEFAULT_PERIOD if period is None else period
    return Drift(name.strip(), (low, high) if equals else None, period, series=series)


class Drifting(gymnasium.Wrapper[Any, Any, Any, Any], gymnasium.utils.RecordConstructorArgs):
    """The drift keeps its own time across episodes. `info["hidden"]` is the value that acted."""

    def __init__(self, env: gymnasium.Env[Any, Any], drift: Drift) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self, drift=drift)
        super().__init__(env)
        self.drift = drift
        self.t = 0
        self.owner, self.key, value = locate(env.unwrapped, drift.name)
        if drift.bounds is None and value == 0:
            raise InputError(f"{drift.name} is 0, so give its bounds, as in {drift.name}=-1:1")
        self.low, self.high = drift.bounds or (0.5 * value, 1.5 * value)
        self.fractions = None if drift.series is None else rescaled(drift.series)

    def hidden(self) -> float:
        if self.fractions is None:
            turns = self.t / self.drift.period + self.drift.shift
            fraction = 0.5 + 0.5 * math.sin(math.tau * turns)
        else:
            length = len(self.fractions)
            fraction = self.fractions[(self.t + int(self.drift.shift * length)) % length]
        return self.low + (self.high - self.low) * fraction

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        hidden = self.apply()
        observation, info = self.env.reset(seed=seed, options=options)
        return observation, info | {"hidden": hidden}

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        hidden = self.apply()
        observation, reward, terminated, truncated, info = self.env.step(action)
        self.t += 1
        return observation, reward, terminated, truncated, info | {"hidden": hidden}

    def apply(self) -> float:
        hidden = self.hidden()
        if isinstance(self.key, int):
            self.owner[self.key] = hidden
        else:
            setattr(self.owner, self.key, hidden)
        if isinstance(self.owner, CartPoleEnv):
            refresh_cart_pole(self.owner, self.key)
        return hidden


def refresh_cart_pole(env: CartPoleEnv, changed: str | int) -> None:
    # CartPole works these out once, so a new mass or length would otherwise act in part or not.
    if changed in ("masscart", "masspole", "length"):
        env.total_mass = env.masspole + env.masscart
        env.polemass_length = env.masspole * env.length


def rescaled(series: Sequence[float]) -> list[float]:
    low, high = min(series), max(series)
    return [float((value - low) / (high - low)) for value in series]


def locate(env: object, path: str) -> tuple[Any, str | int, float]:
    """The object that holds the parameter, its key there, and its present value."""
    value: Any = env
    for part in path.split("."):
        owner = value
        key = int(part) if part.isdecimal() else part
        try:
            value = owner[key] if isinstance(key, int) else getattr(owner, key)
        except AttributeError, LookupError, TypeError:
            raise unknown_name("parameter", part, parameters(owner)) from None
    if not is_number(value):
        raise InputError(f"parameter {path!r} holds a {type(value).__name__}, not a number")
    return owner, key, float(value)


def parameters(owner: object) -> list[str]:
    fields = {**vars(type(owner)), **getattr(owner, "__dict__", {})}
    return [name for name, value in fields.items() if is_number(value) and name[0] != "_"]


def is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)
