"""Estimates and decisions as a table's columns, named alike in results and in exports."""

import numpy as np
import polars as pl

from exod.control.decisions import Decisions
from exod.estimation.estimates import COUNT, DRIFT, EPOCH, MEAN, ONLINE, STD
from exod.numeric.arrays import Floats
from exod.policies.sources import SOURCES
from exod.replay.hindsight import Stretch
from exod.replay.play import Played
from exod.traces import Trace
from exod.traces.rows import Rows

Columns = dict[str, pl.Series]


def series(values: Floats) -> pl.Series:
    return pl.Series(np.ascontiguousarray(values), nan_to_null=True)


def numbered(name: str, matrix: Floats) -> Columns:
    return {f"{name}_{place}": series(values) for place, values in enumerate(matrix.T)}


def hidden_values(estimates: Floats, hidden: int, first: int = MEAN) -> Floats:
    """(n, hidden) means or deviations, and NaN where there is no estimate."""
    exists = np.arange(hidden) < estimates[:, COUNT, None]
    return np.where(exists, estimates[:, first : first + hidden], np.nan)


def estimate_columns(estimates: Floats, hidden: int) -> Columns:
    return {
        **numbered("exo", hidden_values(estimates, hidden)),
        **numbered("std", hidden_values(estimates, hidden, STD)),
        "epoch": series(estimates[:, EPOCH]).cast(pl.Int64),
        "drift": series(estimates[:, DRIFT]).cast(pl.Int8),
    }


def online_column(estimates: Floats) -> pl.Series:
    return series(estimates[:, ONLINE]).cast(pl.Int8)


def transition_columns(rows: Rows) -> Columns:
    return {
        **numbered("obs", rows.obs),
        **numbered("action", rows.action),
        "reward": series(rows.reward),
        **numbered("next_obs", rows.next_obs),
        "terminated": pl.Series(rows.terminated).cast(pl.Int8),
        "truncated": pl.Series(rows.truncated).cast(pl.Int8),
        **numbered("truth", rows.truth),
    }


def choice_columns(decisions: Decisions) -> Columns:
    return {
        **numbered("next_action", decisions.action),
        "probability": series(decisions.probability),
        "value": series(decisions.value),
        "value_std": series(decisions.value_std),
        "source": pl.Series(SOURCES)
        .gather(decisions.source)
        .set(series(decisions.action[:, 0]).is_null(), None),
    }


def place_columns(trace: Trace, rows: Rows) -> Columns:
    """Whose transition it is, and when."""
    columns = {}
    if trace.roles.stream:
        columns["stream"] = pl.Series(trace.streams).gather(rows.stream)
    if trace.roles.time:
        time = series(rows.time)
        moments = (time * 1e6).round().cast(pl.Int64, strict=False).cast(pl.Datetime("us"))
        columns["time"] = moments if trace.dated else time
    return columns


def result_frame(played: Played, stretch: Stretch) -> pl.DataFrame:
    hidden, logged = max(played.hidden, 1), stretch.logged
    columns = {
        "step": pl.Series(stretch.step),
        **estimate_columns(stretch.decisions.estimates, hidden),
        **numbered("smoothed", hidden_values(stretch.smoothed, hidden)),
        **numbered("smoothed_std", hidden_values(stretch.smoothed, hidden, STD)),
        **(numbered("logged", hidden_values(logged.estimates, hidden)) if logged else {}),
        "row": pl.Series(stretch.rows.row),
        **place_columns(played.trace, stretch.rows),
        **(choice_columns(stretch.decisions) if played.advises else {}),
    }
    return pl.DataFrame(columns)
