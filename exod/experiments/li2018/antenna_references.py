"""What the antenna's learners are measured against: each fixed power, and two oracles.

Both oracles know the mean traffic at each power for any hidden values, and step towards the best.
One is told the hidden values. The other guesses them from the last observation, and so shows what
the loads could tell a blind learner.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.interpolate import RegularGridInterpolator

from exod.experiments.li2018.methods import binned
from exod.experiments.plan import Result
from exod.learning.gp.prior import gaussian
from exod.numeric.arrays import Floats
from exod_sims.antenna import Antenna
from exod_sims.radio import serve

POSITIONS, DEMANDS = 9, 8  # the oracles' grid
MAX_DRAWS = 200  # of users, at each point of it
EXAMPLES = 2000  # of observations with their hidden values
LENGTH, RIDGE = 3.0, 0.1  # of the kernel regression on them, in standard deviations


def references(options: dict[str, Any], steps: int, seed: int) -> Result:
    # The oracles study other users than they meet, and so know nothing of their luck.
    study = Antenna(seed + 2**32, **options)
    traffic, guess = expected_traffic(study, min(MAX_DRAWS, steps // 50)), reading_of_loads(study)
    told, blind = Antenna(seed, **options), Antenna(seed, **options)
    return {
        "fixed": [binned(column) for column in at_fixed_powers(Antenna(seed, **options), steps).T],
        "oracle": binned(steer(told, lambda obs: traffic(told.hidden()), steps)),
        "blind oracle": binned(steer(blind, lambda obs: traffic(guess(obs)), steps)),
    }


def pilot_levels(plant: Antenna) -> Floats:
    return np.arange(plant.min_pilot, plant.max_pilot + 1)


def served_at_each_pilot(plant: Antenna, hidden: Any) -> list[float]:
    """Draws users exactly as a step does."""
    gains = plant.draw_gains(*hidden)
    return [
        serve(plant.radio, gains, plant.pilots(pilot), plant.user_rate)[0]
        for pilot in pilot_levels(plant)
    ]


def at_fixed_powers(plant: Antenna, steps: int) -> Floats:
    plant.reset()
    served = np.empty((steps, len(pilot_levels(plant))))
    for step in range(steps):
        plant.t = step
        served[step] = served_at_each_pilot(plant, plant.hidden())
    return served


def expected_traffic(plant: Antenna, draws: int) -> Callable[[Floats], Floats]:
    """From the hidden values to the mean traffic at each pilot power."""
    east = plant.border + plant.hotspot_swing * np.linspace(-1, 1, POSITIONS)
    demands = np.unique([0.0, *np.quantile(plant.demand, np.linspace(0.1, 1, DEMANDS))])
    table = [
        [[served_at_each_pilot(plant, (x, demand)) for _ in range(draws)] for demand in demands]
        for x in east
    ]
    means = np.mean(table, axis=2)
    return RegularGridInterpolator((east, demands), means, bounds_error=False, fill_value=None)


def reading_of_loads(plant: Antenna) -> Callable[[Floats], Floats]:
    """From one observation to the hidden values."""
    examples = []
    for _ in range(EXAMPLES):
        plant.t = int(plant.rng.integers(10**7))
        plant.pilot = plant.rng.choice(pilot_levels(plant))
        examples.append((plant.step(0.0)[0], plant.hidden()))
    seen, hidden = map(np.array, zip(*examples, strict=True))
    scale, usual = LENGTH * seen.std(axis=0), hidden.mean(axis=0)
    points = seen / scale
    weights = np.linalg.solve(gaussian(points, points) + RIDGE * np.eye(EXAMPLES), hidden - usual)
    return lambda obs: usual + gaussian(obs[None] / scale, points) @ weights


def steer(plant: Antenna, traffic: Callable[[Floats], Floats], steps: int) -> Floats:
    obs, rewards = plant.reset()[0], np.empty(steps)
    for step in range(steps):
        wanted = plant.min_pilot + traffic(obs).argmax()
        obs, rewards[step], *_ = plant.step(np.sign(wanted - plant.pilot))
    return rewards
