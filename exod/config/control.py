"""Settings of the Controller: what it learns from, and how freely it may act."""

from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta


@dataclass(frozen=True, kw_only=True)
class ControlSettings:
    learner: Literal["qnet", "gpsarsa", "none"] = "qnet"
    discount: Annotated[float, Meta(ge=0, lt=1)] = 0.98
    history: Annotated[int, Meta(ge=0, le=4)] = 0
    memory: Annotated[int, Meta(ge=1000, le=1_000_000)] = 100_000
    max_exploration: Annotated[float, Meta(ge=0, le=1)] = 1.0
    max_action_change: Annotated[float, Meta(gt=0, le=1e30)] | None = None
