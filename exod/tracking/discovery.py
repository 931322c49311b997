"""How many hidden values there are: one more is tried, and kept only if it passes every test."""

from typing import NamedTuple

import numpy as np

from exod.numeric.arrays import Bools, Floats
from exod.tracking.alternation import Alternation
from exod.tracking.design import ridge
from exod.tracking.newton import MOST_PRUNED
from exod.tracking.starts import guesses, slow_readings

# Twice the log likelihood that a new value must gain, beyond the price of its terms.
LEAST_GAIN = 20.0
# A value must gain this much more for each sample where it may be mending another, or an echo.
FURTHER_GAIN = 0.025
# Its forecasts must match the old fit's errors by this many standard errors.
LEAST_FORESIGHT = 3.5
# One minus its correlation with itself LAG steps later must be below this.
LAG = 12
MOST_RESTLESS = 0.5
MOST_RESTLESS_IF_SLIGHT = 0.07
# Sizes of an effect, as a share of the deviation of the change. The features' own error may be
# taken for a SLIGHT one, and nothing else can account for a DOMINANT one.
NEGLIGIBLE = 0.003
SLIGHT = 0.04
DOMINANT = 0.6
# Nearby states must not imply nearly the same slight value, or it is only a function of the state.
MOST_REVISIT = 0.35
# Loosens the tests, for a trial that is not yet polished and for a value already admitted.
LENIENCE = 0.5
# Below this many samples a fit is quick, and worth polishing twice.
SMALL_SAMPLE = 1200
LOUD_ECHO = 0.5
# A trial that is this far behind, for each sample, is not polished.
HOPELESS = 0.3


class Newcomer(NamedTuple):
    """The part of a trial's hidden values that the fit before it lacked."""

    levels: Floats  # (n,)
    forecasts: Floats  # (n,)
    effect: Floats  # (n, p)


def with_all_values(fit: Alternation, hints: Floats, most: int) -> Alternation:
    """`hints` is stage 1's estimate, which lags, of what the last model left unexplained."""
    hints, fit = np.roll(hints, -LAG), without_memory(fit, most)
    while fit.k < most and (larger := with_one_more(fit, hints)):
        fit, hints = larger, np.zeros_like(hints)
    return fit


def first_trials(fit: Alternation, hints: Floats) -> list[Alternation]:
    """The two best after one round. One would not do: so early, a poor guess can be ahead."""
    starts = guesses(fit) + ([hints] if hints.any() else [])
    trials = [fit.with_levels(np.column_stack([fit.levels.mean, start])) for start in starts]
    for trial in trials:
        trial.improve(1, grow=False, thrift=0.5)
    return sorted((trial for trial in trials if trial.acting().all()), key=Alternation.cost)[:2]


def with_one_more(fit: Alternation, hints: Floats) -> Alternation | None:
    needed = LEAST_GAIN + FURTHER_GAIN * len(hints) * bool(fit.k or fit.echo.any())
    promising = []
    for trial in first_trials(fit, hints):
        trial.improve(1, grow=False)
        if fit.cost() - trial.cost() > LENIENCE * needed and convincing(fit, trial, LENIENCE):
            trial.polish()
            promising.append(trial)
    if not promising:
        return None
    trial = min(promising, key=lambda trial: trial.forecast_cost(fit.noise))
    if len(hints) < SMALL_SAMPLE:
        trial.polish()
    # The old fit gets the trial's features too, so that only the new value sets them apart.
    fit.terms = trial.terms
    fit.improve(2)
    admitted = fit.cost() - trial.cost() > needed and convincing(fit, trial, 1.0)
    return simplified(trial) if admitted else None


def simplified(fit: Alternation) -> Alternation:
    """`fit`, or its like in which v is a plain offset, if that is as good.

    Where the state follows v, a brief drift cannot tell v from v times the state.
    """
    if not fit.weights[1:, 1:].any() or np.count_nonzero(fit.weights) > MOST_PRUNED:
        return fit
    trial = fit.with_levels(fit.levels.mean)
    trial.offsets_only = True
    trial.improve(3, grow=False, prune=True)
    trial.offsets_only = False
    return trial if trial.acting().all() and trial.cost() < fit.cost() + LEAST_GAIN else fit


def without_memory(fit: Alternation, most: int) -> Alternation:
    """The better of `fit` and the account in which noisy values just follow the hidden ones.

    A drifting mean seen through white noise can pass for a state seen through noisy sensors.
    """
    if fit.echo.max() < LOUD_ECHO or not most:
        return fit
    levels = slow_readings(fit, fit.echo >= LOUD_ECHO, fit.levels.mean[:, :0], most)
    if not levels.shape[1]:
        return fit
    trial = Alternation(fit.data, fit.terms).with_levels(levels)
    trial.improve(2, grow=False)
    if trial.cost() > fit.cost() + HOPELESS * len(levels):
        return fit
    trial.polish()
    trial = standing_only(trial)
    better = trial.k >= max(fit.k, 1) and fit.cost() - trial.cost() > LEAST_GAIN
    return trial if better else fit


def standing_only(fit: Alternation) -> Alternation:
    while not (standing := still_standing(fit)).all():
        fit = fit.with_levels(fit.levels.mean[:, standing])
        fit.improve(2)
    return fit


def convincing(fit: Alternation, trial: Alternation, rigour: float) -> bool:
    if not trial.acting().all():
        return False
    new = newcomer(fit, trial)
    size = own_size(fit, trial, new)
    if size < rigour * (SLIGHT if fit.k else NEGLIGIBLE):
        return False
    foreseen = foresight(fit, new) > rigour * LEAST_FORESIGHT
    return foreseen and exogenous(fit, new.levels, size, rigour)


def exogenous(fit: Alternation, levels: Floats, size: float, rigour: float) -> bool:
    """Whether a value behaves as drift does, and not as the model's own error."""
    if size > rigour * DOMINANT:
        return True
    restlessness = rigour * (1.0 - correlation(levels[LAG:], levels[:-LAG]))
    if size > rigour * SLIGHT:
        return restlessness < MOST_RESTLESS
    calm = restlessness < MOST_RESTLESS_IF_SLIGHT
    return calm and rigour * revisit(fit, levels) < MOST_REVISIT


def still_standing(fit: Alternation) -> Bools:
    """Which of a fit's hidden values pass a lenient form of the tests that admitted them."""
    standing = fit.acting().copy()
    for j in np.flatnonzero(standing):
        size = size_of(fit, fit.levels.mean[:, j], fit.effects[:, 1 + j])
        least = LENIENCE * (SLIGHT if j else NEGLIGIBLE) / 4
        standing[j] = size > least and exogenous(fit, fit.levels.mean[:, j], size, LENIENCE)
    return standing


def all_slight(fit: Alternation) -> bool:
    sizes = [size_of(fit, fit.levels.mean[:, j], fit.effects[:, 1 + j]) for j in range(fit.k)]
    return bool(sizes) and max(sizes) < SLIGHT


def size_of(fit: Alternation, levels: Floats, effect: Floats) -> float:
    """The greatest effect on an output, as a share of the deviation of its change."""
    weight = np.minimum(fit.noise.weight, 1.0)
    whole = np.average(fit.data.change**2, axis=0, weights=weight) + 1e-2
    return float(np.sqrt((np.average((effect * levels[:, None]) ** 2, 0, weight) / whole).max()))


def newcomer(fit: Alternation, trial: Alternation) -> Newcomer:
    forecasts = trial.smoother().forecasts().mean
    known = explained(fit.levels.first(), trial.levels.mean)
    unknown = trial.levels.mean - known
    axis = np.linalg.eigh(unknown.T @ unknown)[1][:, -1]
    effect = np.einsum("tjp,j->tp", trial.effects[:, 1:], axis)
    return Newcomer(unknown @ axis, (forecasts - known) @ axis, effect)


def explained(features: Floats, target: Floats) -> Floats:
    return features @ ridge(features, target, np.ones(len(target)))


def own_size(fit: Alternation, trial: Alternation, new: Newcomer) -> float:
    """The size of the new value, less what could be a curved effect of the known ones."""
    first = fit.levels.first()
    powers = np.einsum("ti,tj,tk->tijk", first, first, first).reshape(len(first), -1)
    return size_of(trial, new.levels - explained(powers, new.levels), new.effect)


def foresight(fit: Alternation, new: Newcomer) -> float:
    """The z-score of the causal forecast as a further regressor for the old fit."""
    root = np.sqrt(fit.noise.weight)[:, None]
    signal = fit.noise.whitened(new.effect * new.forecasts[:, None])
    signal -= explained(fit.design.raw * root, signal)
    products = np.einsum("tp,tp->t", signal, fit.noise.whitened(fit.errors))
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
