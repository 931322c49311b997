"""The demo's picture: true against estimated wind, and reward against a blind controller."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from exod.numeric.arrays import Floats
from exod.replay.affine_map import AffineFit
from exod.replay.report.style import BLACK, BLUE, GREY, STYLE
from exod.replay.writing import replacing

SCORED_SHARE = 0.4
EPISODE = 200


class Scores(NamedTuple):
    steps: int  # the last ones, over which the rest are taken
    correlation: float
    reward: float
    blind_reward: float


def draw(path: Path, tracked: pl.DataFrame, blind: pl.DataFrame) -> str:
    scored = round(SCORED_SHARE * len(tracked))
    truth = tracked["truth_0"].to_numpy()
    estimate, correlation = in_true_units(tracked.select("^exo_.*$").to_numpy(), truth, scored)
    rewards = [run["reward"].to_numpy() for run in (tracked, blind)]
    scores = Scores(scored, correlation, *(float(reward[-scored:].mean()) for reward in rewards))
    with rc_context(STYLE | {"font.size": 10}), replacing(path) as draft:
        figure = Figure(figsize=(11, 6.5), layout="constrained")
        above, below = figure.subplots(2, sharex=True)
        draw_wind(above, truth, estimate, scores)
        draw_rewards(below, rewards, scores)
        figure.savefig(draft, format=path.suffix[1:].lower(), dpi=130)
    return (
        f"Over the last {scores.steps:,} steps:\n"
        f"  correlation of the estimate with the true wind  {scores.correlation:.3f}\n"
        f"  mean reward with exod                           {scores.reward:.1f}\n"
        f"  mean reward when the wind is ignored            {scores.blind_reward:.1f}"
    )


def in_true_units(exo: Floats, truth: Floats, scored: int) -> tuple[Floats, float]:
    fit = AffineFit()
    fit.add(exo[-scored:], truth[-scored:])
    fitted = fit.map()
    if fitted is None:
        return np.full(len(truth), np.nan), 0.0
    return fitted.apply(exo), fitted.correlation


def draw_wind(axes: Axes, truth: Floats, estimate: Floats, scores: Scores) -> None:
    axes.plot(estimate, color=BLUE, label="exod's live estimate, scaled to match")
    axes.plot(truth, color=BLACK, linewidth=0.9, label="true wind, never shown to exod")
    axes.set(ylabel="wind", ylim=(-1.5, 1.9))
    title = f"Correlation {scores.correlation:.3f} over the last {scores.steps:,} steps"
    axes.set_title(f"Tracking the wind. {title}", loc="left", weight="bold")
    axes.legend(loc="upper right", ncols=2, frameon=False)


def draw_rewards(axes: Axes, rewards: list[Floats], scores: Scores) -> None:
    styles = ((BLUE, "exod"), (GREY, "the same learner, ignoring the wind"))
    for reward, (colour, label) in zip(rewards, styles, strict=True):
        means = reward[: len(reward) // EPISODE * EPISODE].reshape(-1, EPISODE).mean(axis=1)
        middles = (np.arange(len(means)) + 0.5) * EPISODE
        axes.plot(middles, means, ".", color=colour, alpha=0.45)
        trend = pl.Series(means).rolling_mean(7, center=True, min_samples=1)
        axes.plot(middles, trend, color=colour, linewidth=2, label=label)
    axes.set(xlabel="step", ylabel="mean reward in each episode")
    title = f"Mean reward {scores.reward:.1f} against {scores.blind_reward:.1f} over those steps"
    axes.set_title(f"Holding the pendulum up. {title}", loc="left", weight="bold")
    axes.legend(loc="lower right", frameon=False)
