"""How well the hidden variable is tracked: python -m benchmarks.tracking TABLE [--wind FILE]."""

import argparse
from functools import partial
from typing import NamedTuple

import numpy as np

from benchmarks.contact_plants import CONTACTS
from benchmarks.process_plants import PROCESSES
from benchmarks.tracking_ceiling import known_dynamics_estimates
from benchmarks.tracking_plants import DEVELOPMENT, STILL
from benchmarks.tracking_unseen import UNSEEN
from exod import Controller
from exod.config.tracking import TrackingSettings
from exod.control.loop import run as control
from exod.estimation import estimates as column
from exod.estimation.tracker import Tracker
from exod.plant.transitions import EXPLORED, FOLLOWS, Transitions
from exod.traces import read_column
from exod_sims import make

FIRST_SEED = 700
JUDGED = slice(1000, 8000)


class Score(NamedTuple):
    correlation: float  # the least over the true values
    covered: float  # share of steps with the truth within two deviations
    drift: float
    count: int


def random_run(plant, seed, steps=JUDGED.stop):
    """Random actions, unless the plant has a loop of its own."""
    rng, obs, follows, rows = np.random.default_rng([seed, 1]), plant.reset()[0], 0, []
    looped = hasattr(plant, "own_action")
    for choice in rng.integers(len(plant.actions), size=steps):
        action = plant.own_action() if looped else plant.actions[choice]
        next_obs, _, terminated, truncated, info = plant.step(action)
        flags, hidden = follows | EXPLORED * (not looped), np.atleast_1d(info["hidden"])
        rows.append((0, obs, np.atleast_1d(action).astype(float), next_obs, flags, hidden))
        ended = terminated or truncated
        obs, follows = (plant.reset()[0], 0) if ended else (next_obs, FOLLOWS)
    *columns, truth = map(np.array, zip(*rows, strict=True))
    return Transitions(*columns), truth


def new_tracker(run, seed=0, **settings):
    tracker = Tracker(run.obs.shape[1], run.action.shape[1], TrackingSettings(**settings), seed)
    tracker.start_stream(0)
    return tracker


def estimates_of(tracker, run):
    out = np.empty((len(run.stream), column.ESTIMATE_WIDTH))
    tracker.update(run, out)
    return out


def score(exo, exo_std, drift, truth):
    """After the one affine map from `exo` to the truth that fits best."""
    exo, exo_std, truth = np.nan_to_num(exo[JUDGED]), np.nan_to_num(exo_std[JUDGED]), truth[JUDGED]
    design = np.column_stack([exo, np.ones(len(exo))])
    mapping = np.linalg.lstsq(design, truth, rcond=None)[0]
    correlation = (design @ mapping).std(axis=0) / (truth.std(axis=0) + 1e-30)
    inside = np.abs(design @ mapping - truth) <= 2 * np.sqrt(exo_std**2 @ mapping[:-1] ** 2)
    return Score(correlation.min(), inside.mean(), drift[JUDGED].mean(), (exo_std[-1] > 0).sum())


def score_of(out, truth):
    mean, std = out[:, column.MEAN : column.STD], out[:, column.STD : column.COUNT]
    return score(mean * (std > 0), std, out[:, column.DRIFT], truth)


def with_random_actions(build, seed, **settings):
    run, truth = random_run(build(seed), seed)
    return score_of(estimates_of(new_tracker(run, seed, **settings), run), truth)


def in_closed_loop(build, seed, **settings):
    plant = build(seed)
    controller = Controller(plant.obs_dim, plant.actions, seed=seed, settings=settings)
    record = control(plant, controller, JUDGED.stop)
    return score(record.exo, record.exo_std, record.drift, record.hidden)


def ceiling(build, seed):
    run, truth = random_run(build(seed), seed)
    exo = known_dynamics_estimates(build(seed), run, truth)
    return np.nan if exo is None else score(exo, exo, exo, truth).correlation


def seeds(count):
    return range(FIRST_SEED, FIRST_SEED + count)


def median(values):
    return f"{np.median(values):.3f}" if len(values) and not np.isnan(values).any() else "–"


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells):
    row(*cells)
    row(*["---"] * len(cells))


def tracking_table(plants, options, measure=with_random_actions):
    header("Plant", "Median", "Worst", "Within 2σ", "`drift`", "Values", "`paper`", "Ceiling")
    for name, build in plants.items():
        correlation, covered, drift, count = np.array(
            [measure(build, s) for s in seeds(options.seeds)]
        ).T
        rivals = seeds(options.rival_seeds)
        paper = [measure(build, seed, tracker="paper").correlation for seed in rivals]
        known = [ceiling(build, seed) for seed in rivals if measure is with_random_actions]
        shares = f"{np.median(covered):.0%}", f"{drift.mean():.0%}"
        counts = "/".join(f"{value:.0f}" for value in np.unique(count))
        worst = f"{correlation.min():.3f}"
        row(name, median(correlation), worst, *shares, counts, median(paper), median(known))


def still_table(plants, options, measure=with_random_actions):
    header("Plant", "`drift`, mean", "`drift`, worst seed", "Seeds with a value")
    for name, build in plants.items():
        _, _, drift, count = np.array([measure(build, s) for s in seeds(options.seeds)]).T
        row(
            name,
            f"{drift.mean():.1%}",
            f"{drift.max():.1%}",
            f"{(count > 0).sum()} of {len(count)}",
        )


def sensitivity_table(plants, options):
    header("Tracker", "k", "λ", *plants)
    grid = [(k, 0.99) for k in (10, 50, 100)] + [(50, 0.9), (50, 0.97)]
    for tracker in ("paper", "embedding"):
        for k, forgetting in grid:
            settings = {"embedding_frequencies": k, "embedding_forgetting": forgetting}
            measure = partial(with_random_actions, tracker=tracker, **settings)
            scores = [
                [measure(b, s).correlation for s in seeds(options.rival_seeds)]
                for b in plants.values()
            ]
            row(f"`{tracker}`", k, forgetting, *map(median, scores))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    tables = [
        "processes",
        "still-processes",
        "contacts",
        "random",
        "closed",
        "closed-calm",
        "development",
        "unseen",
        "still",
        "sensitivity",
    ]
    parser.add_argument("table", choices=tables)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--rival-seeds", type=int, default=10, help="for `paper` and the ceiling")
    parser.add_argument(
        "--wind", help="a CSV file of wind speeds, for `gusts` and the processes' load"
    )
    parser.add_argument("--column", default="ux")
    parser.add_argument("--only", nargs="+", metavar="PLANT")
    options = parser.parse_args()
    papers = {name: partial(make, name) for name in ("toy", "wind", "gale")}
    wind = {"series": read_column(options.wind, options.column)} if options.wind else {}
    if wind:
        papers["gusts"] = partial(make, "gusts", **wind)
    table, plants = {
        "processes": (tracking_table, {name: partial(b, **wind) for name, b in PROCESSES.items()}),
        "still-processes": (
            still_table,
            {name: partial(b, load=0) for name, b in PROCESSES.items()},
        ),
        "contacts": (still_table, CONTACTS),
        "random": (tracking_table, papers),
        "closed": (partial(tracking_table, measure=in_closed_loop), papers),
        "closed-calm": (partial(still_table, measure=in_closed_loop), {"calm": STILL["calm"]}),
        "development": (tracking_table, DEVELOPMENT),
        "unseen": (tracking_table, UNSEEN),
        "still": (still_table, STILL),
        "sensitivity": (sensitivity_table, papers),
    }[options.table]
    table({name: plants[name] for name in options.only or plants}, options)


if __name__ == "__main__":
    main()
