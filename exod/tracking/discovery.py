"""How many hidden values there are: one more is tried, and kept only if it passes every test."""

from typing import NamedTuple

import numpy as np

from exod.numeric.arrays import Floats
from exod.tracking import kalman
from exod.tracking.alternation import Alternation
from exod.tracking.starts import guesses

# Twice the log likelihood that a new value must gain, beyond the price of its terms.
LEAST_GAIN = 20.0
# Its forecasts must match the old fit's errors by this many standard errors.
LEAST_FORESIGHT = 3.5
# It must be this well correlated with itself LAG steps later.
LAG = 12
LEAST_PERSISTENCE = 0.5
# Sizes of an effect, as a share of the deviation of the change. The features' own error may be
# taken for a SLIGHT one, and nothing else can account for a DOMINANT one.
NEGLIGIBLE = 0.003
SLIGHT = 0.04
DOMINANT = 0.6
# Nearby states must not imply nearly the same slight value, or it is only a function of the state.
MOST_REVISIT = 0.35


class Newcomer(NamedTuple):
    """The part of a trial's hidden values that the fit before it lacked."""

    levels: Floats  # (n,)
    forecasts: Floats  # (n,)
    effect: Floats  # (n, p)


def with_one_more(fit: Alternation, hints: Floats) -> Alternation | None:
    starts = guesses(fit) + ([hints] if hints.any() else [])
    trials = [fit.with_levels(np.column_stack([fit.levels, start])) for start in starts]
    for trial in trials:
        trial.improve(1, grow=False, thrift=0.5)
    trials = [trial for trial in trials if trial.acting().all()]
    if not trials:
        return None
    trial = min(trials, key=Alternation.cost)
    trial.improve(1, grow=False)
    if fit.cost() - trial.cost() < LEAST_GAIN / 2 or not convincing(fit, trial, 0.6):
        return None
    trial.polish()
    # The old fit gets the trial's features too, so that only the new value sets them apart.
    fit.terms = trial.terms
    fit.improve(2)
    return trial if fit.cost() - trial.cost() > LEAST_GAIN and convincing(fit, trial, 1.0) else None


def convincing(fit: Alternation, trial: Alternation, rigour: float) -> bool:
    if not trial.acting().all():
        return False
    new = newcomer(fit, trial)
    size = own_size(fit, trial, new)
    if size < rigour * (SLIGHT if fit.k else NEGLIGIBLE):
        return False
    if foresight(fit, new) < rigour * LEAST_FORESIGHT:
        return False
    if size > rigour * DOMINANT:
        return True
    if correlation(new.levels[LAG:], new.levels[:-LAG]) < rigour * LEAST_PERSISTENCE:
        return False
    return size > SLIGHT or rigour * revisit(fit, new.levels) < MOST_REVISIT


def newcomer(fit: Alternation, trial: Alternation) -> Newcomer:
    trial.smooth(tune=False)
    forecasts = kalman.forecasts(trial.evidence, trial.data.starts, trial.gains)[0]
    known = explained(fit.moments()[0], trial.levels)
    unknown = trial.levels - known
    axis = np.linalg.eigh(unknown.T @ unknown)[1][:, -1]
    effect = np.einsum("tjp,j->tp", trial.effects[:, 1:], axis)
    return Newcomer(unknown @ axis, (forecasts - known) @ axis, effect)


def explained(design: Floats, target: Floats) -> Floats:
    gram = design.T @ design + 1e-6 * np.eye(design.shape[1])
    return design @ np.linalg.solve(gram, design.T @ target)


def own_size(fit: Alternation, trial: Alternation, new: Newcomer) -> float:
    """The greatest effect on an output, less what a curved effect of the known values could be."""
    first = fit.moments()[0]
    powers = np.einsum("ti,tj,tk->tijk", first, first, first).reshape(len(first), -1)
    levels = new.levels - explained(powers, new.levels)
    weight = np.minimum(trial.weight, 1.0)
    return float(np.sqrt((weight @ (new.effect * levels[:, None]) ** 2).max() / weight.sum()))


def foresight(fit: Alternation, new: Newcomer) -> float:
    """The z-score of the causal forecast as a further regressor for the old fit."""
    root = np.sqrt(fit.weight)[:, None]
    signal = new.effect * new.forecasts[:, None] @ fit.whitener * root
    signal -= explained(fit.design.raw * root, signal)
    products = np.einsum("tp,tp->t", signal, fit.errors @ fit.whitener * root)
    return float(products.sum() / (np.linalg.norm(products) + 1e-30))


def revisit(fit: Alternation, levels: Floats) -> float:
    """The correlation of `levels` between the most alike states at distant times."""
    inputs = np.clip(fit.design.raw[:, 1 : len(fit.linear)], -10, 10)
    times = np.arange(len(inputs))
    probes = times[:: 1 + len(times) // 300]
    distances = (inputs**2).sum(axis=1) - 2 * inputs[probes] @ inputs.T
    distances[np.abs(probes[:, None] - times) < 5 * LAG] = np.inf
    return correlation(levels[probes], levels[distances.argmin(axis=1)])


def correlation(left: Floats, right: Floats) -> float:
    product = np.mean((left - left.mean()) * (right - right.mean()))
    return float(product / (left.std() * right.std() + 1e-30))
