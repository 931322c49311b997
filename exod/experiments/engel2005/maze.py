"""Engel et al., Fig. 1: GPSARSA with continuous directions, as published and as exod runs it."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from exod.control.controller import Controller
from exod.errors import InputError
from exod.experiments.plan import Report, Request, Result, Results, ResultTable, Trials
from exod.learning.gp.gptd import GPTD
from exod.learning.gp.greedy import appraise, greedy_direction
from exod.learning.gp.posterior import Posterior
from exod.learning.gp.prior import isotropic
from exod.numeric.arrays import Floats
from exod.numeric.scales import unit
from exod.policies.gp.exploration import belief_at, least_certain_direction
from exod.policies.gp.sarsa import GPSarsa
from exod_sims.maze import GOAL, WALLS, Maze

# The paper gives all but b and the discount.
PRIOR = isotropic(2, length=0.2, variance=10.0, noise=1.0, directions=2)._replace(opposite=0.8)
DISCOUNT = 0.97
NOVELTY = 0.1
CAPACITY = 400  # never reached
TEST_STARTS = 200
GRID = np.linspace(0.0125, 0.9875, 40)


def trials(request: Request) -> Trials:
    return {
        "published": partial(published, False, request.length),
        "max-variance": partial(published, True, request.length),
        "exod": partial(controlled, request.settings, request.length),
    }


def published(seeks_variance: bool, episodes: int, seed: int) -> Result:
    """ε = 10/(10 + successes). An exploring move is uniform, or else the least certain one."""
    plant, rng = Maze(seed), np.random.default_rng([seed, 1])
    learner, successes = GPTD(PRIOR, DISCOUNT, NOVELTY, CAPACITY), 0

    def explore(obs: Floats) -> Floats | None:
        if rng.random() >= 10 / (10 + successes):
            return None
        if seeks_variance and len(learner):
            return least_certain_direction(belief_at(learner.posterior, obs).covariance)
        return unit(rng.standard_normal(2))

    for _ in range(episodes):
        successes += sarsa_episode(plant, learner, explore)
    return examine(learner.posterior, plant)


def sarsa_episode(plant: Maze, learner: GPTD, explore: Callable[[Floats], Floats | None]) -> bool:
    """Greedy wherever `explore` gives no move."""
    obs = plant.reset()[0]
    if (action := explore(obs)) is None:
        action = greedy(learner.posterior, obs)
    learner.begin(np.concatenate([obs, action]))
    while True:
        obs, reward, terminated, truncated, _ = plant.step(action)
        action = action if terminated else explore(obs)
        if action is None:
            action = learner.step_greedily(reward, obs)
        else:
            learner.step(reward, np.concatenate([obs, action]), terminated)
        if terminated or truncated:
            return terminated


def controlled(settings: Mapping[str, Any], episodes: int, seed: int) -> Result:
    """With no tracker, as in the paper: the maze hides nothing."""
    plant = Maze(seed)
    settings = {"tracker": "none", **settings, **plant.settings}
    controller = Controller(2, plant.actions, seed=seed, settings=settings)
    for _ in range(episodes):
        action = controller.reset(plant.reset()[0]).action
        while action is not None:
            action = controller.step(*plant.step(action)[:4]).action
    learner = controller.policy
    if not isinstance(learner, GPSarsa) or learner.values.posterior is None:
        raise InputError("--episodes: too few for GPSARSA's first fit")
    return examine(learner.values.posterior, plant)


def state_at(posterior: Posterior, obs: Floats) -> Floats:
    """Any columns for an estimate hold their usual values."""
    prior = posterior.prior
    return np.concatenate([obs, prior.centre[2 : prior.state_dim]])


def greedy(posterior: Posterior, obs: Floats) -> Floats:
    return greedy_direction(posterior, state_at(posterior, obs))


def examine(posterior: Posterior, plant: Maze) -> Result:
    """The greedy policy from new starts, with the moves' noise, and its values on a grid."""
    successes = 0
    for _ in range(TEST_STARTS):
        obs, terminated, truncated = plant.reset()[0], False, False
        while not (terminated or truncated):
            obs, _, terminated, truncated, _ = plant.step(greedy(posterior, obs))
        successes += terminated
    places = np.stack(np.meshgrid(GRID, GRID), axis=2).reshape(-1, 2)
    moves = [greedy(posterior, obs) for obs in places]
    values = [
        appraise(posterior, state_at(posterior, obs), move)
        for obs, move in zip(places, moves, strict=True)
    ]
    maps = np.hstack([values, moves]).T.reshape(4, len(GRID), len(GRID))
    return {"reached": 100 * successes / TEST_STARTS, "size": posterior.size[0], "maps": maps}


def report(request: Request, results: Results) -> Report:
    rows = {
        name: {"Starts that reach the goal, %": result["reached"], "Dictionary": result["size"]}
        for name, result in results.items()
    }
    figures = {f"maze-{name}": picture(result["maps"][0]) for name, result in results.items()}
    return Report([ResultTable("The greedy policy", "Method", rows, 1)], figures)


def picture(maps: Floats) -> Figure:
    figure = Figure(figsize=(12, 3.8), layout="constrained")
    titles = ("posterior mean of the value", "posterior variance", "greedy policy")
    panels = [figure.add_subplot(1, 3, n, title=title) for n, title in enumerate(titles, 1)]
    for axes, values in zip(panels, (maps[0], maps[1] ** 2), strict=False):
        figure.colorbar(axes.imshow(values, origin="lower", extent=(0, 1, 0, 1)))
    panels[2].quiver(GRID[::2], GRID[::2], *maps[2:, ::2, ::2], pivot="middle", scale=28)
    for axes in panels:
        draw_maze(axes)
    return figure


def draw_maze(axes: Axes) -> None:
    for box in (GOAL, *WALLS):
        colour = "tab:red" if box is GOAL else "dimgrey"
        axes.fill_between([box.left, box.right], box.bottom, box.top, color=colour, zorder=3)
    axes.set(xlim=(0, 1), ylim=(0, 1), aspect="equal")
    axes.grid(False)
