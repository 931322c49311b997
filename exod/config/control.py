"""Settings of the Controller: what it learns from, and how freely it may act."""

from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta


@dataclass(frozen=True, kw_only=True)
class ControlSettings:
    # A Controller makes "auto" into "predictive" if it has an objective, and else into "qnet".
    learner: Literal["auto", "qnet", "predictive", "gpsarsa", "none"] = "auto"
    discount: Annotated[float, Meta(ge=0, lt=1)] = 0.98
    history: Annotated[int, Meta(ge=0, le=4)] = 0
    memory: Annotated[int, Meta(ge=1000, le=1_000_000)] = 100_000
    max_exploration: Annotated[float, Meta(ge=0, le=1)] = 1.0
    max_action_change: Annotated[float, Meta(gt=0, le=1e30)] | None = None
    # These two are shares of each actuator's range.
    max_departure: Annotated[float, Meta(ge=0, le=1)] = 1.0
    test_signal: Annotated[float, Meta(ge=0, le=0.5)] = 0.05
    smoothness: Annotated[float, Meta(ge=0.01, le=10_000)] = 1.0
