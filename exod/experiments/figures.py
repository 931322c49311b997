"""Curves over seeds, with their confidence intervals shaded."""

from collections.abc import Mapping
from itertools import cycle

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from exod.experiments.tables import interval
from exod.numeric.arrays import Floats
from exod.replay.report.style import BLACK, BLUE, FLAG, GREY, ORANGE

MIN_SHADED_SEEDS = 5  # fewer give intervals that hide the lines
COLOURS = (
    BLUE,
    BLACK,
    ORANGE,
    "#009e73",
    "#cc79a7",
    FLAG,
    "#56b4e9",
    GREY,
    "#7a4fa3",
    "#8c510a",
    "#b5bd00",
)


def curves(x: ArrayLike, lines: Mapping[str, Floats], title: str, axis: str, value: str) -> Figure:
    """Each line is (seeds, len(x))."""
    figure = Figure(figsize=(9, 4.5), layout="constrained")
    axes = figure.add_subplot(title=title, xlabel=axis, ylabel=value)
    for (name, samples), colour in zip(lines.items(), cycle(COLOURS)):
        style = "o-" if samples.shape[1] <= 10 else "-"
        axes.plot(x, samples.mean(axis=0), style, color=colour, label=name, markersize=3)
    if all(len(samples) >= MIN_SHADED_SEEDS for samples in lines.values()):
        shade(axes, x, lines)
    figure.legend(loc="outside right center", frameon=False)
    return figure


def shade(axes: Axes, x: ArrayLike, lines: Mapping[str, Floats]) -> None:
    axes.set_ylim(axes.get_ylim())  # the means set the scale
    for samples, colour in zip(lines.values(), cycle(COLOURS)):
        mean, reach = interval(samples)
        axes.fill_between(x, mean - reach, mean + reach, color=colour, alpha=0.1, linewidth=0)
