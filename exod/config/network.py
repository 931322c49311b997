"""Settings of the Q-network."""

from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta


@dataclass(frozen=True, kw_only=True)
class NetworkSettings:
    width: Annotated[int, Meta(ge=8, le=256)] = 64
    batch_size: Annotated[int, Meta(ge=8, le=256)] = 32
    learning_rate: Annotated[float, Meta(gt=0, le=0.1)] = 1e-3
    updates: Annotated[float, Meta(gt=0, le=64)] | None = None  # a step; None starts high and falls
    planning: bool = True
    min_exploration: Annotated[float, Meta(ge=0, le=1)] = 0.001
    update_rule: Literal["q", "faql", "ruql"] = "q"
    faql_beta: Annotated[float, Meta(gt=0, le=1)] = 0.1
