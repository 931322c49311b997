"""An actuator's characteristic: the curve from its action to what the plant receives.

The slope is 1 in the middle of the range that was seen, and grows by a fixed share for each unit
of action, as an equal-percentage valve's does. A negative rate is a quick-opening valve's. Beyond
that range the curve runs straight on.
"""

import math
from typing import Any

import numpy as np

from exod.numeric.arrays import Floats, Records, record
from exod.numeric.compile import kernel, lean_kernel

CHARACTERISTIC = record(rate=np.float64, low=np.float64, high=np.float64)


@lean_kernel
def flow_of(curve: Any, action: float) -> float:
    if not curve.rate:
        return action
    middle, seen = (curve.low + curve.high) / 2, min(max(action, curve.low), curve.high)
    growth = math.expm1(curve.rate * (seen - middle))
    return float(middle + growth / curve.rate + (1 + growth) * (action - seen))


@lean_kernel
def action_for(curve: Any, flow: float) -> float:
    """The inverse of `flow_of`."""
    if not curve.rate:
        return flow
    middle = (curve.low + curve.high) / 2
    seen = min(max(flow, flow_of(curve, curve.low)), flow_of(curve, curve.high))
    growth = curve.rate * (seen - middle)
    return float(middle + math.log1p(growth) / curve.rate + (flow - seen) / (1 + growth))


@kernel
def flows_of(curves: Records, actions: Floats) -> Floats:
    """For a sample: `actions` is (n, actuators)."""
    flows = np.empty_like(actions)
    for t in range(len(actions)):
        for j in range(len(curves)):
            flows[t, j] = flow_of(curves[j], actions[t, j])
    return flows
