"""How many hidden values there are: one more is tried, and kept if it is worth enough."""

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
    """From the two best starts. One would not do: so early, a poor guess can be ahead."""
    starts = guesses(fit) + ([guess] if guess.any() else [])
    trials = [fit.with_levels(np.column_stack([fit.levels.mean, start])) for start in starts]
    for trial in trials:
        trial.improve(1, grow=False, price_factor=0.5)
    trials = sorted((trial for trial in trials if trial.acting().all()), key=Alternation.cost)[:2]
    for trial in trials:
        trial.improve(1, grow=False)
    losses = forecast_losses(fit)
    trials = [trial for trial in trials if worth_over(trial, fit, losses) > LENIENT * LEAST_WORTH]
    for trial in trials * (1 + (len(guess) < SMALL_SAMPLE)):
        trial.polish()
    return trials


def with_one_more(fit: Alternation, trials: list[Alternation]) -> Alternation | None:
    if not (trials := [trial for trial in trials if trial.acting().all()]):
        return None
    trial = simplified(best_of(trials))
    # The old fit gets the trial's features too, so that only the new value sets them apart.
    fit.terms = distinct(fit.terms, trial.terms)
    fit.improve(2)
    return trial if worth_over(trial, fit, forecast_losses(fit)) > LEAST_WORTH else None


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
        losses, forecasts = forecast_losses(fit), fit.forecasts()
        worths = []
        for axis in np.eye(fit.k):
            gain = advantage(losses, forecast_losses(fit, forecasts * (1 - axis)))
            worths.append(worth(fit, forecasts @ axis, axis, gain))
        if min(worths) > LENIENT * LEAST_WORTH:
            break
        fit = fit.with_levels(np.delete(fit.levels.mean, np.argmin(worths), axis=1))
        fit.improve(2)
    return fit
