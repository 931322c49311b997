"""Settings of GPSARSA and GPTD."""

from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta


@dataclass(frozen=True, kw_only=True)
class GPSettings:
    gp_dictionary: Annotated[int, Meta(ge=8, le=1024)] = 256
    gp_novelty: Annotated[float, Meta(ge=1e-5, le=0.5)] = 1e-3
    gp_window: Annotated[int, Meta(ge=200, le=20_000)] = 8000
    gp_trace: Annotated[float, Meta(ge=0, le=1)] = 0.5
    gp_exploration: Literal["epsilon", "variance", "ucb", "sampling"] = "epsilon"
    gp_optimism: Annotated[float, Meta(ge=0, le=100)] = 2.0
