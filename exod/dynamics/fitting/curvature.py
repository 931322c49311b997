"""The actuators' characteristics. A curve shows in how each move's effect depends on its place."""

import numpy as np

from exod.dynamics.characteristic import CHARACTERISTIC, flows_of
from exod.dynamics.fitting.lags import INPUT_PRICE, LagSearch
from exod.dynamics.fitting.travel import LEAST_GAIN, continuous_actions, deviance_with
from exod.dynamics.memory import UNLIMITED, PlantMemory
from exod.numeric.arrays import Floats, Records

# The log of the slope at the top of the range that was seen, over the slope in its middle.
BENDS = np.arange(-15, 16) / 10


def with_characteristics(memory: PlantMemory, searches: list[LagSearch]) -> PlantMemory:
    """A curve may replace an end of travel, which was only imitating it."""
    curves, travel, p = memory.characteristics.copy(), memory.travel.copy(), len(memory.jumps)
    for source in continuous_actions(searches[0].data) if searches else ():
        ends = travel[:, source - p]
        options = [ends, np.array([-UNLIMITED, UNLIMITED])][: 1 + (abs(ends) < UNLIMITED).any()]
        found = [(*likeliest_curve(searches, source, one), one) for one in options]
        _, curve, ends = min(found, key=lambda option: option[0])
        if curve["rate"]:
            curves[source - p], travel[:, source - p] = curve[0], ends
    return memory._replace(characteristics=curves, travel=travel)


def likeliest_curve(searches: list[LagSearch], source: int, ends: Floats) -> tuple[float, Records]:
    """Its cost over all the outputs, and the curve. It has the price of one more input in each."""
    first = searches[0]
    centre, gain = (part[source] for part in first.data.units.inputs)
    actions = np.clip(first.sources[:, [source]] / gain + centre, *ends)
    low, high = actions.min(), actions.max()
    deviances = [deviance_with(search, source, [search.noise.settings]) for search in searches]

    def priced(bend: float) -> tuple[float, Records]:
        curve = np.array([(2 * bend / (high - low or np.inf), low, high)], CHARACTERISTIC)
        flows = (flows_of(curve, actions)[:, 0] - centre) * gain
        price = LEAST_GAIN * first.noise.count * np.sum(abs(ends) < UNLIMITED)
        price += INPUT_PRICE * first.price_factor * len(searches) * bool(bend)
        return price + sum(deviance(flows) for deviance in deviances), curve

    return min(map(priced, BENDS), key=lambda option: option[0])
