"""How many hidden values there are: one more is tried, and kept if it is worth enough."""

from copy import copy

import numpy as np

from exod.dynamics.features import distinct
from exod.dynamics.fitting.alternation import Alternation
from exod.dynamics.fitting.newton import MOST_PRUNED
from exod.dynamics.fitting.score import advantage, best_of, forecast_losses
from exod.dynamics.fitting.starts import guesses
from exod.dynamics.fitting.worth import worth, worth_over
from exod.numeric.arrays import Floats

LEAST_WORTH = 0.005
# The share of that which is asked of an unfinished trial, and of a value already admitted.
LENIENT = 0.25
# Below this many samples a fit is quick, and worth polishing twice.
SMALL_SAMPLE = 1200


def with_all_values(fit: Alternation, guess: Floats, most: int) -> Alternation:
    """`guess` is at one more value, or is all zero."""
    while fit.k < most and (larger := with_one_more(fit, promising_trials(fit, guess))):
        fit, guess = larger, np.zeros_like(guess)
    return fit


def promising_trials(fit: Alternation, guess: Floats) -> list[Alternation]:
    """From the two best starts that look like drift. So early, a poor guess can be ahead.

    Each comes polished and plain, as polishing may hand the drift over to terms in the state.
    """
    starts = guesses(fit) + ([guess] if guess.any() else [])
    trials = [fit.with_levels(np.column_stack([fit.levels.mean, start])) for start in starts]
    for trial in trials:
        trial.improve(1, grow=False, price_factor=0.5)
    losses = forecast_losses(fit)
    plain: list[Alternation] = []
    for trial in sorted((one for one in trials if one.acting().all()), key=Alternation.cost):
        if len(plain) < 2:
            trial.improve(1, grow=False)
            if worth_over(trial, fit, losses) > LENIENT * LEAST_WORTH:
                plain.append(trial)
    polished = [copy(trial) for trial in plain]
    for trial in polished * (1 + (len(guess) < SMALL_SAMPLE)):
        trial.polish()
    return polished + plain


def with_one_more(fit: Alternation, trials: list[Alternation]) -> Alternation | None:
    """The best forecaster among the trials whose new value is worth enough."""
    if not trials:
        return None
    losses = forecast_losses(fit)

    def stands(trial: Alternation) -> bool:
        return bool(trial.acting().all()) and worth_over(trial, fit, losses) > LEAST_WORTH

    if not (trials := list(filter(stands, trials))):
        return None
    trial = best_of(trials)
    if (simpler := simplified(trial)) is not trial and stands(simpler):
        trial = simpler
    # The old fit gets the trial's features too, so that only the new value sets them apart.
    fit.terms = distinct(fit.terms, trial.terms)
    fit.improve(2)
    losses = forecast_losses(fit)
    return trial if stands(trial) else None


def simplified(fit: Alternation) -> Alternation:
    """`fit`, or its like in which v is a plain offset.

    Where the state follows v, a brief drift cannot tell v from v times the state.
    """
    if not fit.weights[1:, 1:].any() or np.count_nonzero(fit.weights) > MOST_PRUNED:
        return fit
    trial = fit.with_levels(fit.levels.mean)
    trial.fit_offsets()
    return best_of([trial, fit]) if trial.acting().all() else fit


def supported_only(fit: Alternation) -> Alternation:
    """Drop the values that no longer forecast anything."""
    while fit.k:
        forecasts = fit.forecasts()
        losses, worths = forecast_losses(fit, forecasts), []
        for axis in np.eye(fit.k):
            gain = advantage(losses, forecast_losses(fit, forecasts * (1 - axis)))
            worths.append(worth(fit, forecasts @ axis, axis, gain))
        if min(worths) > LENIENT * LEAST_WORTH:
            break
        fit = fit.with_levels(np.delete(fit.levels.mean, np.argmin(worths), axis=1))
        fit.improve(2)
    return fit
