"""Li et al., Table 1: the mean reward of 100 steps, after an offline phase of random actions."""

from functools import partial

import numpy as np

import exod_sims
from exod.control.controller import Controller
from exod.control.loop import Steppable, run
from exod.errors import InputError
from exod.experiments.figures import curves
from exod.experiments.li2018 import hse_pendulum
from exod.experiments.li2018.methods import (
    Method,
    as_seen,
    controller_for,
    methods_of,
    with_best_faql,
)
from exod.experiments.plan import Report, Request, Result, Results, ResultTable, Trials
from exod_sims.plant import Plant

PAPERS_SIZES = (200, 500, 1000, 2000)
ONLINE_STEPS = 100
STARTS = 4  # for each seed, since the start decides most of so short a run
# The offline phase was the exploration.
NEARLY_GREEDY = {"max_exploration": 0.05}


def offline_sizes(request: Request) -> list[int]:
    if request.length < PAPERS_SIZES[0]:
        raise InputError(f"--steps: hidden-speed needs at least {PAPERS_SIZES[0]}")
    return [size for size in PAPERS_SIZES if size < request.length] + [request.length]


def trials(request: Request) -> Trials:
    sizes = offline_sizes(request)
    methods = {
        name: method._replace(settings={**NEARLY_GREEDY, **method.settings})
        for name, method in methods_of(request).items()
    }
    methods["random"] = Method({"learner": "none", "tracker": "none"})
    learners = {name: partial(learn, method, sizes) for name, method in methods.items()}
    return learners | {"hse": partial(hse, sizes)}


def test_plants(seed: int) -> list[Plant]:
    """The same starts and noise for every method."""
    seeds = np.random.SeedSequence([seed, 2]).generate_state(STARTS)
    return [exod_sims.make("hidden-speed", int(each)) for each in seeds]


def learn(method: Method, sizes: list[int], seed: int) -> Result:
    plant, rewards = exod_sims.make("hidden-speed", seed), []
    controller = controller_for(plant, method, seed)
    actions = np.random.default_rng([seed, 1]).choice(plant.actions, sizes[-1])
    for offline in np.split(actions, sizes[:-1]):
        feed(as_seen(plant, method), controller, offline.tolist())
        unfitted = controller.state()
        if not controller.tracker.fits:
            controller.tracker.fit_now()
        ready = controller.state()
        for test in test_plants(seed):
            controller.restore(ready)
            rewards.append(run(as_seen(test, method), controller, ONLINE_STEPS).reward.mean())
        controller.restore(unfitted)
    return {"reward": np.reshape(rewards, (len(sizes), STARTS)).mean(axis=1)}


def feed(plant: Steppable, controller: Controller, actions: list[float]) -> None:
    obs = plant.reset()[0]
    for action in actions:
        next_obs, reward, _, truncated, _ = plant.step(action)
        controller.step(next_obs, reward, False, truncated, obs=obs, action=action)
        obs = plant.reset()[0] if truncated else next_obs


def hse(sizes: list[int], seed: int) -> Result:
    policies = (hse_pendulum.train("hidden-speed", size, seed) for size in sizes)
    rewards = [
        [hse_pendulum.mean_reward(policy, test, ONLINE_STEPS) for test in test_plants(seed)]
        for policy in policies
    ]
    return {"reward": np.mean(rewards, axis=1)}


def report(request: Request, results: Results) -> Report:
    sizes = offline_sizes(request)
    rewards = {name: result["reward"] for name, result in results.items()}
    rows = {
        name: {f"After {size:,}": column for size, column in zip(sizes, values.T, strict=True)}
        for name, values in rewards.items()
    }
    title = f"Mean reward of {ONLINE_STEPS} steps, after so many offline"
    figure = curves(sizes, with_best_faql(rewards), "hidden-speed", "offline steps", "mean reward")
    return Report([ResultTable(title, "Method", rows)], {"hidden-speed": figure})
