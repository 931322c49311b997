"""The test signal: pairs of opposite pulses, small enough to hide in the loop's own movement."""

import math
from typing import Any

import numpy as np

from exod.numeric.compile import lean_kernel
from exod.numeric.random import Generator, uniform

TREND_STEPS, MOVEMENT_STEPS = 15.0, 200.0
MOVEMENT_SHARE = 0.25
LEAST_SHARE = 1 / 45  # of the bound, for a loop that hardly moves
# While it teaches too little, it doubles in so many steps, up to its bound. Its pulses lengthen.
DOUBLING_STEPS, MOST_DOUBLINGS, MOST_STRETCH = 200.0, 10.0, 4.0
SHORTEST_PULSE, LONGEST_PULSE = 2.0, 16.0


@lean_kernel
def follow_loop(actuator: Any, action: float, steps: int) -> None:
    """Note how far the plant's own controller moves over the time of a pulse."""
    actuator.trend += (action - actuator.trend) / min(steps + 1.0, TREND_STEPS)
    distance = abs(action - actuator.trend)
    actuator.movement += (distance - actuator.movement) / min(steps + 1.0, MOVEMENT_STEPS)


@lean_kernel
def next_signal(actuator: Any, bound: float, test_steps: int, rng: Generator) -> float:
    """With no fallback there is no loop to upset, and the signal has its full size."""
    growth = 2.0 ** min(test_steps / DOUBLING_STEPS, MOST_DOUBLINGS)
    if actuator.pulse_left <= 0:
        length = SHORTEST_PULSE * (LONGEST_PULSE / SHORTEST_PULSE) ** uniform(rng)
        steps = round(length * min(math.sqrt(growth), MOST_STRETCH))
        actuator.pulse, actuator.pulse_left = steps if uniform(rng) < 0.5 else -steps, 2 * steps
    actuator.pulse_left -= 1
    size = growth * max(MOVEMENT_SHARE * actuator.movement, LEAST_SHARE * bound)
    size = bound if np.isnan(actuator.fallback) else min(size, bound)
    return float(
        size if (actuator.pulse > 0) == (actuator.pulse_left >= abs(actuator.pulse)) else -size
    )
