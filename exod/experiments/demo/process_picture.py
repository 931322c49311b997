"""The process demo's picture: a tuned PI loop and exod, side by side on the same setpoints."""

from pathlib import Path

import numpy as np
import polars as pl
from matplotlib import rc_context
from matplotlib.figure import Figure

from exod.replay.report.style import BLACK, BLUE, GREY, STYLE
from exod.replay.writing import replacing

HANDOVER = 900
SHOWN_STEPS = 750


def draw(path: Path, controlled: pl.DataFrame, looped: pl.DataFrame) -> str:
    runs = {"A tuned PI loop": (looped, GREY), "exod": (controlled, BLUE)}
    errors, steps = [mean_error(run) for run, _ in runs.values()], np.arange(len(looped))
    with rc_context(STYLE | {"font.size": 10}), replacing(path) as draft:
        figure = Figure(figsize=(12, 6), layout="constrained")
        columns = figure.subplots(2, 2, sharex=True, sharey="row", height_ratios=[2, 1]).T
        for (above, below), (name, (run, colour)), error in zip(
            columns, runs.items(), errors, strict=True
        ):
            shown, times = run[-SHOWN_STEPS:], steps[-SHOWN_STEPS:]
            above.plot(times, shown["setpoints_0"], color=BLACK, linewidth=0.9, label="setpoint")
            above.plot(times, shown["next_obs_0"], color=colour, linewidth=1.6, label="air")
            above.set_title(f"{name}: mean error {error:.2f}", loc="left", weight="bold")
            above.legend(frameon=False)
            below.plot(times, shown["action_0"], color=colour)
            below.set(xlabel="step")
        columns[0, 0].set(ylabel="temperature")
        columns[0, 1].set(ylabel="heater")
        figure.savefig(draft, format=path.suffix[1:].lower(), dpi=130)
    return (
        f"Mean absolute error over the {len(looped) - HANDOVER:,} steps after the handover:\n"
        f"  with a tuned PI loop  {errors[0]:.2f}\n"
        f"  with exod             {errors[1]:.2f}"
    )


def mean_error(run: pl.DataFrame) -> float:
    return float(np.abs((run["next_obs_0"] - run["setpoints_0"]).to_numpy()[HANDOVER:]).mean())
