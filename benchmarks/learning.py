"""How soon and how well exod learns, with default settings. Medians over seeds from 100 on."""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

import exod_sims
from benchmarks.optimum import Gale, GymPendulum, optimal_rewards
from exod.bridges.drift import Drift
from exod.bridges.gym import GymPlant
from exod.control.loop import run
from exod.experiments.li2018.methods import BLIND, Method, as_seen, controller_for

EARLY = 12_000
METHODS = {
    "exod": Method({}),
    "stack": Method(BLIND | {"history": 2}),
    "blind": Method(BLIND),
    "true": Method(BLIND, sees_truth=True),
    "no planning": Method({"planning": False}),
}
PLANTS = {
    **{name: partial(exod_sims.make, name) for name in ("gale", "toy", "calm")},
    "gale, noisy sensors": partial(exod_sims.make, "gale", sensor_noise=0.05),
    "gale, noisy torque": partial(exod_sims.make, "gale", noise=2.0),
    "CartPole-v1": partial(GymPlant, "CartPole-v1", drift=Drift("force_mag", (5, 15))),
    "Pendulum-v1": partial(GymPlant, "Pendulum-v1", drift=Drift("g", GymPendulum.hidden_range)),
}
KNOWN = {"gale": Gale, "Pendulum-v1": GymPendulum}


def trial(plant_name, method_name, steps, seed):
    """The reward of each step, and whether it ended an episode."""
    plant = PLANTS[plant_name](seed)
    if method_name == "optimum":
        rewards = optimal_rewards(KNOWN[plant_name], plant, steps)
        return rewards, np.arange(1, steps + 1) % 200 == 0
    method = METHODS[method_name]
    record = run(as_seen(plant, method), controller_for(plant, method, seed), steps)
    return record.reward, record.ended


def spread(values, digits):
    return f"{np.median(values):.{digits}f} ({min(values):.{digits}f} to {max(values):.{digits}f})"


def mean_rewards(trials, steps):
    windows = [(0, EARLY), (steps // 2, steps)]
    return {
        f"steps {start:,} to {end:,}": spread([reward[start:end].mean() for reward, _ in trials], 3)
        for start, end in windows
    }


def mean_return(reward, ended, start, end):
    """Of the episodes that end between the two steps."""
    ends = np.flatnonzero(ended)
    returns = np.diff(np.cumsum(reward)[ends], prepend=0)
    return returns[(ends >= start) & (ends < end)].mean()


def episode_returns(trials, steps):
    columns = {"steps 10,000 to 20,000": [mean_return(*t, 10_000, 20_000) for t in trials]}
    if starts := range(20_000, steps, 20_000):
        later = np.array([[mean_return(*t, s, s + 20_000) for s in starts] for t in trials])
        columns |= {f"to {steps:,}": later.mean(axis=1), "worst 20,000": later.min(axis=1)}
    return {name: spread(values, 0) for name, values in columns.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plant", choices=PLANTS)
    parser.add_argument("--methods", nargs="+", choices=[*METHODS, "optimum"], default=["exod"])
    parser.add_argument("--steps", type=int, default=60_000)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--workers", type=int)
    args = parser.parse_args()
    table = episode_returns if args.plant.endswith("-v1") else mean_rewards
    with ProcessPoolExecutor(args.workers) as pool:
        for method in args.methods:
            job = partial(trial, args.plant, method, args.steps)
            columns = table(list(pool.map(job, range(100, 100 + args.seeds))), args.steps)
            cells = " | ".join(f"{name}: {value}" for name, value in columns.items())
            print(f"| {args.plant} | {method} | {args.seeds} seeds | {cells} |", flush=True)


if __name__ == "__main__":
    main()
