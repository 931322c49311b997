"""Whether a stream's predictions are failing, judged so that an upset alone does not count."""

import math
from typing import Any

import numpy as np

from exod.numeric.arrays import Floats, Ints, record
from exod.numeric.compile import lean_kernel

# Running means of squared innovations, in their usual variances.
MONITOR = record(
    error=np.float64,
    blind_error=np.float64,  # of an observer that ignores the actions
    driven=np.float64,  # of the difference between the two
    excess=np.float64,  # of the error over what noise and a fair model would leave, clipped
    unrest=np.float64,  # of the clipped error, over a longer time
    swings=np.float64,  # a fading count of the errors' swings from side to side
    cautious=np.int64,  # steps for which the loop stays slow, as it has oscillated
    stalled=np.int64,  # steps with an actuator at a bound that the fallback is far from
    stalled_error=np.float64,  # at the first of them
    wait=np.int64,  # steps until the policy is trusted again
    failures=np.int64,  # of this plant model, on this stream
    fit=np.int64,  # that the estimate belongs to
)

MEMORY, LONG_MEMORY = 30.0, 100.0
# The model is worse than none if its error is this many times the blind one plus the noise.
WORSE_THAN_BLIND = 1.5
# A fair model errs by this share of the actions' squared effect, and noise by this many variances.
FAIR_SHARE, FAIR_NOISE = 0.1, 4.0
MOST_EXCESS, FAILING_EXCESS = 5.0, 3.5
FIRST_WAIT, MOST_DOUBLINGS = 100, 6
MOST_UNREST = 9.0
OSCILLATING_SWINGS, CAUTIOUS_STEPS = 1.8, 300


@lean_kernel
def take_in(
    monitor: Any, innovations: Floats, driven: Floats, deviation: Floats, outputs: Ints
) -> None:
    error = blind_error = effect = 0.0
    for i in outputs:
        own, more = innovations[i] / deviation[i], driven[i] / deviation[i] * (innovations[i] != 0)
        error += own**2 / len(outputs)
        blind_error += (own + more) ** 2 / len(outputs)
        effect += more**2 / len(outputs)
    monitor.error += (error - monitor.error) / MEMORY
    monitor.blind_error += (blind_error - monitor.blind_error) / MEMORY
    monitor.driven += (effect - monitor.driven) / MEMORY
    excess = min(error / (FAIR_NOISE + FAIR_SHARE * monitor.driven), MOST_EXCESS)
    monitor.excess += (excess - monitor.excess) / MEMORY
    monitor.unrest += (min(error, MOST_UNREST) - monitor.unrest) / LONG_MEMORY


@lean_kernel
def count_swings(monitor: Any, errors: Floats, swing: Floats, sides: Floats, memory: float) -> None:
    """A model that is right for one step can still be wrong that the errors will die away.

    `sides` has the sign of each error's last swing, or 0. A first oscillation only slows the loop.
    """
    monitor.swings *= 1.0 - 1.0 / memory
    swung, monitor.cautious = False, max(monitor.cautious - 1, 0)
    for i in range(len(errors)):
        if abs(errors[i]) > swing[i]:
            swung |= errors[i] * sides[i] < 0
            sides[i] = np.sign(errors[i])
    monitor.swings += swung
    if monitor.swings > OSCILLATING_SWINGS and not monitor.cautious:
        monitor.cautious, monitor.swings = CAUTIOUS_STEPS, 0.0


@lean_kernel
def count_stall(monitor: Any, stalled: bool, error: float, patience: float) -> None:
    """A model of the wrong sign drives to a bound, and then predicts the steady error well."""
    if not (stalled and monitor.stalled):
        monitor.stalled, monitor.stalled_error = 0, error
    monitor.stalled += stalled
    if monitor.stalled > patience:
        if error >= max(monitor.stalled_error, 1.0):
            fail(monitor)
        monitor.stalled = 0


@lean_kernel
def fail(monitor: Any) -> None:
    """A failure is not forgiven at once, as a quiet plant hides it. Each one doubles the wait."""
    monitor.failures, monitor.swings = monitor.failures + (not monitor.wait), 0.0
    monitor.wait = FIRST_WAIT << min(max(monitor.failures - 1, 0), MOST_DOUBLINGS)


@lean_kernel
def is_failing(monitor: Any, guards_limit: bool, refitting: bool) -> bool:
    """The fallback would chase a setpoint beyond a limit, so there a poor model only slows down.

    A model that has failed gets no second try while its successor is being fitted.
    """
    worse_than_blind = monitor.error > WORSE_THAN_BLIND * (monitor.blind_error + FAIR_NOISE)
    poor = monitor.swings > OSCILLATING_SWINGS or not monitor.excess <= FAILING_EXCESS
    if poor and guards_limit:
        monitor.cautious, poor = CAUTIOUS_STEPS, False
    if worse_than_blind or poor:
        fail(monitor)
    elif not (refitting and monitor.failures and monitor.wait == 1):
        monitor.wait = max(monitor.wait - 1, 0)
    return bool(monitor.wait > 0)


@lean_kernel
def unrest_of(monitor: Any) -> float:
    return math.sqrt(max(monitor.unrest, 1.0))
