"""Settings of the tracker."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class TrackingSettings:
    tracker: Literal["filter", "embedding", "paper", "none"] = "filter"
