"""Li et al., Fig. 2 (3): pilot power. Under one seed, every method meets the same users."""

from functools import partial

import numpy as np

from exod.errors import InputError
from exod.experiments.figures import curves
from exod.experiments.li2018.antenna_references import pilot_levels, references
from exod.experiments.li2018.methods import (
    BINS,
    bin_edges,
    control_trials,
    rewards_of,
    with_best_faql,
)
from exod.experiments.plan import Report, Request, Results, ResultTable, Trials
from exod_sims.antenna import Antenna, relative_demand


def trials(request: Request) -> Trials:
    options = {"series": request.series}
    if request.series is not None:
        try:
            relative_demand(request.series)
        except ValueError as error:
            raise InputError(str(error)) from None
    reference = partial(references, options, request.length)
    return {"reference": reference} | control_trials(request, **options)


def report(request: Request, results: Results) -> Report:
    reference, late = results["reference"], slice(BINS // 2, None)
    best = int(reference["fixed"][:, :, late].mean(axis=(0, 2)).argmax())
    fixed, fixed_name = reference["fixed"][:, best], f"fixed at {pilot_levels(Antenna())[best]:g}"
    rewards = {name: reference[name] for name in ("oracle", "blind oracle")} | rewards_of(results)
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
    return Report([ResultTable(title, "Method", rows, 2)], {"antenna": figure})
