"""The processes' true equations, as casadi can differentiate them."""

from collections.abc import Callable
from typing import NamedTuple

import casadi
import numpy as np

from exod_sims import column


class Equations(NamedTuple):
    first: list[float]  # the state, at rest
    advance: Callable  # (state, action, load) to the next state, as lists
    read: Callable  # the state to the readings
    noise: list[float]  # of each reading
    horizon: int


def dryer(plant):
    def advance(x, u, v):
        wall = x[0] + (60 + 1.2 * x[2] + 4 * v - x[0]) / 14
        return [wall, x[1] + (wall - x[1]) / 4, *x[3:], u[0]]

    return Equations([120, 120] + [50] * 9, advance, lambda x: [x[1]], [0.15], 35)


def wood_berry(plant):
    """The feed's two paths keep their delays too."""
    depths = column.DELAYS.max(axis=0)

    def advance(x, u, v):
        lines = np.split(np.array(x[6:], object), np.cumsum(depths)[:-1])
        flows = [[new, *old] for new, old in zip([*u, column.FEED * v], lines, strict=True)]
        paths = [
            x[3 * i + j]
            - np.expm1(-1 / column.LAGS[i, j])
            * (column.GAINS[i, j] * flows[j][column.DELAYS[i, j]] - x[3 * i + j])
            for i, j in np.ndindex(2, 3)
        ]
        return paths + [value for line in flows for value in line[:-1]]

    first = [0.0] * (6 + depths.sum())
    return Equations(first, advance, lambda x: [sum(x[:3]), sum(x[3:6])], [0.01] * 2, 30)


def euler(flows, step, count):
    def advance(x, u, v):
        for _ in range(count):
            x = [value + step * flow for value, flow in zip(x, flows(x, u, v), strict=True)]
        return x

    return advance


def heater(plant):
    def flows(x, u, v):
        ambient, across = 21 + 3 * v, (x[0] - x[1]) / 100
        heated = 200 * u[0] / 5720 + (ambient - x[0]) / 20 - across
        return [heated, (ambient - x[1]) / 20 + across, (x[0] - x[2]) / 140]

    # Its converter rounds down, in steps of 0.32.
    return Equations([45, 25, 45], euler(flows, 1.0, 10), lambda x: [x[2] - 0.16], [0.1], 20)


def reactor(plant):
    def flows(x, u, v):
        return plant.model(casadi.vertcat(*x), casadi.vertcat(u[0], 350 + 2 * v, 1.0))

    return Equations(list(plant.x), euler(flows, 0.01, 10), list, plant.sensor_noise, 15)


def tanks(plant):
    def flows(x, u, v):
        model = type(plant.model)(int_method="casadi", a1=0.0035 * (1 + 0.05 * v))
        return model([casadi.fmax(level, 1e-6) for level in x], u)

    return Equations(list(plant.x), euler(flows, 1.0, 10), list, [plant.sensor_noise] * 4, 30)


def lags(plant):
    count, name = len(plant.lags), type(plant).__name__

    def advance(x, u, v):
        pipe = [*x[count:], u[0]]
        inflow = plant.inflow(pipe[0], v)
        kept = name != "Level"
        stages = zip([inflow, *x], x, plant.lags, strict=False)
        return [own + (fed - kept * own) / lag for fed, own, lag in stages] + pipe[1:]

    def read(x):
        return [2 * x[1] - x[0] if name == "InverseResponse" else x[count - 1]]

    return Equations(
        [0.0] * (count + plant.dead_time), advance, read, [0.005], plant.dead_time + 25
    )


def equations_of(name, plant):
    special = {
        "dryer": dryer,
        "column": wood_berry,
        "tclab": heater,
        "pcgym-reactor": reactor,
        "pcgym-tanks": tanks,
    }
    return special.get(name, lags)(plant)
