"""What every simulator shares: seeding, the step count and Gymnasium's calling convention."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float64]
Info = dict[str, Any]


class Plant(ABC):
    """`step` takes an action's value. `info["hidden"]` is the true value that acted in the step."""

    obs_dim: int
    actions: Any  # as in the protocol's `open`

    def __init__(self, seed: int = 0, episode_steps: int | None = 200) -> None:
        self.rng = np.random.default_rng(seed)
        self.episode_steps = episode_steps
        self.t = 0  # never restarts with an episode
        self.episode_start = 0

    def reset(self, *, seed: int | None = None) -> tuple[Vector, Info]:
        if seed is not None:
            self.rng = np.random.default_rng(seed)
        self.episode_start = self.t
        self.start()
        return self.observe(), {"hidden": self.hidden()}

    def step(self, action: Any) -> tuple[Vector, float, bool, bool, Info]:
        hidden = self.hidden()
        reward, terminated = self.advance(action)
        self.t += 1
        truncated = not terminated and self.t - self.episode_start == self.episode_steps
        return self.observe(), reward, terminated, truncated, {"hidden": hidden}

    @abstractmethod
    def start(self) -> None:
        """Draw the first state of an episode."""

    @abstractmethod
    def advance(self, action: Any) -> tuple[float, bool]:
        """Move one step. Return the reward, and whether the new state is terminal."""

    @abstractmethod
    def observe(self) -> Vector: ...

    @abstractmethod
    def hidden(self) -> Any:
        """The exogenous variable now: a number, or a vector if there are several or none."""
