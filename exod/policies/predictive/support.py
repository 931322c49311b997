"""Where the plant model is trusted: over the values that it has predicted, and a little further."""

from exod.numeric.arrays import Floats, Ints
from exod.numeric.compile import lean_kernel

OVERHANG = 1.0  # widths of the known range
# From far outside, the known range grows towards the plant by this share of its width in a step.
CREEP = 0.02


@lean_kernel
def supported(known: Floats, output: int, value: float) -> float:
    """The supported value nearest to `value`. `known` (2, p) has each output's range."""
    overhang = OVERHANG * (known[1, output] - known[0, output])
    return float(min(max(value, known[0, output] - overhang), known[1, output] + overhang))


@lean_kernel
def extend(known: Floats, outputs: Ints, obs: Floats) -> bool:
    """For a plant that is being predicted well. Returns whether it is within the support."""
    inside = True
    for i in outputs:
        reach = (known[1, i] - known[0, i]) * CREEP
        if supported(known, i, obs[i]) == obs[i]:
            reach = reach / CREEP * OVERHANG
        else:
            inside = False
        known[0, i] = min(known[0, i], max(obs[i], known[0, i] - reach))
        known[1, i] = max(known[1, i], min(obs[i], known[1, i] + reach))
    return inside
