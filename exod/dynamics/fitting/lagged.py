"""A fit with memory, which starts from each output's own linear model."""

import math
from copy import copy
from functools import reduce

import numpy as np

from exod.dynamics.features import plain_atoms
from exod.dynamics.fitting.alternation import Alternation
from exod.dynamics.fitting.design import STRONG_FEEDBACK, FitData, superposed
from exod.dynamics.fitting.discovery import with_all_values, with_one_more
from exod.dynamics.fitting.lags import LagSearch, linear_output
from exod.dynamics.fitting.noise import FLOOR
from exod.dynamics.fitting.score import best_of
from exod.dynamics.fitting.travel import with_travel
from exod.dynamics.fitting.units import Readings, in_own_units
from exod.dynamics.memory import (
    CHANNEL,
    MAX_CHANNELS,
    MAX_DEAD_TIME,
    PlantMemory,
    drivers_of,
    inputs_of,
    no_memory,
    reach_of,
    with_channels,
)

MOST_SEARCHED = 8  # outputs
LEAST_Z_SCORE = 5.0
# A difference in the log variance of an output's forecast that is beyond doubt.
CLEAR_MARGIN = 0.3


def lagged_fit(readings: Readings, rival: Alternation, most: int) -> Alternation | None:
    """None if no output's search gives hope of beating `rival`."""
    memory = no_memory(drivers_of(rival.data.units.memory), len(readings.poles))
    searches = searched(readings, memory, rival)
    limited = reduce(with_travel, searches, memory)
    if (limited.travel != memory.travel).any():
        memory, searches = limited, searched(readings, limited, rival)
    elif not any_promising(searches, rival):
        return None
    fits = [fit_from(readings, memory, searches, most)]
    # Another output may be taken only because the drift reaches it sooner, which blurs the lags.
    apart = [search.on_its_own() for search in searches]
    if any(alone is not search for alone, search in zip(apart, searches, strict=True)):
        fits.append(fit_from(readings, memory, apart, most))
    return best_of(fits)


def fit_from(
    readings: Readings, memory: PlantMemory, searches: list[LagSearch], most: int
) -> Alternation:
    blind = as_searched(readings, memory, searches)
    drifts = np.column_stack([search.noise.drift() for search in searches])
    components = np.linalg.svd(drifts - drifts.mean(axis=0), full_matrices=False)[0]
    offset = blind.with_levels(components[:, :1] * len(drifts) ** 0.5)
    offset.fit_offsets(grow=True)
    curved = copy(offset)
    curved.polish()
    blind.improve(1, grow=False)
    blind.improve(2)
    fit = with_one_more(blind, [offset, curved]) or blind
    return with_all_values(fit, components[:, min(fit.k, len(searches) - 1)], most)


def searched(readings: Readings, memory: PlantMemory, rival: Alternation) -> list[LagSearch]:
    plain = in_own_units(readings, memory)
    # A rival's features are of no use here if they may hold its own memory.
    nonlinear = (rival.weights[:, 0] != 0) & (rival.data.inputs == plain.inputs)
    nonlinear[: len(rival.linear)] = False
    outputs = searched_outputs(plain, rival)
    return [linear_output(plain, i, rival.design.raw[:, nonlinear[:, i]]) for i in outputs]


def any_promising(searches: list[LagSearch], rival: Alternation) -> bool:
    """An offset with no memory seldom beats a drift that was found to scale something."""
    errors = rival.design.change - rival.effects[:, 0]
    errors -= superposed(rival.forecasts(), rival.effects[:, 1:])
    weight = np.minimum(3 * rival.noise.weight, 1.0)
    variances = weight @ errors**2 / np.maximum(weight @ rival.noise.fresh, 1.0) + FLOOR
    scaling = rival.weights[1:, 1:].any() and rival.data.feedback < STRONG_FEEDBACK
    return any(
        search.noise.deviance / search.noise.count - np.log(variances[search.output])
        < (
            -CLEAR_MARGIN
            if scaling and not reach_of(search.chosen.channels).any()
            else CLEAR_MARGIN
        )
        for search in searches
    )


def as_searched(readings: Readings, memory: PlantMemory, searches: list[LagSearch]) -> Alternation:
    """A fit with no hidden value, in which each output has the inputs that its search chose."""
    taken = [channel for search in searches for channel in search.chosen.channels.tolist()]
    lagged = list(dict.fromkeys(channel for channel in taken if any(channel[1:])))
    memory = with_channels(memory, np.array(lagged[:MAX_CHANNELS], CHANNEL))
    readings = readings._replace(poles=readings.poles.copy())
    data, ma1_coefficients = in_own_units(readings, memory), np.zeros(len(readings.poles))
    data.free[len(memory.rings) :] = False
    for search in searches:
        data.free[1:, search.output] = np.isin(inputs_of(memory), search.chosen.channels)
        data.poles[search.output] = search.noise.data.poles[search.output]
        ma1_coefficients[search.output] = search.noise.ma1_coefficient
    return Alternation(data, None, ma1_coefficients)


def searched_outputs(data: FitData, rival: Alternation) -> list[int]:
    """Those whose errors best follow a past move of some driver come first.

    With no feedback that correlation shows a dead time plainly. Then an output that has none, and
    is not linear either, has nothing to gain.
    """
    varying = np.flatnonzero((data.change * data.fresh).any(axis=0))
    drivers = plain_atoms(data.inputs)[1:][drivers_of(data.units.memory)]
    moves, errors = np.diff(data.atoms[:, drivers], axis=0), rival.errors[1:, varying]
    errors = np.tanh(errors / (errors.std(axis=0) + 1e-9))
    moves, errors = (part / (np.linalg.norm(part, axis=0) + 1e-9) for part in (moves, errors))
    delays = range(1, min(MAX_DEAD_TIME + 1, len(moves)))
    likeness = np.max([np.abs(moves[:-delay].T @ errors[delay:]) for delay in delays], (0, 1))
    curved = np.count_nonzero(rival.weights[len(rival.linear) :, 0], axis=0) > 1
    curved |= rival.weights[1:, 1:].any()
    settled = curved[varying] & (likeness * math.sqrt(len(moves)) < LEAST_Z_SCORE)
    settled &= data.feedback < STRONG_FEEDBACK and not len(rival.data.units.memory.channels)
    ranked = np.argsort(-likeness)
    return sorted(varying[ranked[~settled[ranked]][:MOST_SEARCHED]].tolist())
