"""The learner on unlike tasks, with default settings: python -m benchmarks.suite [TASK…]."""

import argparse
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np

import exod_sims
from benchmarks import suite_plants as plants
from benchmarks.tracking import header, row
from exod import Controller
from exod.bridges.drift import Drift
from exod.bridges.gym import GymPlant
from exod.experiments.li2018.antenna_references import at_fixed_powers

ONSET, RECOVERY, JUDGED = 8000, 3000, 2000


class Task(NamedTuple):
    """Its score is the mean true reward from step `first` on, or else the mean return."""

    build: Callable
    steps: int
    first: int
    by_episode: bool = False
    settings: dict = {}  # noqa: RUF012


def altered(kind, build, *arguments):
    return lambda seed: kind(build(seed), seed, *arguments)


def faulty(fault, onset, steps):
    """Judged from 3,000 steps after the fault's end, or after its onset if it lasts."""
    first = onset + (steps or 0) + RECOVERY
    build = altered(plants.Faulty, gale, fault, onset, onset + (steps or np.inf))
    return Task(build, first + JUDGED, first)


gale, lander = partial(exod_sims.make, "gale"), partial(GymPlant, "LunarLander-v3")
acrobot, car = partial(GymPlant, "Acrobot-v1"), partial(GymPlant, "MountainCar-v0")
TUNED_ON = {
    "gale": Task(gale, 12_000, 0),
    "gale-slow-torque": Task(gale, 12_000, 0, settings={"max_action_change": 6}),
    "gale-noisy-reward": Task(altered(plants.NoisyRewards, gale), 12_000, 0),
    "antenna": Task(partial(exod_sims.make, "antenna"), 10_000, 5000),
    "lander": Task(lander, 30_000, 25_000, True),
    "lander-wind": Task(partial(lander, enable_wind=True), 30_000, 25_000, True),
    "acrobot": Task(acrobot, 20_000, 16_000, True),
    "acrobot-windfalls": Task(altered(plants.Windfalls, acrobot), 20_000, 16_000, True),
    "car": Task(car, 20_000, 16_000, True),
    "car-windfalls": Task(altered(plants.Windfalls, car), 20_000, 16_000, True),
    "cartpole": Task(
        partial(GymPlant, "CartPole-v1", drift=Drift("force_mag", (5, 15))), 20_000, 10_000, True
    ),
    "dryer": Task(plants.HeldDryer, 10_000, 5000),
    "lottery": Task(plants.Lottery, 20_000, 10_000),
    "dispatch": Task(plants.Dispatch, 10_000, 5000),
}
HELD_OUT = {
    "gale-late": Task(altered(plants.Late, gale), 12_000, 6000),
    "inventory": Task(plants.Inventory, 10_000, 5000),
    "maze": Task(plants.CompassMaze, 10_000, 5000, True),
}
FAULTS = {
    "first-codes": faulty("code", 0, 5),
    "later-codes": faulty("code", ONSET, 60),
    "degrees": faulty("degrees", ONSET, 500),
    "wild-rewards": faulty("reward", ONSET, 3),
    "reversed": faulty("reversed", ONSET, None),
}
TASKS = TUNED_ON | HELD_OUT | FAULTS


def play(plant, controller, steps):
    """The true reward of each step, and whether it ended an episode."""
    rewards, ended, action = np.empty(steps), np.empty(steps, bool), None
    for step in range(steps):
        if action is None:
            action = controller.reset(plant.reset()[0]).action
        *transition, info = plant.step(action)
        action = controller.step(*transition).action
        rewards[step], ended[step] = info.get("earned", transition[1]), action is None
    return rewards, ended


def score(name, seed, rewards, ended):
    """The antenna's is the gain over the best fixed power, on the same users."""
    task = TASKS[name]
    if name == "antenna":
        fixed = at_fixed_powers(task.build(seed), task.steps)[task.first :]
        return rewards[task.first :].mean() - fixed.mean(axis=0).max()
    if not task.by_episode:
        return rewards[task.first :].mean()
    ends = np.flatnonzero(ended)
    return np.diff(np.cumsum(rewards)[ends], prepend=0)[ends >= task.first].mean()


def trial(name, seed):
    task = TASKS[name]
    plant = task.build(seed)
    controller = Controller(plant.obs_dim, plant.actions, seed=seed, settings=task.settings)
    return score(name, seed, *play(plant, controller, task.steps))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=list(TASKS), metavar="TASK")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--workers", type=int)
    args = parser.parse_args()
    header("Task", "Median", "Worst", "Best")
    with ProcessPoolExecutor(args.workers) as pool:
        for name in args.tasks:
            seeds = range(args.first_seed, args.first_seed + args.seeds)
            scores = list(pool.map(partial(trial, name), seeds))
            row(name, *(f"{pick(scores):.3g}" for pick in (np.median, min, max)))


if __name__ == "__main__":
    main()
