"""Makes Gymnasium environments that drift: one as a plant of exod's own kind, or a vector."""

import reprlib
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import SyncVectorEnv
from gymnasium.wrappers import TransformReward

from exod.bridges.drift import Drift, Drifting
from exod.bridges.grid import action_grid
from exod.bridges.spaces import action_axes, native_action, observation_size, observation_vector
from exod.errors import InputError
from exod.plant.values import number
from exod_sims.plant import Info, Plant, Vector


class GymPlant(Plant):
    """`env` is an environment or its id. A box of actions becomes a grid of `levels` a side."""

    def __init__(
        self,
        env: str | gymnasium.Env[Any, Any],
        seed: int = 0,
        *,
        drift: Drift | None = None,
        levels: int | None = None,
        **env_options: Any,
    ) -> None:
        super().__init__(seed, episode_steps=None)
        self.env = env = make(env, drift, env_options)
        self.obs_dim = observation_size(env.observation_space)
        self.actions = action_grid(action_axes(env.action_space), levels)
        self.next_seed: int | None = seed
        self.observation: Any = None
        self.truncated = False

    def reset(self, *, seed: int | None = None) -> tuple[Vector, Info]:
        if seed is not None:
            self.next_seed = seed
        return super().reset()

    def step(self, action: Any) -> tuple[Vector, float, bool, bool, Info]:
        obs, reward, terminated, _, info = super().step(action)
        return obs, reward, terminated, self.truncated and not terminated, info

    def start(self) -> None:
        self.observation, _ = self.env.reset(seed=self.next_seed)
        self.next_seed = None

    def advance(self, action: Any) -> tuple[float, bool]:
        native = native_action(self.env.action_space, action)
        self.observation, reward, terminated, truncated, _ = self.env.step(native)
        self.truncated = bool(truncated)
        return numeric_reward(reward), bool(terminated)

    def observe(self) -> Vector:
        return observation_vector(self.env.observation_space, self.observation)

    def hidden(self) -> Any:
        return self.env.hidden() if isinstance(self.env, Drifting) else ()


def make_vector(
    env_id: str, count: int, drift: Drift | None, options: dict[str, Any]
) -> SyncVectorEnv:
    """The environments are spread evenly round the drift, so that each has its own value."""
    drifts = [drift and replace(drift, shift=index / count) for index in range(count)]
    return SyncVectorEnv([partial(make_checked, env_id, own, options) for own in drifts])


def make_checked(
    env_id: str, drift: Drift | None, options: dict[str, Any]
) -> gymnasium.Env[Any, Any]:
    """A vector puts each reward into an array, and would fail there with no word of why."""
    return TransformReward(make(env_id, drift, options), numeric_reward)


def numeric_reward(reward: Any) -> float:
    if isinstance(reward, Mapping) or np.size(reward) != 1:
        raise InputError(
            f"the environment's reward is {reprlib.repr(reward)}, and exod needs one number; "
            "combine its parts with gymnasium.wrappers.TransformReward"
        )
    return number("the environment's reward", np.ravel(reward)[0])


def make(
    env: str | gymnasium.Env[Any, Any], drift: Drift | None, options: dict[str, Any]
) -> gymnasium.Env[Any, Any]:
    try:
        made = gymnasium.make(env, **options) if isinstance(env, str) else env
    except (gymnasium.error.Error, AssertionError, ImportError, TypeError, ValueError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"cannot make {env!r}: {reason}") from None
    return made if drift is None else Drifting(made, drift)
