"""Li et al., Fig. 2 (3): pilot power. Under one seed, every method meets the same users."""

from functools import partial
from typing import Any

import numpy as np
from scipy.interpolate import RegularGridInterpolator

from exod.errors import InputError
from exod.experiments.figures import curves
from exod.experiments.methods import (
    BINS,
    bin_edges,
    binned,
    control_trials,
    rewards_of,
    with_best_faql,
)
from exod.experiments.plan import Report, Request, Result, Results, Table, Trials
from exod.numeric.arrays import Floats
from exod_sims.antenna import Antenna, relative_demand
from exod_sims.radio import serve

POSITIONS, DEMANDS = 9, 6  # the oracle's grid
MAX_DRAWS = 100  # of users, at each point of it


def trials(request: Request) -> Trials:
    options = {"series": request.series}
    if request.series is not None:
        try:
            relative_demand(request.series)
        except ValueError as error:
            raise InputError(str(error)) from None
    reference = partial(references, options, request.length)
    return {"reference": reference} | control_trials(request, **options)


def pilot_levels(plant: Antenna) -> Floats:
    return np.arange(plant.min_pilot, plant.max_pilot + 1)


def served_at_each_pilot(plant: Antenna, hidden: Any) -> list[float]:
    """Draws users exactly as a step does."""
    gains = plant.draw_gains(*hidden)
    return [
        serve(plant.radio, gains, plant.pilots(pilot), plant.user_rate)[0]
        for pilot in pilot_levels(plant)
    ]


def expected_traffic(plant: Antenna, draws: int) -> RegularGridInterpolator:
    """From the hidden values to the mean traffic at each pilot power."""
    east = plant.border + plant.hotspot_swing * np.linspace(-1, 1, POSITIONS)
    demands = np.unique([0.0, *np.quantile(plant.demand, np.linspace(0.1, 1, DEMANDS))])
    table = [
        [[served_at_each_pilot(plant, (x, demand)) for _ in range(draws)] for demand in demands]
        for x in east
    ]
    grid = (east, demands)
    return RegularGridInterpolator(
        grid, np.mean(table, axis=2), bounds_error=False, fill_value=None
    )


def references(options: dict[str, Any], steps: int, seed: int) -> Result:
    """Each fixed power, and an oracle that steps towards the best one for the hidden values."""
    plant = Antenna(seed, **options)
    plant.reset()
    hidden, served = np.empty((steps, 2)), np.empty((steps, len(pilot_levels(plant))))
    for step in range(steps):
        plant.t = step
        hidden[step] = plant.hidden()
        served[step] = served_at_each_pilot(plant, hidden[step])
    # Learned from later users than these, so the oracle knows nothing of their luck.
    wanted = expected_traffic(plant, min(MAX_DRAWS, steps // 50))(hidden).argmax(axis=1)
    level, oracle = int(plant.pilot - plant.min_pilot), np.empty(steps)
    for step in range(steps):
        level += np.sign(wanted[step] - level)
        oracle[step] = served[step, level]
    return {"fixed": [binned(column) for column in served.T], "oracle": binned(oracle)}


def report(request: Request, results: Results) -> Report:
    reference, late = results["reference"], slice(BINS // 2, None)
    best = int(reference["fixed"][:, :, late].mean(axis=(0, 2)).argmax())
    fixed, fixed_name = reference["fixed"][:, best], f"fixed at {pilot_levels(Antenna())[best]:g}"
    rewards = {"oracle": reference["oracle"]} | rewards_of(results)
    gains = {name: values - fixed for name, values in rewards.items()}
    most = gains["oracle"][:, late].mean() or np.nan
    rows = {f"{fixed_name} dBm": {"Mbit/s": fixed[:, late].mean(axis=1)}} | {
        name: {
            "Mbit/s": rewards[name][:, late].mean(axis=1),
            "Gain over fixed": gain[:, late].mean(axis=1),
            "Share of the oracle's gain": gain[:, late].mean(axis=1) / most,
        }
        for name, gain in gains.items()
    }
    edges = bin_edges(request.length)
    title = f"Traffic served, steps {edges[late.start]:,} to {request.length:,}"
    lines = {
        name: (gain * np.diff(edges)).cumsum(axis=1) for name, gain in with_best_faql(gains).items()
    }
    value = f"cumulative reward, less that of a pilot {fixed_name} dBm"
    figure = curves(edges[1:], lines, "antenna", "step", value)
    return Report([Table(title, "Method", rows, 2)], {"antenna": figure})
