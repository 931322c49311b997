"""What the process plants share: setpoints that change, a slow load, and a PI loop of their own."""

from abc import abstractmethod

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.signal import lfilter  # slow to import, and most plants do without

from exod_sims.plant import Info, Plant, Vector

SMOOTHED_ROWS = 15
TRACKING = 0.05  # the share of the difference that the loop's integral takes on in a step
# The load that is drawn when none is given: a first-order autoregression.
DRAWN_ROWS, DRAWN_POLE = 20_000, 0.99


class Process(Plant):
    """Action i serves target i. The reward is minus the absolute errors, in setpoint ranges.

    The load follows `series`, smoothed, at half speed and looped, with unit deviation.
    The loop has `loop_gain` times the tuned gains; running plants tend to have half.
    """

    names: dict[str, list[str]]
    objective: dict[str, list[int]]
    setpoint_range: tuple[list[float], list[float]]
    usual_action: tuple[float, ...]
    proportional_gains: tuple[float, ...]
    integral_gains: tuple[float, ...]  # per step

    def __init__(
        self,
        seed: int = 0,
        *,
        series: ArrayLike | None = None,
        load: float = 1.0,
        loop_gain: float = 0.5,
        setpoint_steps: int = 150,
        episode_steps: int | None = None,
    ) -> None:
        super().__init__(seed, episode_steps)
        if setpoint_steps < 1:
            raise ValueError("setpoint_steps must be at least 1")
        if series is None:
            series = lfilter([1.0], [1.0, -DRAWN_POLE], self.rng.standard_normal(DRAWN_ROWS))
        loads = load * slow_load(np.asarray(series, np.float64))
        self.loads: list[float] = np.roll(loads, self.rng.integers(len(loads))).tolist()
        self.loop_gain, self.setpoint_steps = loop_gain, setpoint_steps

    def reset(self, *, seed: int | None = None) -> tuple[Vector, Info]:
        obs, info = super().reset(seed=seed)
        return obs, info | {"setpoints": self.setpoints.tolist()}

    def step(self, action: ArrayLike) -> tuple[Vector, float, bool, bool, Info]:
        obs, reward, terminated, truncated, info = super().step(action)
        return obs, reward, terminated, truncated, info | {"setpoints": self.setpoints.tolist()}

    def start(self) -> None:
        self.integral = np.array(self.usual_action, np.float64)
        self.setpoints = np.array(self.rng.uniform(*self.setpoint_range))
        self.reading, self.proposed = self.settle(), self.integral

    def advance(self, action: ArrayLike) -> tuple[float, bool]:
        applied = self.within_bounds(action)
        # The loop follows whoever overrules it, so that it does not wind up meanwhile.
        self.integral = self.within_bounds(self.integral + TRACKING * (applied - self.proposed))
        self.reading = self.respond(applied, self.hidden())
        reward = -np.sum(np.abs(self.errors()) / np.ptp(np.array(self.setpoint_range), axis=0))
        if (self.t + 1) % self.setpoint_steps == 0:
            self.setpoints = np.array(self.rng.uniform(*self.setpoint_range))
        return float(reward), False

    def own_action(self) -> list[float]:
        """The PI loop's next action. Its integral stops at the action's bounds."""
        errors = self.loop_gain * self.errors()
        self.integral = self.within_bounds(self.integral + errors * self.integral_gains)
        self.proposed = self.within_bounds(self.integral + errors * self.proportional_gains)
        return list(self.proposed.tolist())

    def errors(self) -> Vector:
        return np.asarray(self.setpoints - self.reading[self.objective["targets"]])

    def within_bounds(self, action: ArrayLike) -> Vector:
        return np.asarray(np.clip(np.ravel(action), self.actions["low"], self.actions["high"]))

    def observe(self) -> Vector:
        return self.reading.copy()

    def hidden(self) -> float:
        return self.loads[self.t % len(self.loads)]

    @abstractmethod
    def settle(self) -> Vector:
        """Come to rest under the usual action and no load. Return the reading."""

    @abstractmethod
    def respond(self, action: Vector, load: float) -> Vector:
        """Move one step. Return the reading."""


def slow_load(series: Vector) -> Vector:
    if series.ndim != 1 or len(series) <= SMOOTHED_ROWS or not series.std() > 0:
        raise ValueError(f"the load must be more than {SMOOTHED_ROWS} finite numbers that vary")
    smooth = np.convolve(series, np.ones(SMOOTHED_ROWS), "valid")
    slow = np.interp(np.arange(2 * len(smooth) - 1) / 2, np.arange(len(smooth)), smooth)
    return np.asarray((slow - slow.mean()) / slow.std())
