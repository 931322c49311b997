"""A stream's outline as SVG charts. They hold no text of the user's: the page adds the names."""

from collections.abc import Iterator
from io import StringIO
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from exod.numeric.arrays import Floats
from exod.replay.affine_map import AffineMap
from exod.replay.report.findings import Findings
from exod.replay.report.outline import Outline
from exod.replay.report.style import BLACK, BLUE, FLAG, GREY, ORANGE, STYLE

MAX_ACTION_CHARTS = 4


class Chart(NamedTuple):
    title: str
    legend: list[tuple[str, str]]  # a colour and its meaning
    svg: str


class Canvas:
    """One chart, on the axis that all of an outline's charts share."""

    def __init__(self, outline: Outline, dated: bool, height: float = 1.7) -> None:
        self.outline = outline
        self.legend: list[tuple[str, str]] = []
        self.figure = Figure(figsize=(10, height))
        self.axes: Axes = self.figure.add_axes((0.07, 0.42 / height, 0.91, 1 - 0.58 / height))
        self.x: Any = outline.mean("time" if outline.is_timed() else "step")[:, 0]
        if outline.is_timed() and dated:
            has_day = self.x[0] > 365 * 86_400
            self.x = (self.x * 1e6).astype("datetime64[us]")
            dates: Any = (AutoDateLocator, ConciseDateFormatter)
            self.axes.xaxis.set_major_locator(locator := dates[0]())
            self.axes.xaxis.set_major_formatter(dates[1](locator, show_offset=has_day))
        else:
            self.axes.ticklabel_format(axis="x", useOffset=True)
            self.axes.set_xlabel("time" if outline.is_timed() else "step", loc="right", labelpad=1)
        self.axes.set_xlim(self.x[0], self.x[-1])

    def line(self, values: Floats, colour: str, meaning: str) -> None:
        if np.isfinite(values).any():
            self.axes.plot(self.x, values, color=colour)
            self.legend.append((colour, meaning))

    def band(self, low: Floats, high: Floats, colour: str) -> None:
        self.axes.fill_between(self.x, low, high, color=colour, alpha=0.18, linewidth=0)

    def curve(self, name: str, part: int, colour: str, meaning: str) -> None:
        """The mean in each point, shaded from its least to its greatest value."""
        if self.outline.steps_per_point > 1:
            self.band(self.outline.low[name][:, part], self.outline.high[name][:, part], colour)
        self.line(self.outline.mean(name)[:, part], colour, meaning)

    def flags(self) -> None:
        if (flagged := self.outline.high["drift"][:, 0] > 0).any():
            strip = self.axes.get_xaxis_transform()
            self.axes.fill_between(self.x, 0, 0.03, flagged, color=FLAG, lw=0, transform=strip)
            self.legend.append((FLAG, "drift flagged live"))

    def chart(self, title: str) -> Chart:
        text = StringIO()
        self.figure.savefig(
            text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
        )
        return Chart(title, self.legend, text.getvalue()[text.getvalue().index("<svg") :])


def charts(outline: Outline, findings: Findings, dated: bool) -> list[Chart]:
    if outline.points < 2:
        return []
    with matplotlib.rc_context(STYLE):
        kinds = (estimates, truths, errors, actions, rewards, observations)
        return [chart for kind in kinds for chart in kind(outline, findings, dated)]


def estimates(outline: Outline, findings: Findings, dated: bool) -> Iterator[Chart]:
    for part in range(outline.sums["exo"].shape[1]):
        if not any(outline.counts[name][:, part].any() for name in ("exo", "smoothed")):
            continue
        canvas = Canvas(outline, dated, height=2.6)
        reach = 2 * outline.mean("smoothed_std")[:, part]
        low, high = outline.low["smoothed"][:, part], outline.high["smoothed"][:, part]
        canvas.band(low - reach, high + reach, BLUE)
        if findings.reproduced is False and outline.has("logged_exo"):
            canvas.line(outline.mean("logged_exo")[:, part], GREY, "as the daemon published it")
        canvas.line(outline.mean("exo")[:, part], ORANGE, "live")
        canvas.line(outline.mean("smoothed")[:, part], BLUE, "in hindsight, ± 2 deviations")
        canvas.flags()
        yield canvas.chart(f"The hidden variable, exo_{part} (its scale and sign are arbitrary)")


def truths(outline: Outline, findings: Findings, dated: bool) -> Iterator[Chart]:
    for part, compared in enumerate(findings.comparisons):
        canvas = Canvas(outline, dated, height=2.6)
        canvas.curve("truth", part, BLACK, "true")
        current = outline.low["step"][:, 0] >= (findings.first_estimate or 0)
        live = np.where(current, mapped(outline.mean("exo"), compared.causal), np.nan)
        canvas.line(live, ORANGE, "live")
        canvas.line(mapped(outline.mean("smoothed"), compared.smoothed), BLUE, "in hindsight")
        yield canvas.chart(f"The estimate in the units of {compared.truth}")


def mapped(estimate: Floats, fitted: AffineMap | None) -> Floats:
    return fitted.apply(estimate) if fitted else np.full(len(estimate), np.nan)


def errors(outline: Outline, findings: Findings, dated: bool) -> Iterator[Chart]:
    window = max(outline.points * outline.steps_per_point // 100, 20)
    error, blind_error = np.sqrt(outline.mean("errors", window).T)
    canvas = Canvas(outline, dated)
    canvas.line(blind_error, GREY, "without the estimate")
    if outline.has("smoothed") or outline.has("exo"):
        canvas.line(error, BLUE, "with it")
    canvas.axes.set_ylim(bottom=0)
    yield canvas.chart(f"One-step prediction error, in units of the noise, over {window:,} steps")


def actions(outline: Outline, findings: Findings, dated: bool) -> Iterator[Chart]:
    for part, name in enumerate(findings.columns.get("action", [])[:MAX_ACTION_CHARTS]):
        canvas = Canvas(outline, dated)
        canvas.curve("action", part, GREY, "logged")
        if outline.has("advice") and not findings.reproduced:
            canvas.line(outline.mean("advice")[:, part], ORANGE, "what exod would have done")
        yield canvas.chart(f"Action: {name}")


def rewards(outline: Outline, findings: Findings, dated: bool) -> Iterator[Chart]:
    if outline.has("reward"):
        canvas = Canvas(outline, dated)
        canvas.curve("reward", 0, GREY, "logged")
        yield canvas.chart("Reward")
    if outline.has("value"):
        canvas = Canvas(outline, dated)
        value, reach = outline.mean("value")[:, 0], 2 * outline.mean("value_std")[:, 0]
        canvas.band(value - reach, value + reach, BLUE)
        canvas.line(value, BLUE, "GPTD's estimate, ± 2 deviations")
        yield canvas.chart("Value of the logged controller: its discounted future reward")


def observations(outline: Outline, findings: Findings, dated: bool) -> Iterator[Chart]:
    for part, name in enumerate(findings.columns["obs"][: outline.sums["obs"].shape[1]]):
        canvas = Canvas(outline, dated, height=1.4)
        canvas.curve("obs", part, GREY, "logged")
        yield canvas.chart(f"Observed: {name}")
