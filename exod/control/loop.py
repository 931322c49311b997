"""A plant and a Controller in one process."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from exod.control.controller import Controller
from exod.dynamics.model import MAX_HIDDEN
from exod.numeric.arrays import Bools, Floats


class Steppable(Protocol):
    """Gymnasium's convention, with actions by value."""

    def reset(self) -> tuple[Any, dict[str, Any]]: ...

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]: ...


class Trajectory(NamedTuple):
    """One row for each step."""

    reward: Floats
    hidden: Floats  # (steps, true values)
    exo: Floats  # (steps, MAX_HIDDEN); NaN where there is no estimate
    exo_std: Floats
    drift: Bools
    online: Bools
    ended: Bools


def run(
    plant: Steppable,
    controller: Controller,
    steps: int,
    *,
    stream: int = 0,
    progress: Callable[[int], object] | None = None,
) -> Trajectory:
    """Control `plant` for `steps` steps, from a new episode. `progress` gets each step's number."""
    rewards, hidden = np.empty(steps), []
    exo, exo_std = np.full((2, steps, MAX_HIDDEN), np.nan)
    drift, online, ended = np.zeros((3, steps), np.bool_)
    action = None
    for step in range(steps):
        if action is None:
            obs, info = plant.reset()
            action = controller.reset(obs, allowed=info.get("allowed"), stream=stream).action
        obs, reward, terminated, truncated, info = plant.step(action)
        decision = controller.step(
            obs, reward, terminated, truncated, allowed=info.get("allowed"), stream=stream
        )
        action, count = decision.action, len(decision.exo)
        rewards[step], exo[step, :count], exo_std[step, :count] = (
            reward,
            decision.exo,
            decision.exo_std,
        )
        drift[step], online[step], ended[step] = (
            decision.drift,
            decision.phase == "online",
            action is None,
        )
        hidden.append(info.get("hidden", ()))
        if progress:
            progress(step + 1)
    truth = np.array(hidden, np.float64)
    return Trajectory(
        rewards, truth if truth.ndim == 2 else truth[:, None], exo, exo_std, drift, online, ended
    )
