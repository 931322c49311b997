"""A fit with memory, which starts from each output's own linear model."""

import math
from copy import copy
from functools import reduce
from typing import NamedTuple

import numpy as np

from exod.dynamics.features import SHAPES, plain_atoms
from exod.dynamics.fitting.alternation import Alternation
from exod.dynamics.fitting.curvature import with_characteristics
from exod.dynamics.fitting.design import STRONG_FEEDBACK, FitData, superposed
from exod.dynamics.fitting.discovery import with_all_values, with_one_more
from exod.dynamics.fitting.lags import LagSearch, linear_output
from exod.dynamics.fitting.noise import FLOOR
from exod.dynamics.fitting.score import best_of
from exod.dynamics.fitting.travel import continuous_actions, with_travel
from exod.dynamics.fitting.units import Readings, in_own_units
from exod.dynamics.memory import (
    CHANNEL,
    MAX_CHANNELS,
    MAX_DEAD_TIME,
    PlantMemory,
    drivers_of,
    has_dead_time,
    has_ideal_actuators,
    inputs_of,
    no_memory,
    reach_of,
    with_channels,
)
from exod.numeric.arrays import Floats, Ints, Records

MOST_SEARCHED = 8  # outputs
LEAST_Z_SCORE = 5.0
# Under feedback, an output that has needed no memory in so many samples is taken to have none.
# A continuous action is still searched, as it may yet come to saturate.
SEARCHED_SAMPLES = 2000
# A difference in the log variance of an output's forecast that is beyond doubt.
CLEAR_MARGIN = 0.3
POLE_MARGIN = 0.05


class Equation(NamedTuple):
    """What one output starts from."""

    output: int
    channels: Records  # its inputs, the present ones too
    ma1_coefficient: float
    pole: float
    drift: Floats  # (n,), in deviations of the noise


def lagged_fit(readings: Readings, rival: Alternation, most: int) -> Alternation | None:
    """None if no output's search gives hope of beating `rival`."""
    memory = no_memory(drivers_of(rival.data.units.memory), len(readings.poles))
    searches = searched(readings, memory, rival)
    limited = with_characteristics(reduce(with_travel, searches, memory), searches)
    # An actuator may only be imitating one output's curvature, so every output has a say.
    others = [] if has_ideal_actuators(limited) else searched(readings, limited, rival)
    if others and sum(one.cost for one in others) < sum(one.cost for one in searches):
        memory, searches = limited, others
    elif not any_promising(searches, rival):
        return None
    fits = [fit_from(readings, memory, searches, rival, most)]
    # Another output may be taken only because the drift reaches it sooner, which blurs the lags.
    apart = [search.on_its_own() for search in searches]
    if any(alone is not search for alone, search in zip(apart, searches, strict=True)):
        fits.append(fit_from(readings, memory, apart, rival, most))
    return best_of(fits)


def fit_from(
    readings: Readings,
    memory: PlantMemory,
    searches: list[LagSearch],
    rival: Alternation,
    most: int,
) -> Alternation:
    equations = better_equations(searches, rival)
    blind = with_equations(readings, memory, equations)
    # The features of o and a mean the same under any memory.
    blind.terms = rival.terms[rival.terms[:, 0] <= SHAPES * len(readings.sources.T)]
    drifts = np.column_stack([equation.drift for equation in equations])
    components = np.linalg.svd(drifts - drifts.mean(axis=0), full_matrices=False)[0]
    offset = blind.with_levels(components[:, :1] * len(drifts) ** 0.5)
    offset.fit_offsets(grow=True)
    curved = copy(offset)
    curved.polish()
    blind.improve(1, grow=False)
    blind.improve(2)
    fit = with_one_more(blind, [offset, curved]) or blind
    return with_all_values(fit, components[:, min(fit.k, len(equations) - 1)], most)


def better_equations(searches: list[LagSearch], rival: Alternation) -> list[Equation]:
    """`rival`'s stays where there was no search, or one took an output's curvature for drift."""
    found = {
        search.output: searched_equation(search)
        for search, shortfall in zip(searches, shortfalls(searches, rival), strict=True)
        if shortfall <= CLEAR_MARGIN / 2
    }
    return [found.get(i) or rivals_equation(rival, i) for i in varying_outputs(rival.data).tolist()]


def varying_outputs(data: FitData) -> Ints:
    return np.flatnonzero((data.change * data.fresh).any(axis=0))


def searched_equation(search: LagSearch) -> Equation:
    noise, output = search.noise, search.output
    # Sensor noise comes back by the output's pole. More than that was the search's own drift.
    ma1_coefficient = min(noise.ma1_coefficient, search.own_pole() + POLE_MARGIN)
    pole = noise.data.poles[output]
    return Equation(output, search.chosen.channels, ma1_coefficient, pole, noise.drift())


def rivals_equation(rival: Alternation, output: int) -> Equation:
    taken = rival.weights[1 : len(rival.linear), 0, output] != 0
    drift = superposed(rival.levels.mean, rival.effects[:, 1:])[:, output]
    return Equation(
        output,
        inputs_of(rival.data.units.memory)[taken],
        rival.ma1_coefficients[output],
        rival.data.poles[output],
        drift / math.sqrt(rival.noise.covariance[output, output]),
    )


def searched(readings: Readings, memory: PlantMemory, rival: Alternation) -> list[LagSearch]:
    plain = in_own_units(readings, memory)
    # A rival's features are of no use here if they may hold its own memory.
    nonlinear = (rival.weights[:, 0] != 0) & (rival.data.inputs == plain.inputs)
    nonlinear[: len(rival.linear)] = False
    outputs = searched_outputs(plain, rival)
    return [linear_output(plain, i, rival.design.raw[:, nonlinear[:, i]]) for i in outputs]


def shortfalls(searches: list[LagSearch], rival: Alternation) -> list[float]:
    """By how much each search's log forecast variance exceeds the rival's."""
    errors = rival.design.change - rival.effects[:, 0]
    errors -= superposed(rival.forecasts(), rival.effects[:, 1:])
    weight = np.minimum(3 * rival.noise.weight, 1.0)
    variances = weight @ errors**2 / np.maximum(weight @ rival.noise.fresh, 1.0) + FLOOR
    return [
        search.noise.deviance / search.noise.count - math.log(variances[search.output])
        for search in searches
    ]


def any_promising(searches: list[LagSearch], rival: Alternation) -> bool:
    """An offset with no memory seldom beats a drift that was found to scale something."""
    scaling = rival.weights[1:, 1:].any() and rival.data.feedback < STRONG_FEEDBACK
    return any(
        shortfall
        < (
            -CLEAR_MARGIN
            if scaling and not reach_of(search.chosen.channels).any()
            else CLEAR_MARGIN
        )
        for search, shortfall in zip(searches, shortfalls(searches, rival), strict=True)
    )


def with_equations(
    readings: Readings, memory: PlantMemory, equations: list[Equation]
) -> Alternation:
    """A fit with no hidden value."""
    taken = [channel for equation in equations for channel in equation.channels.tolist()]
    lagged = list(dict.fromkeys(channel for channel in taken if any(channel[1:])))
    memory = with_channels(memory, np.array(lagged[:MAX_CHANNELS], CHANNEL))
    readings = readings._replace(poles=readings.poles.copy())
    data, ma1_coefficients = in_own_units(readings, memory), np.zeros(len(readings.poles))
    data.free[len(memory.rings) :] = False
    for output, channels, ma1_coefficient, pole, _ in equations:
        data.free[1:, output] = np.isin(inputs_of(memory), channels)
        if data.keeps_paths and not has_dead_time(channels):
            data.free[1 + len(data.poles) : len(memory.rings), output] = True
        data.poles[output], ma1_coefficients[output] = pole, ma1_coefficient
    return Alternation(data, None, ma1_coefficients)


def searched_outputs(data: FitData, rival: Alternation) -> list[int]:
    """Those whose errors best follow a past move of some driver come first.

    With no feedback that correlation shows a dead time plainly. Then an output that has none, and
    is not linear either, has nothing to gain.
    """
    varying = varying_outputs(data)
    drivers = plain_atoms(data.inputs)[1:][drivers_of(data.units.memory)]
    moves, errors = np.diff(data.atoms[:, drivers], axis=0), rival.errors[1:, varying]
    errors = np.tanh(errors / (errors.std(axis=0) + 1e-9))
    moves, errors = (part / (np.linalg.norm(part, axis=0) + 1e-9) for part in (moves, errors))
    delays = range(1, min(MAX_DEAD_TIME + 1, len(moves)))
    products = np.array([moves[:-delay].T @ errors[delay:] for delay in delays])
    likeness = np.abs(products).max(axis=(0, 1))
    curved = np.count_nonzero(rival.weights[len(rival.linear) :, 0], axis=0) > 1
    curved |= rival.weights[1:, 1:].any()
    settled = curved[varying] & (likeness * math.sqrt(len(moves)) < LEAST_Z_SCORE)
    listed = not continuous_actions(data)
    settled &= data.feedback < STRONG_FEEDBACK or (listed and len(moves) > SEARCHED_SAMPLES)
    memory = rival.data.units.memory
    settled &= not len(memory.channels) and has_ideal_actuators(memory)
    ranked = np.argsort(-likeness)
    return sorted(varying[ranked[~settled[ranked]][:MOST_SEARCHED]].tolist())
