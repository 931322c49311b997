"""Joins rows into transitions, and breaks the chain wherever the log does."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from exod.numeric.arrays import Bools, Floats, Ints
from exod.traces.rows import UNKNOWN, Rows, joined, take

GAP = 1.5  # in usual intervals: halfway to the interval that one lost row leaves


@dataclass
class Counts:
    rows: int = 0
    transitions: int = 0
    missing: int = 0  # rows that lack a reading, or an action that a transition needs
    gaps: int = 0
    episode_ends: int = 0
    unrewarded: int = 0


class Pace(NamedTuple):
    """How a log's time moves from one of a stream's rows to its next."""

    interval: float = np.nan  # the usual step, negative if the newest row is first
    repeats: bool = False  # stamps are coarser than the sampling, so equal ones are in order

    @classmethod
    def of(cls, steps: Floats) -> Pace:
        moving = steps[np.abs(steps) > 0]
        if not len(moving):
            return cls(repeats=True)
        is_reversed = (moving < 0).mean() > 0.9
        moving = moving[moving < 0] if is_reversed else moving[moving > 0]
        return cls(float(np.median(moving)), bool((steps == 0).mean() > 0.1))


def links(stream: Ints) -> tuple[Ints, Ints]:
    """Each row that has a later one in its stream, and that later one, in the later one's order."""
    order = np.argsort(stream, kind="stable")
    same = stream[order[1:]] == stream[order[:-1]]
    before, after = order[:-1][same], order[1:][same]
    arrival = np.argsort(after, kind="stable")
    return before[arrival], after[arrival]


def complete(values: Floats) -> Bools:
    return np.isnan(values).sum(axis=1) == 0


class RowJoiner:
    """Takes a file's rows in order of time. A transition is out once its o′ has been read."""

    def __init__(self, pace: Pace, max_gap: float | None, late_reward: bool) -> None:
        self.longest = GAP * abs(pace.interval) if max_gap is None else max_gap
        self.repeats = pace.repeats or max_gap is not None
        self.late_reward = late_reward
        self.counts = Counts()
        self.last: Rows | None = None  # each stream's latest row

    def extend(self, rows: Rows) -> Rows:
        self.counts.rows += len(rows.row)
        self.counts.missing += int((rows.stream == UNKNOWN).sum())
        rows = take(rows, rows.stream != UNKNOWN)
        known = rows if self.last is None else joined([self.last, rows])
        before, after = links(known.stream)
        self.last = take(known, np.delete(np.arange(len(known.row)), before))
        first, second = take(known, before), take(known, after)
        unbroken = self.unbroken(first, second)
        found = self.whole(rows) if rows.next_obs.size else self.paired(first, second, unbroken)
        if not rows.next_obs.shape[1]:
            self.counts.missing += int((~complete(rows.obs)).sum())
        self.counts.transitions += len(found.row)
        self.counts.unrewarded += int(np.isnan(found.reward).sum())
        return found

    def unbroken(self, first: Rows, second: Rows) -> Bools:
        """Whether each second row comes one step after the first, in the same episode."""
        labelled = (first.episode != UNKNOWN) & (second.episode != UNKNOWN)
        ended = first.terminated | first.truncated | (labelled & (first.episode != second.episode))
        step = second.time - first.time
        gap = ~ended & ((step > self.longest) | (step < 0) | ((step == 0) & (not self.repeats)))
        self.counts.episode_ends += int(ended.sum())
        self.counts.gaps += int(gap.sum())
        # A row with no episode could belong to either neighbour's, so it leads nowhere.
        return ~(ended | gap) & labelled

    def whole(self, rows: Rows) -> Rows:
        acted = complete(rows.action)
        self.counts.missing += int((~(acted & complete(rows.obs) & complete(rows.next_obs))).sum())
        return take(rows, acted)

    def paired(self, first: Rows, second: Rows, unbroken: Bools) -> Rows:
        seen, acted = complete(first.obs), complete(first.action)
        unlabelled = first.episode == UNKNOWN
        self.counts.missing += int((seen & (unlabelled | (unbroken & ~acted))).sum())
        # Flags on a row without an action describe its observation: the episode's last o′.
        is_last = ~complete(second.action) | self.late_reward
        transitions = first._replace(
            next_obs=second.obs,
            setpoints=second.setpoints,
            reward=second.reward if self.late_reward else first.reward,
            terminated=second.terminated & is_last,
            truncated=second.truncated & is_last,
        )
        blank = np.isnan(second.obs).all(axis=1) & ~complete(second.action)
        return take(transitions, unbroken & acted & ~blank)
