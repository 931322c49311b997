"""A trace through a Controller that watches: the logged actions stand, and its own are advice."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from exod.control.controller import Controller
from exod.control.decisions import Decisions
from exod.estimation.estimates import COUNT
from exod.numeric.arrays import Ints
from exod.traces import Trace
from exod.traces.rows import Rows, joined, take
from exod.traces.spool import Spool

Progress = Callable[[float], None]  # is told the fraction done
Stages = Callable[[str], Progress]  # starts a stage of the work, given its name
LEARNING_PIECE = 500  # transitions between signs of progress


@dataclass
class Played:
    """A trace, the decision after each of its transitions, and the model that resulted."""

    trace: Trace
    controller: Controller
    decisions: Spool[Decisions] = field(default_factory=Spool)  # in the trace's own chunks
    hidden: int = 0  # the most hidden values that an estimate had
    logged: Spool[Decisions] | None = None  # what the daemon answered, if this is its log

    def keep(self, decisions: Decisions) -> None:
        self.decisions.append(decisions)
        self.hidden = max(self.hidden, int(decisions.estimates[:, COUNT].max()))

    @property
    def advises(self) -> bool:
        return self.controller.settings.learner != "none"


def play(trace: Trace, controller: Controller, progress: Progress) -> Played:
    played = Played(trace, controller)
    streams = np.array([controller.add_stream("observe") for _ in trace.streams])
    done = 0
    for rows in trace.transitions:
        parts = []
        for piece in learning_pieces(rows) if played.advises else [rows]:
            parts.append(watch(controller, piece, streams))
            done += len(piece.row)
            progress(done / trace.counts.transitions)
        played.keep(joined(parts))
    return played


def learning_pieces(rows: Rows) -> Iterator[Rows]:
    """Short runs, in which all transitions have a reward or none has."""
    changes = np.flatnonzero(np.diff(np.isnan(rows.reward))) + 1
    cuts = {*changes.tolist(), *range(0, len(rows.row), LEARNING_PIECE), len(rows.row)}
    return (take(rows, slice(start, stop)) for start, stop in pairwise(sorted(cuts)))


def watch(controller: Controller, rows: Rows, streams: Ints) -> Decisions:
    reward = None if np.isnan(rows.reward).any() else rows.reward
    has_setpoints = rows.setpoints.size and not np.isnan(rows.setpoints).any()
    return controller.step_many(
        np.ma.MaskedArray(rows.obs, np.isnan(rows.obs)),
        rows.action,
        np.ma.MaskedArray(rows.next_obs, np.isnan(rows.next_obs)),
        reward,
        rows.terminated,
        rows.truncated,
        streams[rows.stream],
        rows.setpoints if has_setpoints and controller.plant.targets else None,
    )
