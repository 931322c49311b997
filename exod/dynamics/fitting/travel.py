"""An actuator that saturates inside the range of its logged actions, as a wound-up loop's does."""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from exod.dynamics.features import plain_atoms
from exod.dynamics.fitting.design import FitData
from exod.dynamics.fitting.lags import CONSTANT, FIRST_NOISES, LagSearch
from exod.dynamics.memory import PlantMemory, channel_series
from exod.numeric.arrays import Floats

# Twice the log likelihood that a limit must gain for each sample.
LEAST_GAIN = 0.1
KNOTS, REFINEMENTS = 12, 2
# An action with fewer values is left to the features.
LEAST_LEVELS = 20


def continuous_actions(data: FitData) -> list[int]:
    """As indexes of sources."""
    atoms = plain_atoms(data.inputs)[1:]
    actions = range(len(data.poles), len(data.units.memory.rings) - 1)
    return [j for j in actions if len(np.unique(data.atoms[:, atoms[j]])) >= LEAST_LEVELS]


def with_travel(memory: PlantMemory, search: LagSearch) -> PlantMemory:
    """`memory`, with any limits that the searched output bears out."""
    travel, p, scales = memory.travel.copy(), len(memory.jumps), search.data.units.inputs
    for source in continuous_actions(search.data):
        limits = likeliest_limits(search, source)
        found = np.isfinite(limits)
        travel[found, source - p] = limits[found] / scales.gain[source] + scales.centre[source]
    return memory._replace(travel=travel)


def deviance_with(
    search: LagSearch, source: int, noises: list[Floats]
) -> Callable[[Floats], float]:
    """The least over `noises`, as a function of what takes the place of that action's values."""
    # Features of the action would stand in for the change.
    chosen = search.chosen.only(search.chosen.channels["source"] >= CONSTANT)
    if source not in chosen.channels["source"]:
        plain = search.present.only(search.present.channels["source"] == source)
        chosen = chosen.joined(plain)
    own, sources = chosen.channels["source"] == source, search.sources.copy()
    columns = np.hstack([search.change, chosen.columns])

    def deviance(values: Floats) -> float:
        sources[:, source] = values
        series = channel_series(search.memory, chosen.channels[own], sources, search.data.ages)
        columns[:, np.append(False, own)] = series
        return min(search.noise.solved(columns, noise)[0] for noise in noises)

    return deviance


def likeliest_limits(search: LagSearch, source: int) -> Floats:
    """In scaled units, each infinite if there is none. The two are searched by turns."""
    # With no limit, the search may have taken the saturation for a drift, which would hide it.
    noises = [search.noise.settings, np.append(search.noise.settings[0], FIRST_NOISES[-1, 1:])]
    values, deviance = search.sources[:, source], deviance_with(search, source, noises)

    def cost(limits: Floats) -> float:
        price = LEAST_GAIN * search.noise.count * np.isfinite(limits).sum()
        return deviance(np.clip(values, *limits)) + price

    shares = np.linspace(0, 1, KNOTS + 2)[1:-1]
    # Where the action winds up both ways, neither limit gains much without the other.
    pairs = combinations(np.unique(np.quantile(values, shares[::2])), 2)
    best = min(map(np.array, [(-np.inf, np.inf), *pairs]), key=cost)
    for refinement in range(REFINEMENTS + 1):
        for side in (0, 1):
            if np.isfinite(best[side]):
                knots = best[side] + (shares - 0.5) * 4.0**-refinement
            else:
                knots = np.quantile(values, shares)
            options = [best, *(np.where(np.arange(2) == side, knot, best) for knot in knots)]
            best = min((limits for limits in options if limits[0] < limits[1]), key=cost)
        if not np.isfinite(best).any():
            break
    return best
