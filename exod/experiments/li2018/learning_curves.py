"""How methods' rewards grow with the steps, as a table and a figure."""

from matplotlib.figure import Figure

from exod.experiments.figures import curves
from exod.experiments.li2018.methods import BINS, bin_edges, with_best_faql
from exod.experiments.plan import Request, ResultTable
from exod.numeric.arrays import Floats


def reward_table(
    request: Request, rewards: dict[str, Floats], late: float, digits: int
) -> ResultTable:
    """The mean over all steps, and over the share `late` at the end."""
    first = round(BINS * (1 - late))
    column = f"Steps {bin_edges(request.length)[first]:,} to {request.length:,}"
    rows = {
        name: {"All steps": values.mean(axis=1), column: values[:, first:].mean(axis=1)}
        for name, values in rewards.items()
    }
    return ResultTable("Mean reward", "Method", rows, digits)


def reward_figure(request: Request, rewards: dict[str, Floats]) -> Figure:
    # A point should span several episodes.
    points = 20 if request.length >= 20_000 else 10 if request.length >= 5000 else 5
    lines = {
        name: values.reshape(len(values), points, -1).mean(axis=2)
        for name, values in with_best_faql(rewards).items()
    }
    steps = bin_edges(request.length)[:: BINS // points][1:]
    return curves(steps, lines, request.name, "step", "mean reward")
