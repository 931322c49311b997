"""When fits start and take effect: often while there is much to learn, and then rarely."""

from typing import Any, NamedTuple

from exod.dynamics.model import PlantModel
from exod.estimation.reservoir import LANES, ROWS, FitSample

# All in recorded samples.
FIRST_DELAY = 100
FIRST_INTERVAL = 150
LONGEST_INTERVAL = 200_000
GROWTH = 1.5
# Once the reservoir is full, a fit has no more samples than the last, only newer ones.
LATE_GROWTH = 3.0
LEAST_PATIENCE = 300


class Schedule(NamedTuple):
    interval: int  # from the start of one fit to the start of the next
    patience: int  # after a fit, before stage 1 may ask for another
    seen: int  # the counts when the last fit started
    recorded: int
    applied_at: int  # samples seen when it took effect


def opening(counts: Any, first_fit: int) -> Schedule:
    counts["next_fit"] = first_fit
    return Schedule(FIRST_INTERVAL, LEAST_PATIENCE, 0, 0, 0)


def delay(model: PlantModel, sample: FitSample) -> int:
    """Steps that a fit may take: enough for a plant that takes 2 ms a step."""
    if not model.fits:
        return FIRST_DELAY
    n, p = sample.transitions.obs.shape
    return int(80 + n * (0.07 + 0.012 * p) * (1 + 0.3 * model.k))


def started(
    schedule: Schedule, counts: Any, model: PlantModel, sample: FitSample, streams: int
) -> Schedule:
    seen, recorded = int(counts["seen"]), int(counts["recorded"])
    # Most of a fleet's samples are not recorded, and they come faster by the same ratio.
    ratio = (seen - schedule.seen) / max(recorded - schedule.recorded, 1)
    crowd = min(max(ratio, 1), streams / LANES + 1)
    counts["due"] = seen + int(delay(model, sample) * crowd)
    return schedule._replace(seen=seen, recorded=recorded)


def finished(schedule: Schedule, counts: Any, old: PlantModel, new: PlantModel) -> Schedule:
    interval, patience = schedule.interval, schedule.patience
    if new.discovered_at != old.discovered_at or not new.fits:
        interval, patience = FIRST_INTERVAL, LEAST_PATIENCE
    elif counts["alarmed"]:
        patience = min(2 * patience, LONGEST_INTERVAL)
    else:
        growth = GROWTH if schedule.recorded < ROWS else LATE_GROWTH
        interval = min(int(growth * interval), LONGEST_INTERVAL)
        patience = max(patience // 2, LEAST_PATIENCE)
    counts["next_fit"], counts["alarmed"] = schedule.recorded + interval, False
    counts["quiet_until"] = schedule.recorded + min(patience, schedule.patience)
    return Schedule(interval, patience, schedule.seen, schedule.recorded, int(counts["seen"]))
