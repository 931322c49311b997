"""Li et al., Fig. 2 (1) and (2): the pendulum in the wind. `gale` is the same in a stronger one."""

from functools import partial

import numpy as np

import exod_sims
from exod.experiments.li2018 import hse_pendulum
from exod.experiments.li2018.learning_curves import reward_figure, reward_table
from exod.experiments.li2018.methods import control_trials, rewards_of
from exod.experiments.plan import Report, Request, Result, Results, ResultTable, Trials

TICKS = [-100, -50, -30, -20, -10, -7, -5, -4, -3, -2, -1]
HSE_SAMPLES = 1000
# The paper stops at 20,000 steps too. This method learns nothing as it runs.
HSE_SHARE, HSE_MAX_STEPS = 0.1, 20_000


def trials(request: Request) -> Trials:
    steps = min(int(HSE_SHARE * request.length), HSE_MAX_STEPS)
    return control_trials(request) | {"hse": partial(hse, request.name, steps)}


def hse(name: str, steps: int, seed: int) -> Result:
    policy = hse_pendulum.train(name, HSE_SAMPLES, seed)
    return {"mean": hse_pendulum.mean_reward(policy, exod_sims.make(name, seed), steps)}


def report(request: Request, results: Results) -> Report:
    rewards = rewards_of(results)
    tables = [reward_table(request, rewards, late=0.5, digits=2)]
    if "hse" in results:
        title = f"HSE-POMDP, trained on {HSE_SAMPLES:,} samples with their true states"
        tables.append(
            ResultTable(title, "Method", {"hse": {"Mean reward": results["hse"]["mean"]}}, 2)
        )
    if not rewards:
        return Report(tables, {})
    figure = reward_figure(request, rewards)
    # Random actions earn ten times less than good ones, and would flatten the differences.
    axes = figure.axes[0]
    axes.set_yscale("symlog", linthresh=0.1)
    axes.set_yticks(TICKS, map(str, TICKS))
    means = np.array([line.get_ydata() for line in axes.lines])
    axes.set_ylim(1.1 * means.min(), 0.9 * means.max())
    return Report(tables, {request.name: figure})
