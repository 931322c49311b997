"""Two accounts of the sample that do without a hidden variable."""

import numpy as np

from exod.dynamics.fitting.alternation import Alternation
from exod.dynamics.fitting.design import ridge, superposed
from exod.dynamics.ma1 import whiten_ma1
from exod.numeric.arrays import Floats

# The rates at which the plant may remember its actions.
FADINGS = (0.6, 0.9, 0.97)
# Twice the log likelihood by which that memory must beat the hidden variable.
MARGIN = 10.0


def blind_weights(fit: Alternation) -> Floats:
    """(features, p): what a model that ignores v would add to W₀."""
    drift = superposed(fit.levels.mean, fit.effects[:, 1:])
    weights = np.zeros_like(fit.weights[:, 0])
    for outputs, features in fit.design.groups:
        weights[:, outputs] = ridge(features, drift[:, outputs], fit.noise.weight)
    return weights


def is_own_lag(fit: Alternation) -> bool:
    """Whether past actions predict better than v does. Then v is the plant's own hidden state."""
    p = len(fit.ma1_coefficients)
    actions = np.ascontiguousarray(fit.design.raw[:, 1 + p : len(fit.linear)])
    faded = np.hstack([whiten_ma1(actions, rate, fit.data.follows) for rate in FADINGS])
    residual = fit.design.change - fit.effects[:, 0]
    tracked = fit.forecast_errors()
    blind, lagged = left_by(fit, residual, faded[:, :0]), left_by(fit, residual, faded)
    # In-sample gains of the rival's further weights are paid back, at one for each.
    gain = min(squared_errors(fit, tracked), squared_errors(fit, blind)) - squared_errors(
        fit, lagged
    )
    return bool(gain - faded.shape[1] * p > MARGIN)


def left_by(fit: Alternation, residual: Floats, further: Floats) -> Floats:
    """What the fit's features, and `further` ones, leave of `residual`."""
    left = residual.copy()
    for outputs, features in fit.design.groups:
        rival = np.hstack([features, further])
        left[:, outputs] -= rival @ ridge(rival, residual[:, outputs], fit.noise.weight)
    return left


def squared_errors(fit: Alternation, errors: Floats) -> float:
    """Leaves out the first steps of each run, before v can be known."""
    settled = np.convolve(fit.starts, np.ones(5))[: len(errors)] == 0
    return float((fit.noise.whitened(errors)[settled] ** 2).sum())
