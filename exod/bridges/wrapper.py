"""A Gymnasium wrapper that appends exod's estimate to the observation, in process."""

import math
from collections.abc import Mapping
from typing import Any, SupportsFloat

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec
from numpy.typing import NDArray

from exod.bridges.spaces import action_axes, action_vector, observation_size, observation_vector
from exod.control.controller import Controller
from exod.control.decisions import Decision
from exod.dynamics.model import MAX_HIDDEN
from exod.errors import InputError

Observation = NDArray[np.float32]


class SharedArguments(dict[str, Any]):
    """Gymnasium copies a spec deeply at each wrapper, which would part it from its controller."""

    def __deepcopy__(self, memo: Any) -> SharedArguments:
        return SharedArguments(self)


class WithEstimate(
    gymnasium.Wrapper[Observation, Any, Any, Any], gymnasium.utils.RecordConstructorArgs
):
    """The observation, flattened, then `size` hidden values, which are 0 until estimated.

    The agent stays yours: exod only watches. Wrappers that are given the same `controller` share
    one model, so that their estimates mean the same; each keeps its own estimate.
    """

    def __init__(
        self,
        env: gymnasium.Env[Any, Any],
        *,
        size: int = MAX_HIDDEN,
        seed: int = 0,
        settings: Mapping[str, Any] | None = None,
        controller: Controller | None = None,
    ) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(
            self, size=size, seed=seed, settings=settings
        )
        super().__init__(env)
        if not 1 <= size <= MAX_HIDDEN:
            raise InputError(f"size: expected 1 to {MAX_HIDDEN} hidden values, got {size}")
        self.shares_controller = controller is not None
        self.controller = controller or tracking_controller(env, seed, settings)
        self.stream = self.controller.add_stream("observe")
        self.observation_space = widened(env.observation_space, size)
        self.size = size

    @property
    def spec(self) -> EnvSpec | None:  # type: ignore[override]
        spec = super().spec
        if spec and self.shares_controller:
            own = spec.additional_wrappers[-1]
            own.kwargs = SharedArguments(own.kwargs or {}, controller=self.controller)
        return spec

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        obs = observation_vector(self.env.observation_space, observation)
        decision = self.controller.reset(obs, setpoints=self.setpoints(info), stream=self.stream)
        return self.joined(obs, decision), info

    def step(self, action: Any) -> tuple[Observation, SupportsFloat, bool, bool, dict[str, Any]]:
        taken = action_vector(self.env.action_space, action)
        observation, reward, terminated, truncated, info = self.env.step(action)
        obs = observation_vector(self.env.observation_space, observation)
        decision = self.controller.step(
            obs,
            None,
            terminated,
            truncated,
            action=taken,
            setpoints=self.setpoints(info),
            stream=self.stream,
        )
        return self.joined(obs, decision), reward, terminated, truncated, info

    def setpoints(self, info: dict[str, Any]) -> Any:
        return info.get("setpoints") if self.controller.plant.targets else None

    def joined(self, obs: NDArray[np.float64], decision: Decision) -> Observation:
        exo = (decision.exo + [0.0] * self.size)[: self.size]
        return np.concatenate([obs, exo], dtype=np.float32)


def tracking_controller(
    env: gymnasium.Env[Any, Any],
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    **description: Any,
) -> Controller:
    """A Controller that fits `env`, learns no policy and has no stream yet.

    `description` is the Controller's `names`, `inputs` and `objective`.
    """
    # It never acts, so any one action of the right length will do.
    any_action = [[0.0] * len(action_axes(env.action_space))]
    return Controller(
        observation_size(env.observation_space),
        any_action,
        seed=seed,
        settings={**(settings or {}), "learner": "none"},
        mode=None,
        **description,
    )


def widened(space: gymnasium.Space[Any], size: int) -> gymnasium.Space[Any]:
    flat: Any = spaces.flatten_space(space)
    low = np.concatenate([flat.low, [-math.inf] * size], dtype=np.float32)
    high = np.concatenate([flat.high, [math.inf] * size], dtype=np.float32)
    return spaces.Box(low, high, dtype=np.float32)
