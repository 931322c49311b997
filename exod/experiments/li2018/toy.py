"""Li et al., Fig. 3: tracking with and without the projection W_d. Then control, which it omits."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from exod.control.controller import Controller
from exod.control.loop import run
from exod.errors import InputError
from exod.experiments.li2018.learning_curves import reward_figure, reward_table
from exod.experiments.li2018.methods import control_trials, rewards_of
from exod.experiments.plan import Report, Request, Result, Results, ResultTable, Trials
from exod.replay.affine_map import AffineFit
from exod.replay.report.style import BLUE, GREY
from exod_sims.toy import Toy

TRACKERS: dict[str, dict[str, Any]] = {
    "track as printed, without W_d": {"tracker": "paper", "embedding_subspace": Toy.obs_dim},
    "track as printed, with W_d": {"tracker": "paper", "embedding_subspace": 1},
    "track repaired, without W_d": {"tracker": "embedding", "embedding_subspace": Toy.obs_dim},
    "track repaired, with W_d": {"tracker": "embedding", "embedding_subspace": 1},
    "track exod's filter": {},
}
OFFLINE_STEPS = 1000
SHOWN_STEPS = 1500


def trials(request: Request) -> Trials:
    if request.length <= OFFLINE_STEPS:
        raise InputError(f"--steps: toy needs more than its {OFFLINE_STEPS:,} offline steps")
    tracking = {
        name: partial(track, {**request.settings, **settings}, request.length)
        for name, settings in TRACKERS.items()
    }
    return tracking | control_trials(request)


def track(settings: Mapping[str, Any], steps: int, seed: int) -> Result:
    """Under random actions. With no estimate at all, the correlation counts as zero."""
    plant = Toy(seed)
    random = {**settings, "learner": "none"}
    record = run(plant, Controller(plant.obs_dim, plant.actions, seed=seed, settings=random), steps)
    estimate, truth = record.exo[OFFLINE_STEPS:], record.hidden[OFFLINE_STEPS:, 0]
    fit = AffineFit()
    fit.add(estimate, truth)
    found = fit.map()
    mapped = found.apply(estimate) if found else np.full(len(truth), np.nan)
    return {
        "correlation": found.correlation if found else 0.0,
        "estimate": mapped[-SHOWN_STEPS:],
        "truth": truth[-SHOWN_STEPS:],
    }


def report(request: Request, results: Results) -> Report:
    tracked = {name.removeprefix("track "): results[name] for name in TRACKERS if name in results}
    rows = {name: {"Correlation": result["correlation"]} for name, result in tracked.items()}
    title = f"Tracking under random actions, from step {OFFLINE_STEPS:,}"
    rewards = rewards_of(results)
    tables = [
        ResultTable(title, "Tracker", rows, 2),
        reward_table(request, rewards, late=0.2, digits=3),
    ]
    figures = {"toy": picture(request, tracked)} if tracked else {}
    if rewards:
        figures["toy-control"] = reward_figure(request, rewards)
    return Report(tables, figures)


def picture(request: Request, tracked: Results) -> Figure:
    figure = Figure(figsize=(9, 1.7 * len(tracked)), layout="constrained")
    panels = figure.subplots(len(tracked), sharex=True, sharey=True, squeeze=False)[:, 0]
    for axes, (name, result) in zip(panels, tracked.items(), strict=True):
        steps = np.arange(request.length - result["truth"].shape[1], request.length)
        axes.plot(steps, result["truth"][0], color=GREY, label="true value")
        axes.plot(steps, result["estimate"][0], color=BLUE, label="estimate, mapped to its units")
        axes.set_title(f"{name}: correlation {result['correlation'][0]:.2f}", loc="left")
    panels[-1].set(xlabel="step", ylim=(-0.2, 1.2))
    figure.legend(handles=panels[0].lines, loc="outside upper right", ncols=2, frameon=False)
    return figure
