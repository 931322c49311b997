"""Settings of the tracker. None stands for a value that suits the chosen tracker."""

from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta


@dataclass(frozen=True, kw_only=True)
class TrackingSettings:
    tracker: Literal["filter", "embedding", "paper", "none"] = "filter"
    max_hidden: Annotated[int, Meta(ge=1, le=4)] = 4
    first_fit: Annotated[int, Meta(ge=100, le=5000)] | None = None
    # The paper's k, λ, ε, γ and d.
    embedding_frequencies: Annotated[int, Meta(ge=1, le=200)] | None = None
    embedding_forgetting: Annotated[float, Meta(ge=0.5, le=0.9999)] | None = None
    embedding_ridge: Annotated[float, Meta(ge=1e-4, le=1e4)] | None = None
    embedding_autocorrelation: Annotated[float, Meta(ge=0, le=100)] = 1.0
    embedding_subspace: Annotated[int, Meta(ge=1, le=8)] | None = None
