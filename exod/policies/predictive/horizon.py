"""How far ahead to look, and how briskly to move, from the model's step responses."""

from typing import NamedTuple

import numpy as np

from exod.dynamics.memory import MAX_DEAD_TIME
from exod.numeric.arrays import Floats, Ints

# Steps after the dead time.
SHORTEST, LONGEST = 20, 150
RESPONSE_STEPS = MAX_DEAD_TIME + 2 * LONGEST
SETTLED_SHARE = 0.05  # of the greatest change in a step
# An unstable response is followed until it moves this much faster than at its start.
MOST_GROWTH = 20.0
ONSET_FACTOR = 10.0
# A path is under way once it has this share of its early top speed. Smaller paths are ignored.
UNDER_WAY, LEAST_PATH = 0.7, 0.1
# The closed loop's time constant, in steps: at least the first, and the second times √dead time.
LEAST_TIME, DEAD_TIME_FACTOR = 0.5, 0.95
POINTS, MOVES, MOST_VARIABLES = 16, 8, 96


class Horizon(NamedTuple):
    steps: int
    dead_times: Ints  # (actions, outputs): the steps before a path shows; `steps` if it never does
    moves: Ints  # the steps at which a plan may change the action
    response_times: Floats  # (actions,): what each actuator's loop should take

    def points(self, output: int) -> tuple[Ints, Floats]:
        """The steps at which a plan looks at an output, and how many steps each stands for."""
        first = min(int(self.dead_times[:, output].min()), self.steps - 1)
        steps = first + spaced(self.steps - first, POINTS)
        return steps, np.diff(steps, prepend=first).astype(np.float64)


def horizon_of(responses: Floats) -> Horizon:
    """`responses` (actions, 1 + steps, outputs) are on one scale."""
    speeds = np.abs(np.diff(responses, axis=1)).max(axis=2)
    starts = [onset(own) for own in speeds]
    steps = max(start + settling(own[start:]) for start, own in zip(starts, speeds, strict=True))
    courses = responses[:, : 1 + steps]
    sizes = np.abs(courses).max(axis=1)
    dead_times = np.apply_along_axis(apparent_dead_time, 1, courses)
    dead_times[sizes <= LEAST_PATH * sizes.max(axis=0)] = steps
    # An actuator can be no quicker than its own main path.
    main = dead_times[np.arange(len(sizes)), sizes.argmax(axis=1)] % steps
    steps = int(min(max(steps, main.max() + SHORTEST), responses.shape[1] - 1))
    count = np.clip(MOST_VARIABLES // len(sizes), 2, MOVES)
    moves = spaced(int(steps - main.max()) // 2, count) - 1
    times = np.maximum(LEAST_TIME, DEAD_TIME_FACTOR * np.sqrt(main))
    return Horizon(steps, dead_times.astype(np.int64), moves, times)


def onset(speeds: Floats) -> int:
    """The last step that is far faster than all before it. A fit leaks a little before that."""
    earlier = np.maximum.accumulate(np.append(0.0, speeds[:-1]))
    return int(np.flatnonzero(speeds > ONSET_FACTOR * earlier).max(initial=0))


def apparent_dead_time(course: Floats) -> float:
    """Where the tangent to the response meets zero. Lags and an inverse response add to it."""
    course = course * np.sign(course[-1])
    speeds = np.diff(course)
    if not course[-1]:
        return 0.0
    first = onset(np.abs(speeds))
    if speeds[-1] > 2 * speeds[(first + len(speeds)) // 2] > 0:  # unstable, with no such tangent
        return float(np.argmax(course[1 + first :] > 0) + first)
    start = int(np.argmax(speeds > LEAST_PATH * speeds.max()))
    step = int(np.argmax(speeds >= UNDER_WAY * speeds[: start + SHORTEST].max()))
    return float(max(step - course[step] / speeds[step], 0.0))


def settling(speeds: Floats) -> int:
    speeds = speeds[: 2 * LONGEST]
    if speeds[-1] >= speeds.max() > MOST_GROWTH * speeds[:SHORTEST].mean():
        return max(int(np.argmax(speeds > MOST_GROWTH * speeds[: SHORTEST // 2].mean())), 4)
    moving = np.flatnonzero(speeds >= SETTLED_SHARE * speeds.max()) if speeds.any() else [0]
    return int(np.clip(moving[-1], SHORTEST, LONGEST))


def spaced(last: int, count: int) -> Ints:
    """Up to `count` whole numbers from 1 to `last`, ever further apart."""
    return np.unique(np.geomspace(1, max(last, 2), count).round().astype(np.int64))
