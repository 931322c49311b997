"""When fits start and take effect: often while there is much to learn, and then rarely."""

from typing import NamedTuple

from exod.numeric.arrays import Ints
from exod.tracking.memory import LANES, LENGTH, SLOTS, Sample
from exod.tracking.model import Model
from exod.tracking.online import ALARMED, DUE, NEXT_FIT, QUIET_UNTIL, RECORDED, SEEN

# All in recorded samples.
FIRST_DELAY = 100
FIRST_INTERVAL = 200
LONGEST_INTERVAL = 200_000
GROWTH = 1.7
# Once the memory is full, a fit has no more samples than the last, only newer ones.
LATE_GROWTH = 3.0
LEAST_PATIENCE = 300


class Schedule(NamedTuple):
    interval: int  # from the start of one fit to the start of the next
    patience: int  # after a fit, before stage 1 may ask for another
    seen: int  # the counts when the last fit started
    recorded: int
    applied_at: int  # samples seen when it took effect


def opening(counts: Ints, first_fit: int) -> Schedule:
    counts[NEXT_FIT] = first_fit
    return Schedule(FIRST_INTERVAL, LEAST_PATIENCE, 0, 0, 0)


def delay(model: Model, sample: Sample) -> int:
    """Steps that a fit may take: about twice its milliseconds on a present-day core."""
    if not model.fits:
        return FIRST_DELAY
    n, p = sample.transitions.obs.shape
    return int(120 + n * (0.1 + 0.012 * p) * (1 + 0.5 * model.k) * (1 + 0.5 * model.young))


def started(
    schedule: Schedule, counts: Ints, model: Model, sample: Sample, streams: int
) -> Schedule:
    seen, recorded = int(counts[SEEN]), int(counts[RECORDED])
    # Most of a fleet's samples are not recorded, and they come faster by the same ratio.
    ratio = (seen - schedule.seen) / max(recorded - schedule.recorded, 1)
    crowd = min(max(ratio, 1), streams / LANES + 1)
    counts[DUE] = seen + int(delay(model, sample) * crowd)
    return schedule._replace(seen=seen, recorded=recorded)


def finished(schedule: Schedule, counts: Ints, old: Model, new: Model) -> Schedule:
    interval, patience = schedule.interval, schedule.patience
    if new.born != old.born or not new.fits:
        interval, patience = FIRST_INTERVAL, LEAST_PATIENCE
    elif counts[ALARMED]:
        patience = min(2 * patience, LONGEST_INTERVAL)
    else:
        growth = GROWTH if schedule.recorded < SLOTS * LENGTH else LATE_GROWTH
        interval = min(int(growth * interval), LONGEST_INTERVAL)
        patience = max(patience // 2, LEAST_PATIENCE)
    counts[NEXT_FIT], counts[ALARMED] = schedule.recorded + interval, 0
    counts[QUIET_UNTIL] = schedule.recorded + patience
    return Schedule(interval, patience, schedule.seen, schedule.recorded, int(counts[SEEN]))
