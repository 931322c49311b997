"""The latest steps of a plant under its own controller, against which exod's is forecast."""

from typing import Annotated, Any, NamedTuple

import numpy as np

from exod.numeric.arrays import Bools, Floats, Ints
from exod.numeric.saved import Saved, Sizes, require_within
from exod.plant.description import PlantDescription

CAPACITY = 2000
# One stream is recorded. Another takes its place once this many steps have passed without it.
PATIENCE = 20_000


class LoopLog(NamedTuple):
    """One plant's transitions, in order."""

    action: Annotated[Floats, "steps action_dim"]
    next_obs: Annotated[Floats, "steps obs_dim"]  # NaN where a reading is missing or suspect
    setpoints: Annotated[Floats, "steps obs_dim"]  # in force from the next action on
    follows: Annotated[Bools, "steps"]


class Watched(Saved):
    ring: LoopLog
    count: int
    stream: int
    last_step: int  # that stream's, when it was last recorded
    passed_over: int

    def __init__(self, plant: PlantDescription) -> None:
        self.plant = plant
        obs, setpoints = np.zeros((2, CAPACITY, plant.obs_dim))
        action, follows = np.zeros((CAPACITY, plant.action_dim)), np.zeros(CAPACITY, np.bool_)
        self.ring = LoopLog(action, obs, setpoints, follows)
        self.count, self.stream, self.last_step, self.passed_over = 0, 0, 0, PATIENCE

    def sizes(self) -> Sizes:
        return self.plant.sizes() | {"steps": CAPACITY}

    def check(self) -> None:
        require_within(self.count, "count", 0)

    def wants(self, streams: Ints) -> int | None:
        """The place of the one to record, among streams that their own controllers have moved."""
        if self.passed_over >= PATIENCE:
            self.stream, self.last_step = int(streams[0]), -1
        places = np.flatnonzero(streams == self.stream)
        self.passed_over = 0 if len(places) else self.passed_over + len(streams)
        return int(places[0]) if len(places) else None

    def add(self, step: int, action: Floats, obs: Floats, setpoints: Floats) -> None:
        row: Any = action, obs, setpoints, step == self.last_step + 1
        for column, value in zip(self.ring, row, strict=True):
            column[self.count % CAPACITY] = value
        self.count, self.last_step = self.count + 1, step

    def log(self) -> LoopLog:
        rows = np.arange(max(self.count - CAPACITY, 0), self.count) % CAPACITY
        return LoopLog._make(column[rows] for column in self.ring)
