"""The final model's view of the whole log, a window at a time."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from exod.control.decisions import Decisions
from exod.estimation.estimates import BLIND_ERROR, ERROR, ONLINE
from exod.estimation.tracker import Tracker
from exod.numeric.arrays import Bytes, Floats, Ints
from exod.plant.transitions import FOLLOWS, OBSERVED, TERMINATED, TRUNCATED, Transitions
from exod.replay.play import Played
from exod.traces.chain import links
from exod.traces.rows import Rows, joined, take
from exod.traces.spool import Spool

MARGIN = 2_000  # steps of each stream on either side, by which the smoother has forgotten its edge
THREADS = 2
MARGIN_CELLS = 1 << 21


class Window(NamedTuple):
    """One chunk's transitions between their neighbours. The other fields are the chunk's own."""

    rows: Rows
    middle: slice
    step: Ints
    decisions: Decisions
    logged: Decisions | None


class Stretch(NamedTuple):
    """All that is known about a run of transitions."""

    step: Ints
    rows: Rows
    decisions: Decisions
    smoothed: Floats  # (n, ESTIMATE_WIDTH)
    errors: Floats  # (n, 2): squared prediction error, with the estimate and without
    logged: Decisions | None
    status: Bytes  # (n, obs_dim): of each reading in o′


def stretches(played: Played) -> Iterator[Stretch]:
    """In order. Windows are independent and kernels free the GIL, so several are done at once."""
    with ThreadPoolExecutor(THREADS) as pool:
        under_way: deque[Future[Stretch]] = deque()
        for window in windows(played):
            under_way.append(pool.submit(looked_back, played.controller.tracker, window))
            if len(under_way) > THREADS:
                yield under_way.popleft().result()
        yield from (future.result() for future in under_way)


def windows(played: Played) -> Iterator[Window]:
    chunks = played.trace.transitions
    width = 2 * played.controller.obs_dim + 16
    margin = min(MARGIN * len(played.trace.streams), MARGIN_CELLS // width)
    step = 0
    for index, rows in enumerate(chunks):
        earlier = nearest(chunks, range(index - 1, -1, -1), margin)
        later = nearest(chunks, range(index + 1, len(chunks)), margin)
        start, count = sum(len(part.row) for part in earlier), len(rows.row)
        yield Window(
            joined([*reversed(earlier), rows, *later]),
            slice(start, start + count),
            np.arange(step, step + count),
            played.decisions[index],
            played.logged[index] if played.logged else None,
        )
        step += count


def looked_back(tracker: Tracker, window: Window) -> Stretch:
    run, middle, scored = as_transitions(window.rows), window.middle, window.decisions.estimates
    smoothed, mended = tracker.reread(run, smooth=True)
    faults = mended.status[middle]
    if (warming_up := scored[:, ONLINE] == 0).any():
        scored = np.where(warming_up[:, None], tracker.retrack(run)[middle], scored)
    rows, errors = take(window.rows, middle), scored[:, [ERROR, BLIND_ERROR]]
    return Stretch(
        window.step, rows, window.decisions, smoothed[middle], errors, window.logged, faults
    )


def nearest(chunks: Spool[Rows], indices: range, count: int) -> list[Rows]:
    """The first `count` transitions met on a walk through the chunks, forwards or back."""
    parts = []
    for index in indices:
        if count > 0:
            parts.append(
                take(chunks[index], slice(count) if indices.step > 0 else slice(-count, None))
            )
            count -= len(parts[-1].row)
    return parts


def successions(rows: Rows) -> tuple[Ints, Ints]:
    """The pairs of transitions in which the second starts where the first stopped."""
    before, after = links(rows.stream)
    same = rows.next_obs[before].astype(np.float32) == rows.obs[after].astype(np.float32)
    same |= np.isnan(rows.next_obs[before]) & np.isnan(rows.obs[after])
    follows = same.all(axis=1) & ~(rows.terminated | rows.truncated)[before]
    return before[follows], after[follows]


def as_transitions(rows: Rows) -> Transitions:
    flags = OBSERVED + TERMINATED * rows.terminated + TRUNCATED * rows.truncated
    flags[successions(rows)[1]] |= FOLLOWS
    return Transitions(rows.stream, rows.obs, rows.action, rows.next_obs, flags)
