"""What a replay found, as plain values."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from exod.dynamics.responses import Response, responses
from exod.dynamics.verdicts import DRIFT_FOUND, VERDICTS
from exod.estimation.estimates import COUNT
from exod.policies.predictive import forecast as forecasts
from exod.replay.affine_map import AffineMap
from exod.replay.report.digest import Digest
from exod.replay.report.faults import Fault, Moment
from exod.replay.report.outline import Outline
from exod.traces.chain import Counts


class Effect(NamedTuple):
    """How far one step of an observed value moves when a hidden one moves by its usual amount."""

    observed: str
    hidden: int
    size: float  # in the observed value's units
    to_noise: float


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
    conclusion: str  # the name of a verdict
    advice: str | None  # what to record, if there is too little information
    responses: list[Response]
    faults: list[Fault]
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
    forecast: forecasts.Forecast | None
    forecast_reason: str | None  # why there is none
    reproduced: bool | None  # None unless this is the daemon's own log
    first_difference: int | None


def find(digest: Digest, against: forecasts.Comparison) -> Findings:
    played, mean = digest.played, digest.totals.mean
    trace, final = played.trace, played.controller.tracker.prior()
    hidden = int(final[COUNT])
    error, blind_error = mean("error"), mean("blind_error")
    verdict = VERDICTS[DRIFT_FOUND if mean("smoothed_drift") else digest.last_verdict]
    return Findings(
        name=trace.name,
        counts=trace.counts,
        streams=len(trace.streams),
        columns=trace.roles.filled(),
        notes=trace.notes,
        fitted=played.controller.tracker.fits > 0,
        drift=verdict == VERDICTS[DRIFT_FOUND],
        conclusion=verdict.name,
        advice=verdict.advice,
        responses=responses(
            played.controller.tracker.model, trace.roles.obs + (trace.roles.action or ["action"])
        ),
        faults=digest.faults.faults(),
        hidden=hidden,
        first_estimate=digest.first_estimate,
        first_drift=digest.first_drift,
        drift_share=mean("drift"),
        error_cut=1 - error / blind_error if hidden and error and blind_error else None,
        effects=effects(digest, hidden),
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
        forecast=against.forecast,
        forecast_reason=against.reason,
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
        found += map(
            Effect, names, [index] * len(names), sizes.tolist(), ratios.tolist(), strict=True
        )
    # Stage 1 alone has no model of how the hidden variable acts, and every size is 0.
    return sorted(found, key=lambda e: -e.to_noise) if any(e.size for e in found) else []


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
