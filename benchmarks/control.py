"""Predictive control against a PI loop: python -m benchmarks.control TABLE [--wind FILE]."""

import argparse
from functools import partial

import numpy as np

from benchmarks.control_runs import PLANTS, WATCHED, controller_for, run, tuned
from benchmarks.tracking import header, row, seeds
from exod.traces import read_column

FIRST_STEPS = 200
CLOSE_FORECAST = 0.15
# In shares of the first target's range of setpoints: the limit, and how far later setpoints rise.
LIMIT_SHARE, RAISED_SHARE = 0.9, 0.7


def controlled(build, seed, **options):
    plant = build(seed)
    return run(plant, controller_for(plant, seed, **options), seed=seed)


def first_ratio(ours, usual, start=WATCHED):
    return ours.error(start, start + FIRST_STEPS) / usual.error(start, start + FIRST_STEPS)


def handed_over(build, seed):
    plant, made = build(seed), []
    controller = controller_for(plant, seed)
    events = {WATCHED: lambda: made.append(controller.comparison()().forecast)}
    ours = run(plant, controller, events=events, seed=seed)
    loop, usual = run(build(seed, loop_gain=1.0)), run(build(seed))
    happened = ours.error(WATCHED) / usual.error(WATCHED)
    return (
        ours.error(WATCHED) / loop.error(WATCHED),
        ours.travel(WATCHED) / loop.travel(WATCHED),
        first_ratio(ours, usual),
        np.mean(ours.sources[WATCHED:] == "policy"),
        bool(made[0]) and abs(made[0].ratio - happened) <= CLOSE_FORECAST,
        bool(made[0]) and made[0].low <= happened <= made[0].high,
    )


def handover_table(plants, count):
    header("Plant", "Error", "Travel", "First 200, worst", "In control", "Close", "In the interval")
    medians = []
    for name, build in plants.items():
        error, travel, first, share, close, inside = np.array(
            [handed_over(build, seed) for seed in seeds(count)]
        ).T
        medians.append(np.median(error))
        ratios = (f"{x:.2f}" for x in (np.median(error), np.median(travel), first.max()))
        row(name, *ratios, f"{share.mean():.0%}", *(f"{x.sum():.0f}" for x in (close, inside)))
    print(f"Geometric mean of the errors: {np.exp(np.mean(np.log(medians))):.2f}")


def started(build, seed):
    """After a log with one fixed setpoint, and from nothing."""
    fixed, plant = partial(build, setpoint_steps=10**6), build(seed)
    ours, usual = controlled(fixed, seed), run(fixed(seed))
    new = run(plant, controller_for(plant, seed), handover=0, steps=1000, seed=seed)
    loop = run(build(seed), steps=1000)
    return (
        first_ratio(ours, usual),
        ours.error(WATCHED) / usual.error(WATCHED),
        np.mean(ours.sources[WATCHED:] == "policy"),
        new.error(0) / loop.error(0),
        new.error(700) / loop.error(700),
    )


def start_table(plants, count):
    header(
        "Plant", "Fixed: first 200, worst", "All 1,500", "In control", "From nothing", "From 700"
    )
    for name, build in plants.items():
        first, whole, share, *new = np.array([started(build, seed) for seed in seeds(count)]).T
        before = (f"{x:.2f}" for x in (first.max(), np.median(whole)))
        row(name, *before, f"{share.mean():.0%}", *(f"{x:.2f}" for x in np.median(new, axis=1)))


def limited(build, seed):
    """The share of steps within the limit, give or take the noise; the peak; and the margin."""
    plant = build(seed)
    target, (low, high) = plant.objective["targets"][0], np.array(plant.setpoint_range)
    limit, rise = low[0] + LIMIT_SHARE * (high - low)[0], RAISED_SHARE * (high - low)
    rise[1:] = 0.0
    controller = controller_for(plant, seed, limits=[{"obs": target, "high": limit}])

    def raise_setpoints():
        plant.setpoint_range = low + rise, high + rise

    # The loop may have left the plant beyond the limit, so the first setpoint is not counted.
    start = WATCHED + plant.setpoint_steps
    ours = run(plant, controller, events={WATCHED + 1: raise_setpoints}, seed=seed)
    values = ours.obs[:, target]
    noise = max(np.median(np.abs(np.diff(values[:WATCHED], 2))) / 1.65, 1e-9)
    within = np.mean(values[start:] <= limit + 2 * noise)
    return within, values.max(), (limit - np.quantile(values[start:], 0.8)) / (high - low)[0]


def limits_table(plants, count):
    header("Plant", "Within the limit", "Worst seed", "Margin kept", "Highest value")
    for name, build in plants.items():
        within, highest, margin = np.array([limited(build, seed) for seed in seeds(count)]).T
        shares = (f"{x:.1%}" for x in (np.median(within), within.min(), np.median(margin)))
        row(name, *shares, f"{highest.max():.4g}")


def listed_table(plants, count):
    header("Plant", "21 levels: error", "Travel", "Changes of 2%: error")
    for name, build in plants.items():
        figures = []
        for seed in seeds(count):
            actions, loop = build(seed).actions, run(build(seed, loop_gain=1.0))
            most = 0.02 * (actions["high"][0] - actions["low"][0])
            grid = controlled(build, seed, actions=actions | {"levels": 21})
            slow = controlled(build, seed, settings={"max_action_change": most})
            errors = [one.error(WATCHED) / loop.error(WATCHED) for one in (grid, slow)]
            figures.append([errors[0], grid.travel(WATCHED) / loop.travel(WATCHED), errors[1]])
        row(name, *(f"{x:.2f}" for x in np.median(figures, axis=0)))


TABLES = {
    "handover": handover_table,
    "start": start_table,
    "limits": limits_table,
    "listed": listed_table,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=TABLES)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--only", nargs="+", default=PLANTS, metavar="PLANT")
    parser.add_argument("--wind", help="a CSV file of wind speeds, for the load")
    options = parser.parse_args()
    wind = {"series": read_column(options.wind, "ux")} if options.wind else {}
    TABLES[options.table](
        {name: partial(tuned, name, **wind) for name in options.only}, options.seeds
    )


if __name__ == "__main__":
    main()
