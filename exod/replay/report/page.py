"""The report: one HTML page that fetches nothing and runs no script."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from exod.policies.predictive.forecast import Comparison
from exod.replay.report.charts import Chart, charts
from exod.replay.report.comparison_charts import comparison_charts
from exod.replay.report.digest import Digest
from exod.replay.report.findings import Findings
from exod.replay.report.outline import Outline
from exod.replay.report.wording import Account
from exod.replay.writing import replacing

LISTED_STREAMS = 100
LISTED_EFFECTS = 24


class Section(NamedTuple):
    title: str
    steps_per_point: int
    charts: list[Chart]


def write_report(
    path: Path, digest: Digest, findings: Findings, account: Account, comparison: Comparison
) -> None:
    plant, (*_, log, simulated) = digest.played.controller.plant, comparison
    pages = Environment(
        loader=PackageLoader("exod.replay.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    page = pages.get_template("page.html").render(
        findings=findings,
        account=account,
        comparison=comparison_charts(plant, log, simulated) if log and simulated else [],
        effects=findings.effects[:LISTED_EFFECTS] if findings.hidden else [],
        streams=[*stream_rows(digest)] if findings.streams > 1 else [],
        sections=[
            Section(
                title, outline.steps_per_point, charts(outline, findings, digest.played.trace.dated)
            )
            for title, outline in views(digest)
        ],
    )
    with replacing(path) as draft:
        draft.write_text(page, "utf-8", "backslashreplace")


def views(digest: Digest) -> Iterator[tuple[str, Outline]]:
    names = digest.played.trace.streams
    for stream, outline in digest.outlines.items():
        prefix = f"{names[stream]}: " if len(names) > 1 else ""
        yield f"{prefix}The whole log", outline
        if close_up := digest.close_ups.get(stream):
            yield f"{prefix}The last {close_up.seen - close_up.start:,} steps", close_up


def stream_rows(digest: Digest) -> Iterator[dict[str, Any]]:
    """The longest streams."""
    mean = digest.totals.mean
    for stream in np.argsort(-digest.lengths, kind="stable")[:LISTED_STREAMS].tolist():
        error, blind_error = mean("error", stream), mean("blind_error", stream)
        yield {
            "name": digest.played.trace.streams[stream],
            "transitions": digest.lengths[stream],
            "drift": mean("drift", stream),
            "error_cut": 1 - error / blind_error if error and blind_error else None,
            "reward": mean("reward", stream),
        }
