"""The methods that Li et al. compare, and ours, as settings of the one Controller."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import exod_sims
from exod.control.controller import Controller
from exod.control.loop import Steppable, run
from exod.experiments.plan import Request, Result, Results, Trials
from exod.numeric.arrays import Floats, Ints
from exod_sims.plant import Info, Plant

BINS = 100  # a run's rewards are kept as this many means


class Method(NamedTuple):
    settings: Mapping[str, Any]
    sees_truth: bool = False


# The paper's learner. All that it compares get this one, so that they differ in one thing only.
PLAIN = {"planning": False, "updates": 1}
BLIND = {"tracker": "none"}
PAPERS_METHODS = {
    "state-aug": Method({}),
    "true": Method(BLIND, sees_truth=True),
    "blind": Method(BLIND),
    "stack": Method(BLIND | {"history": 2}),
    "printed": Method({"tracker": "paper"}),
    **{
        f"faql β={beta}": Method(BLIND | {"update_rule": "faql", "faql_beta": beta})
        for beta in (0.01, 0.1, 0.5)
    },
    "ruql": Method(BLIND | {"update_rule": "ruql"}),
}
OUR_METHODS = {"exod": Method({}), "gpsarsa": Method({"learner": "gpsarsa"})}


class Revealed:
    """A plant whose observation ends with the true hidden values."""

    def __init__(self, plant: Plant) -> None:
        self.plant = plant

    def reset(self) -> tuple[Floats, Info]:
        obs, info = self.plant.reset()
        return np.append(obs, self.plant.hidden()), info

    def step(self, action: Any) -> tuple[Floats, float, bool, bool, Info]:
        obs, reward, terminated, truncated, info = self.plant.step(action)
        return np.append(obs, self.plant.hidden()), reward, terminated, truncated, info


def methods_of(request: Request) -> dict[str, Method]:
    return {
        name: method._replace(settings={**base, **request.settings, **method.settings})
        for base, methods in ((PLAIN, PAPERS_METHODS), ({}, OUR_METHODS))
        for name, method in methods.items()
    }


def as_seen(plant: Plant, method: Method) -> Steppable:
    return Revealed(plant) if method.sees_truth else plant


def controller_for(plant: Plant, method: Method, seed: int) -> Controller:
    obs_dim = plant.obs_dim + method.sees_truth * np.size(plant.hidden())
    return Controller(obs_dim, plant.actions, seed=seed, settings=method.settings)


def control_trials(request: Request, **options: Any) -> Trials:
    """Every method on the plant that the experiment is named after."""
    return {
        name: partial(control, request.name, options, method, request.length)
        for name, method in methods_of(request).items()
    }


def control(name: str, options: dict[str, Any], method: Method, steps: int, seed: int) -> Result:
    plant = exod_sims.make(name, seed, **options)
    record = run(as_seen(plant, method), controller_for(plant, method, seed), steps)
    return {"reward": binned(record.reward)}


def bin_edges(steps: int) -> Ints:
    return np.arange(BINS + 1) * steps // BINS


def binned(rewards: Floats) -> Floats:
    edges = bin_edges(len(rewards))
    return np.add.reduceat(rewards, edges[:-1]) / np.diff(edges)


def rewards_of(results: Results) -> dict[str, Floats]:
    """(seeds, BINS) for each method that has run."""
    return {name: result["reward"] for name, result in results.items() if "reward" in result}


def with_best_faql(rewards: dict[str, Floats]) -> dict[str, Floats]:
    """Of FAQL's variants, only the one that earned most, as Li et al. report it."""
    variants = [name for name in rewards if name.startswith("faql")]
    variants.sort(key=lambda name: float(rewards[name].mean()))
    return {name: values for name, values in rewards.items() if name not in variants[:-1]}
