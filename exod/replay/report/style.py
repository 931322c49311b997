"""The look of charts. The colours stay apart for colour-blind readers."""

from typing import Any

BLUE, ORANGE, GREY, BLACK, FLAG = "#0072b2", "#d55e00", "#8a8f98", "#1c1e21", "#e69f00"
STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "exod",
    "font.family": "sans-serif",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.xmargin": 0,
    "axes.formatter.useoffset": False,
    "grid.color": "#eceef1",
    "lines.linewidth": 1.1,
    "timezone": "UTC",
}
