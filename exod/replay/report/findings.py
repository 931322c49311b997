"""What a replay found, as plain values."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from exod.estimation.estimates import COUNT, DRIFT
from exod.replay.affine_map import AffineMap
from exod.replay.report.digest import Digest
from exod.replay.report.outline import Outline
from exod.replay.report.rival import lag_explains
from exod.traces.chain import Counts
from exod.traces.rows import joined


class Effect(NamedTuple):
    """How far one step of an observed value moves when a hidden one moves by its usual amount."""

    observed: str
    hidden: int
    size: float  # in the observed value's units
    to_noise: float


class Moment(NamedTuple):
    step: int
    time: float | None


class Swing(NamedTuple):
    """The quickest passage of a stream's first hidden value across most of its range."""

    stream: str
    start: Moment
    end: Moment
    crossings: int  # how many such passages there are


class Comparison(NamedTuple):
    truth: str
    causal: AffineMap | None
    smoothed: AffineMap | None


@dataclass
class Findings:
    name: str
    counts: Counts
    streams: int
    columns: dict[str, list[str]]
    notes: list[str]
    fitted: bool  # False if the tracker is off, or found nothing to model
    drift: bool  # in hindsight
    may_be_lag: bool  # the plant's slow response to its actions would explain it as well
    hidden: int
    first_estimate: int | None  # a step; where the estimate's meaning has changed, the last such
    first_drift: int | None
    drift_share: float | None  # of the steps after warm-up
    error_cut: float | None  # the share of the squared prediction error that the estimate removes
    effects: list[Effect]
    swing: Swing | None
    comparisons: list[Comparison]
    reward: float | None
    agreement: float | None  # these three are over the log's second half
    value: float | None
    value_std: float | None
    reproduced: bool | None  # None unless this is the daemon's own log
    first_difference: int | None


def find(digest: Digest) -> Findings:
    played, mean = digest.played, digest.totals.mean
    trace, final = played.trace, played.controller.tracker.prior()
    hidden = int(final[COUNT])
    error, blind_error = mean("error"), mean("blind_error")
    acting = effects(digest, hidden)
    may_be_lag = bool(acting) and is_lag(digest, acting[0])
    return Findings(
        name=trace.name,
        counts=trace.counts,
        streams=len(trace.streams),
        columns=trace.roles.filled(),
        notes=trace.notes,
        fitted=played.controller.tracker.fits > 0,
        drift=bool(hidden and not may_be_lag and (final[DRIFT] or mean("smoothed_drift"))),
        may_be_lag=may_be_lag,
        hidden=hidden,
        first_estimate=digest.first_estimate,
        first_drift=digest.first_drift,
        drift_share=mean("drift"),
        error_cut=1 - error / blind_error if hidden and error and blind_error else None,
        effects=acting,
        swing=swing(trace.streams, digest.outlines) if hidden else None,
        comparisons=[
            Comparison(name, causal.map(), smoothed.map())
            for name, causal, smoothed in zip(
                trace.roles.truth, digest.causal_fits, digest.smoothed_fits, strict=True
            )
        ],
        reward=mean("reward"),
        agreement=mean("agreement"),
        value=mean("value"),
        value_std=mean("value_std"),
        reproduced=digest.first_difference is None if played.logged else None,
        first_difference=digest.first_difference,
    )


def effects(digest: Digest, hidden: int) -> list[Effect]:
    """Largest first: sampled steps, predicted with a value one deviation up and one down."""
    controller, names = digest.played.controller, digest.played.trace.roles.obs
    cuts = [controller.obs_dim, controller.obs_dim + controller.actions.dim]
    obs, action, exo = map(np.ascontiguousarray, np.hsplit(np.vstack(digest.samples), cuts))
    found: list[Effect] = []
    for index, nudge in enumerate(np.diag(exo.std(axis=0))[:hidden]):
        up, down = (controller.tracker.predict(obs, action, exo + by)[0] for by in (nudge, -nudge))
        sizes = np.sqrt(np.mean((up - down) ** 2, axis=0)) / 2
        ratios = sizes / np.maximum(controller.tracker.noise_std, np.finfo(np.float32).tiny)
        found += map(Effect, names, [index] * len(names), sizes.tolist(), ratios.tolist())
    # Stage 1 alone has no model of how the hidden variable acts, and every size is 0.
    return sorted(found, key=lambda e: -e.to_noise) if any(e.size for e in found) else []


def is_lag(digest: Digest, effect: Effect) -> bool:
    """The tracker judges by its bounded sample; the rival sees the log's unbroken start."""
    tracker = digest.played.controller.tracker
    observed = digest.played.trace.roles.obs.index(effect.observed)
    return bool(tracker.model.own_lag) or lag_explains(tracker, joined(digest.opening), observed)


def swing(names: list[str], outlines: dict[int, Outline]) -> Swing | None:
    stream, outline = next(iter(outlines.items()))
    low, high = outline.low["smoothed"][:, 0], outline.high["smoothed"][:, 0]
    if np.isnan(low).any():
        return None
    least, most = np.quantile(low, 0.02), np.quantile(high, 0.98)
    bottom, top = least + np.array([0.25, 0.75]) * (most - least)
    side = (high > top).astype(int) - (low < bottom)
    if ((high > top) & (low < bottom)).any():
        return None  # it crosses within one point, too often to count
    visits = np.flatnonzero(side)
    crossed = np.flatnonzero(np.diff(side[visits]))
    if not len(crossed):
        return None
    quickest = crossed[np.argmin(np.diff(visits)[crossed])]
    start, end = (moment(outline, point) for point in visits[quickest : quickest + 2])
    return Swing(names[stream], start, end, len(crossed))


def moment(outline: Outline, point: int) -> Moment:
    time = float(outline.low["time"][point, 0]) if outline.is_timed() else None
    return Moment(int(outline.low["step"][point, 0]), time)


def as_plain(value: Any) -> Any:
    """Findings as JSON would hold them."""
    if isinstance(value, Findings | Counts):
        return as_plain(vars(value))
    if hasattr(value, "_asdict"):
        return as_plain(value._asdict())
    if isinstance(value, dict):
        return {key: as_plain(item) for key, item in value.items()}
    return [as_plain(item) for item in value] if isinstance(value, list) else value
