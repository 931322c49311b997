"""A choice of action: whose it is, and why it is not the policy's own."""

import numpy as np

from exod.numeric.arrays import record

POLICY, EXPLORE, FALLBACK, HOLD = range(4)
SOURCES = "policy", "explore", "fallback", "hold"

SUPPORTED, UNINFORMED, UNTRIED, OUT_OF_RANGE, FAILING, BLIND, NO_SETPOINT, OVER_LIMIT = range(8)
REASONS = (
    None,
    "The model does not yet know well enough what the actions do.",
    "The policy wants an action that the model has not seen near this state.",
    "The plant is far outside the range that the model has seen.",
    "The model's predictions are failing.",
    "A sensor that the control rests on is suspect.",
    "A target has no setpoint.",
    "A limit is broken.",
)

CHOICE = record(
    index=np.int64,  # of the listed action, or -1 for any other
    probability=np.float64,  # with which it was chosen, or NaN where that is undefined
    at_random=np.bool_,  # it was drawn without regard to the state
    value=np.float64,  # of the state, in the reward's units, or NaN
    value_std=np.float64,
    # The Controller fills the rest. A policy that knows its own model's support may add to them.
    source=np.uint8,
    reason=np.uint8,
    unmet=np.int64,  # a bit for each limit that is broken, or that no plan can meet
)
