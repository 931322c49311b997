"""What a plan remembers of being rounded to a listed action."""

import numpy as np

from exod.numeric.arrays import Bools, Floats
from exod.numeric.compile import kernel
from exod.policies.choice import nearest_allowed
from exod.policies.predictive.design import Design
from exod.policies.predictive.rules import Rules


@kernel
def carry_rounding(
    design: Design, rules: Rules, allowed: Bools, last: Floats, intent: Floats, remainder: Floats
) -> None:
    """Update the last plan's action and the `remainder`, which is added before rounding.

    Moves are priced from `intent`, or one of under half a gap would never be made. The remainder
    sums what rounding took away, so that the actions have the plan's mean and leave no offset. It
    does so over the loop's own period, as at every step the actuator would chatter.
    """
    nearest = nearest_allowed(intent + remainder, rules.listed, design.spans, allowed)
    for j in range(len(intent)):
        rounded = nearest >= 0 and np.float32(rules.listed[nearest, j]) == np.float32(last[j])
        if rounded:
            options = rules.listed[:, j][allowed]
            reachable = min(max(intent[j], options.min()), options.max())
            remainder[j] += (reachable - last[j]) / design.period
        elif abs(intent[j] - last[j]) > rules.spacing[j]:
            intent[j], remainder[j] = last[j], 0.0
