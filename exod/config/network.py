"""Settings of the Q-network."""

from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta


@dataclass(frozen=True, kw_only=True)
class NetworkSettings:
    update_rule: Literal["q", "faql", "ruql"] = "q"
    faql_beta: Annotated[float, Meta(gt=0, le=1)] = 0.1
