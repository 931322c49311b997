"""The readings that the final model distrusts, by sensor."""

from typing import NamedTuple

import numpy as np

from exod.dynamics.sensors import FAULTS, STUCK
from exod.replay.hindsight import Stretch


class Moment(NamedTuple):
    step: int
    time: float | None


class Fault(NamedTuple):
    sensor: str
    kind: str
    readings: int
    first: Moment
    last: Moment


class FaultTally:
    def __init__(self, names: list[str]) -> None:
        self.names = names
        self.found: dict[tuple[int, int], Fault] = {}

    def add(self, stretch: Stretch) -> None:
        for column in np.flatnonzero((stretch.status >= STUCK).any(axis=0)).tolist():
            for status, kind in FAULTS.items():
                if len(rows := np.flatnonzero(stretch.status[:, column] == status)):
                    first, last = (moment_of(stretch, row) for row in rows[[0, -1]])
                    known = self.found.get((column, status)) or Fault(
                        self.names[column], kind, 0, first, last
                    )
                    self.found[column, status] = known._replace(
                        readings=known.readings + len(rows), last=last
                    )

    def faults(self) -> list[Fault]:
        return sorted(self.found.values(), key=lambda fault: -fault.readings)


def moment_of(stretch: Stretch, row: int) -> Moment:
    time = float(stretch.rows.time[row])
    return Moment(int(stretch.step[row]), None if np.isnan(time) else time)
