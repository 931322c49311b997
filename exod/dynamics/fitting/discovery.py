"""How many hidden values there are: one more is tried, and kept only if it passes every test."""

from typing import NamedTuple

import numpy as np

from exod.dynamics.fitting.alternation import Alternation
from exod.dynamics.fitting.design import ridge
from exod.dynamics.fitting.newton import MOST_PRUNED
from exod.dynamics.fitting.starts import guesses, slow_readings
from exod.numeric.arrays import Bools, Floats

# Twice the log likelihood that a new value must gain, beyond the price of its terms.
LEAST_GAIN = 20.0
# Extra likelihood needed per sample, once a hidden value or MA(1) noise is already fitted.
FURTHER_GAIN = 0.025
# Its forecasts must match the old fit's errors by this many standard errors.
LEAST_Z_SCORE = 3.5
# One minus its correlation with itself LAG steps later must be below this.
LAG = 12
MOST_DECORRELATION = 0.5
MOST_DECORRELATION_IF_SLIGHT = 0.07
# Sizes of an effect, as a share of the deviation of the change. The features' own error may be
# taken for a SLIGHT one, and nothing else can account for a DOMINANT one.
NEGLIGIBLE = 0.003
SLIGHT = 0.04
DOMINANT = 0.6
# Nearby states must not imply nearly the same slight value, or it is only a function of the state.
MOST_STATE_DEPENDENCE = 0.35
# Loosens the tests, for a trial that is not yet polished and for a value already admitted.
LENIENT = 0.5
# Below this many samples a fit is quick, and worth polishing twice.
SMALL_SAMPLE = 1200
STRONG_MA1 = 0.5
# A trial that is this far behind, for each sample, is not polished.
MOST_DEFICIT = 0.3


class NewValue(NamedTuple):
    """The part of a trial's hidden values that the fit before it lacked."""

    levels: Floats  # (n,)
    forecasts: Floats  # (n,)
    effect: Floats  # (n, p)


def with_all_values(fit: Alternation, embedding_estimates: Floats, most: int) -> Alternation:
    """`embedding_estimates` are stage 1's, which lag, of what the last model left unexplained."""
    embedding_estimates, fit = np.roll(embedding_estimates, -LAG), or_drifting_mean(fit, most)
    while fit.k < most and (larger := with_one_more(fit, embedding_estimates)):
        fit, embedding_estimates = larger, np.zeros_like(embedding_estimates)
    return fit


def first_trials(fit: Alternation, embedding_estimates: Floats) -> list[Alternation]:
    """The two best after one round. One would not do: so early, a poor guess can be ahead."""
    starts = guesses(fit) + ([embedding_estimates] if embedding_estimates.any() else [])
    trials = [fit.with_levels(np.column_stack([fit.levels.mean, start])) for start in starts]
    for trial in trials:
        trial.improve(1, grow=False, price_factor=0.5)
    return sorted((trial for trial in trials if trial.acting().all()), key=Alternation.cost)[:2]


def with_one_more(fit: Alternation, embedding_estimates: Floats) -> Alternation | None:
    needed = LEAST_GAIN + FURTHER_GAIN * len(embedding_estimates) * bool(
        fit.k or fit.ma1_coefficients.any()
    )
    promising = []
    for trial in first_trials(fit, embedding_estimates):
        trial.improve(1, grow=False)
        if fit.cost() - trial.cost() > LENIENT * needed and passes_tests(fit, trial, LENIENT):
            trial.polish()
            promising.append(trial)
    if not promising:
        return None
    trial = min(promising, key=lambda trial: trial.forecast_cost(fit.noise))
    if len(embedding_estimates) < SMALL_SAMPLE:
        trial.polish()
    # The old fit gets the trial's features too, so that only the new value sets them apart.
    fit.terms = trial.terms
    fit.improve(2)
    admitted = fit.cost() - trial.cost() > needed and passes_tests(fit, trial, 1.0)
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


def or_drifting_mean(fit: Alternation, most: int) -> Alternation:
    """The better of `fit` and the account in which noisy values just follow the hidden ones.

    A drifting mean seen through white noise can pass for a state seen through noisy sensors.
    """
    if fit.ma1_coefficients.max() < STRONG_MA1 or not most:
        return fit
    levels = slow_readings(fit, fit.ma1_coefficients >= STRONG_MA1, fit.levels.mean[:, :0], most)
    if not levels.shape[1]:
        return fit
    trial = Alternation(fit.data, fit.terms).with_levels(levels)
    trial.improve(2, grow=False)
    if trial.cost() > fit.cost() + MOST_DEFICIT * len(levels):
        return fit
    trial.polish()
    trial = supported_only(trial)
    better = trial.k >= max(fit.k, 1) and fit.cost() - trial.cost() > LEAST_GAIN
    return trial if better else fit


def supported_only(fit: Alternation) -> Alternation:
    while not (supported := still_supported(fit)).all():
        fit = fit.with_levels(fit.levels.mean[:, supported])
        fit.improve(2)
    return fit


def passes_tests(fit: Alternation, trial: Alternation, strictness: float) -> bool:
    if not trial.acting().all():
        return False
    new = new_value(fit, trial)
    size = own_size(fit, trial, new)
    if size < strictness * (SLIGHT if fit.k else NEGLIGIBLE):
        return False
    foreseen = forecast_z_score(fit, new) > strictness * LEAST_Z_SCORE
    return foreseen and exogenous(fit, new.levels, size, strictness)


def exogenous(fit: Alternation, levels: Floats, size: float, strictness: float) -> bool:
    """Whether a value behaves as drift does, and not as the model's own error."""
    if size > strictness * DOMINANT:
        return True
    decorrelation = strictness * (1.0 - correlation(levels[LAG:], levels[:-LAG]))
    if size > strictness * SLIGHT:
        return decorrelation < MOST_DECORRELATION
    calm = decorrelation < MOST_DECORRELATION_IF_SLIGHT
    return calm and strictness * state_dependence(fit, levels) < MOST_STATE_DEPENDENCE


def still_supported(fit: Alternation) -> Bools:
    """Which of a fit's hidden values pass a lenient form of the tests that admitted them."""
    supported = fit.acting().copy()
    for j in np.flatnonzero(supported):
        size = size_of(fit, fit.levels.mean[:, j], fit.effects[:, 1 + j])
        least = LENIENT * (SLIGHT if j else NEGLIGIBLE) / 4
        supported[j] = size > least and exogenous(fit, fit.levels.mean[:, j], size, LENIENT)
    return supported


def all_slight(fit: Alternation) -> bool:
    sizes = [size_of(fit, fit.levels.mean[:, j], fit.effects[:, 1 + j]) for j in range(fit.k)]
    return bool(sizes) and max(sizes) < SLIGHT


def size_of(fit: Alternation, levels: Floats, effect: Floats) -> float:
    """The greatest effect on an output, as a share of the deviation of its change."""
    weight = np.minimum(fit.noise.weight, 1.0)
    whole = np.average(fit.data.change**2, axis=0, weights=weight) + 1e-2
    return float(np.sqrt((np.average((effect * levels[:, None]) ** 2, 0, weight) / whole).max()))


def new_value(fit: Alternation, trial: Alternation) -> NewValue:
    forecasts = trial.smoother().forecasts().mean
    known = explained(fit.levels.first(), trial.levels.mean)
    unknown = trial.levels.mean - known
    axis = np.linalg.eigh(unknown.T @ unknown)[1][:, -1]
    effect = np.einsum("tjp,j->tp", trial.effects[:, 1:], axis)
    return NewValue(unknown @ axis, (forecasts - known) @ axis, effect)


def explained(features: Floats, target: Floats) -> Floats:
    return features @ ridge(features, target, np.ones(len(target)))


def own_size(fit: Alternation, trial: Alternation, new: NewValue) -> float:
    """The size of the new value, less what could be a curved effect of the known ones."""
    first = fit.levels.first()
    powers = np.einsum("ti,tj,tk->tijk", first, first, first).reshape(len(first), -1)
    return size_of(trial, new.levels - explained(powers, new.levels), new.effect)


def forecast_z_score(fit: Alternation, new: NewValue) -> float:
    """The z-score of the causal forecast as a further regressor for the old fit."""
    root = np.sqrt(fit.noise.weight)[:, None]
    signal = fit.noise.whitened(new.effect * new.forecasts[:, None])
    signal -= explained(fit.design.raw * root, signal)
    products = np.einsum("tp,tp->t", signal, fit.noise.whitened(fit.errors))
    return float(products.sum() / (np.linalg.norm(products) + 1e-30))


def state_dependence(fit: Alternation, levels: Floats) -> float:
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
