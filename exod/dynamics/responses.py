"""The dead times and lags that a plant model has found, path by path."""

from typing import NamedTuple

import numpy as np

from exod.dynamics.memory import drivers_of, inputs_of
from exod.dynamics.model import PlantModel, own_pole

# A path whose weights come to less than this share of the output's greatest is left out.
LEAST_SHARE = 0.1
# A lag of fewer steps is none, and one of more is an integrator's.
SHORTEST_LAG, LONGEST_LAG = 1.4, 2000.0


class Response(NamedTuple):
    """From an action or a measured input to an observed value. Times are in steps."""

    source: str
    observed: str
    dead_time: int
    lags: list[float]  # time constants, longest first: the value's own, and the unmeasured ones


def responses(model: PlantModel, names: list[str]) -> list[Response]:
    """Of the outputs that need a memory. `names` are those of o and then of a."""
    if not len(model.memory.channels):
        return []
    inputs, drivers = inputs_of(model.memory), drivers_of(model.memory)
    weights = np.abs(model.weights[0, :, 1 : 1 + len(inputs)]) * drivers[inputs["source"]]
    found = []
    for output in np.flatnonzero(
        model.weights[0, :, 1 + len(drivers) : 1 + len(inputs)].any(axis=1)
    ):
        taken = inputs[weights[output] > LEAST_SHARE * weights[output].max()]
        for source in np.unique(taken["source"]):
            path = taken[taken["source"] == source]
            poles = np.append(path["pole"], own_pole(model, int(output)))
            steps = np.sort(1.0 / np.maximum(1.0 - poles, 1e-9))[::-1]
            lags = [round(float(lag), 1) for lag in steps if SHORTEST_LAG < lag < LONGEST_LAG]
            found.append(Response(names[source], names[output], int(path["delay"].min()), lags))
    return found
