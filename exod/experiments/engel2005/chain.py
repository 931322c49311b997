"""Engel et al., Fig. 2: the 2003 model's values go wrong as a walk becomes random."""

from functools import partial

import numpy as np

from exod.experiments.figures import curves
from exod.experiments.plan import Report, Request, Result, Results, ResultTable, Trials
from exod.learning.gp.gptd import GPTD
from exod.learning.gp.prior import isotropic
from exod_sims.chain import Chain

RIGHTS = [percent / 100 for percent in range(55, 101, 5)]
# The paper gives only the length scale.
PRIOR = isotropic(1, length=1.0, variance=10.0, noise=1.0)
DISCOUNT = 0.95
NOVELTY = 0.01


def trials(request: Request) -> Trials:
    return {
        "mc-gptd": partial(errors, False, request.length),
        "gptd-2003": partial(errors, True, request.length),
    }


def errors(white_noise: bool, episodes: int, seed: int) -> Result:
    return {"error": [error(Chain(seed, right=right), white_noise, episodes) for right in RIGHTS]}


def error(plant: Chain, white_noise: bool, episodes: int) -> float:
    """The root mean square over the states."""
    learner = GPTD(PRIOR, DISCOUNT, NOVELTY, plant.states, white_noise)
    for _ in range(episodes):
        learner.begin(plant.reset()[0])
        terminated = False
        while not terminated:
            obs, reward, terminated, _, _ = plant.step(plant.own_action())
            learner.step(reward, obs, terminated)
    values = [learner.value(state)[0] for state in np.arange(1.0, plant.states)[:, None]]
    return float(np.sqrt(np.mean((values - plant.true_values(DISCOUNT)) ** 2)))


def report(request: Request, results: Results) -> Report:
    lines = {name: result["error"] for name, result in results.items()}
    rows = {
        f"{right:.2f}": {name: values[:, index] for name, values in lines.items()}
        for index, right in enumerate(RIGHTS)
    }
    value = "root-mean-square error of the values"
    figure = curves(RIGHTS, lines, "chain", "Pr(right)", value)
    return Report([ResultTable(value.capitalize(), "Pr(right)", rows)], {"chain": figure})
