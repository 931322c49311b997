"""`max_action_change`: how far any part of an action may move from the last one taken."""

import math

import numpy as np

from exod.errors import InputError
from exod.numeric.arrays import Bools, Floats
from exod.numeric.compile import kernel
from exod.numeric.scales import unit
from exod.plant.actions import ActionSet

# A grid's spacing is seldom exact.
SLACK = 1.0 + 1e-6


def unreachable(actions: ActionSet, limit: float | None) -> str | None:
    """Why some listed actions could never be reached from others, if that is so."""
    if limit is None or (least := actions.least_change()) <= limit * SLACK:
        return None
    return (
        f"{limit:g} is below the gap of {least:.7g} between these actions, so the action could "
        "never cross it; raise the limit, or list actions that are closer together"
    )


def require_reachable(actions: ActionSet, limit: float | None) -> None:
    if problem := unreachable(actions, limit):
        raise InputError(f"setting 'max_action_change': {problem}")


@kernel
def limit_listed(allowed: Bools, listed: Floats, last: Floats, limit: float) -> None:
    """Keep the allowed actions within `limit` of `last`, or else the nearest ones allowed."""
    changes = np.zeros(len(listed))
    least = np.inf
    for index in range(len(listed)):
        for part in range(len(last)):
            changes[index] = max(changes[index], abs(listed[index, part] - last[part]))
        if allowed[index]:
            least = min(least, changes[index])
    reach = max(limit * SLACK, least)
    for index in range(len(listed)):
        allowed[index] &= changes[index] <= reach


def limit_continuous(actions: ActionSet, wanted: Floats, last: Floats, limit: float) -> Floats:
    """Each row of `wanted`, or else as far towards it from `last` as `limit` permits."""
    if actions.kind != "directions":
        return wanted.clip(last - limit, last + limit).clip(actions.low, actions.high)
    return np.array([turned(*pair, limit) for pair in zip(last, wanted, strict=True)]).reshape(
        last.shape
    )


def turned(last: Floats, wanted: Floats, limit: float) -> Floats:
    """The direction `wanted`, or else the one on the way there that is a chord of `limit` away."""
    if np.abs(wanted - last).max() <= limit or not last.any():
        return wanted
    start = unit(last)
    across = wanted - (wanted @ start) * start
    angle = min(math.atan2(math.hypot(*across), wanted @ start), 2 * math.asin(min(limit / 2, 1)))
    if math.hypot(*across) < 1e-6:  # any way round is as short
        axis = np.abs(start).argmin()
        across = np.eye(len(start))[axis] - start[axis] * start
    return math.cos(angle) * start + math.sin(angle) * unit(across)
