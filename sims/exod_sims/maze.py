"""Engel et al., section 5: find the way through the unit square, stepping in any direction."""

import math
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from exod_sims.plant import Plant, Vector

Point = tuple[float, float]


class Box(NamedTuple):
    left: float
    bottom: float
    right: float
    top: float

    def holds(self, point: Point) -> bool:
        return self.left <= point[0] <= self.right and self.bottom <= point[1] <= self.top

    def meets(self, start: Point, end: Point) -> bool:
        """Whether any part of the straight move lies in the box, so that no corner is cut."""
        enter, leave = 0.0, 1.0
        for axis in range(2):
            low, high = self[axis] - start[axis], self[axis + 2] - start[axis]
            move = end[axis] - start[axis]
            if move:
                first, last = sorted((low / move, high / move))
                enter, leave = max(enter, first), min(leave, last)
            elif not low <= 0 <= high:
                return False
        return enter <= leave


WORLD = Box(0.0, 0.0, 1.0, 1.0)
GOAL = Box(0.0, 0.0, 0.15, 0.15)
WALLS = (Box(0.0, 0.3, 0.6, 0.4), Box(0.4, 0.65, 1.0, 0.75))


class Maze(Plant):
    """An action is a unit vector. A move that meets a wall or the border is undone."""

    obs_dim = 2
    settings: ClassVar = {"learner": "gpsarsa"}  # no other learner takes directions

    def __init__(
        self,
        seed: int = 0,
        *,
        stride: float = 0.1,
        noise_degrees: float = 30.0,
        episode_steps: int | None = 100,
    ) -> None:
        super().__init__(seed, episode_steps)
        self.stride, self.noise = stride, math.radians(noise_degrees)
        self.actions = {"directions": 2}
        self.position: Point = (1.0, 1.0)

    def start(self) -> None:
        self.position = (self.rng.random(), self.rng.random())
        if any(box.holds(self.position) for box in (GOAL, *WALLS)):
            self.start()

    def advance(self, action: Sequence[float]) -> tuple[float, bool]:
        angle = math.atan2(action[1], action[0]) + self.rng.uniform(-self.noise, self.noise)
        x, y = self.position
        target = (x + self.stride * math.cos(angle), y + self.stride * math.sin(angle))
        if WORLD.holds(target) and not any(wall.meets((x, y), target) for wall in WALLS):
            self.position = target
        return -1.0, GOAL.holds(self.position)

    def observe(self) -> Vector:
        return np.array(self.position)

    def hidden(self) -> Vector:
        return np.empty(0)
