"""A Gymnasium vector environment run against a daemon, with one `batch` for each of its steps."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import concatenate, create_empty_array, iterate

from exod.bridges.grid import action_grid, action_range
from exod.bridges.simulator import Step
from exod.bridges.spaces import (
    action_axes,
    action_vector,
    native_action,
    observation_size,
    observation_vector,
)
from exod.errors import InputError
from exod_protocol import Client, ClientError, Decision

Envs = VectorEnv[Any, Any, Any]


class VectorBridge:
    """Each environment is one of the streams `names`. `options` are those of `Client.open`.

    `plant_names` is its `names`. With an `objective`, each `info["setpoints"]` is passed on, and
    a box is continuous unless `levels` is given. Each `info["fallback"]` is passed on too.
    """

    def __init__(
        self,
        client: Client,
        envs: Envs,
        names: Sequence[str],
        *,
        levels: int | None = None,
        plant_names: Any = None,
        **options: Any,
    ) -> None:
        if envs.metadata.get("autoreset_mode") not in (None, AutoresetMode.NEXT_STEP):
            raise InputError("the vector environment must reset in the next step, as by default")
        if len(names) != envs.num_envs:
            raise InputError(f"expected {envs.num_envs} stream names, got {len(names)}")
        self.client, self.envs = client, envs
        axes, self.has_targets = (
            action_axes(envs.single_action_space),
            bool(options.get("objective")),
        )
        learner = (options.get("settings") or {}).get("learner", "predictive")
        whole = self.has_targets and learner in ("auto", "predictive") and levels is None
        self.actions = (whole and action_range(axes)) or action_grid(axes, levels)
        self.any_action = [axis.values(2)[0] for axis in axes]
        obs_dim = observation_size(envs.single_observation_space)
        self.streams = client.open_many(names, obs_dim, self.actions, names=plant_names, **options)

    def steps(self, seed: int | None = None) -> Iterator[tuple[int, Step]]:
        """For ever: an environment's index, and a transition of it."""
        observations, info = self.envs.reset(seed=seed)
        obs = self.vectors(observations)
        decisions = self.send([None] * len(obs), [(own,) for own in obs], info)
        while True:
            actions = [decision.action for decision in decisions]
            observations, rewards, terminated, truncated, info = self.envs.step(self.batch(actions))
            next_obs = self.vectors(observations)
            ends = rewards.tolist(), terminated.tolist(), truncated.tolist()
            outcomes = list(zip(next_obs, *ends, strict=True))
            decisions = self.send(actions, outcomes, info)
            for index, (after, reward, terminal, cut) in enumerate(outcomes):
                if actions[index] is not None:
                    truth = info["hidden"][index] if "hidden" in info else ()
                    step = (obs[index], actions[index], reward, after, terminal, cut)
                    yield index, Step(*step, truth, decisions[index])
            obs = next_obs

    def send(self, actions: list[Any], outcomes: list[Any], info: dict[str, Any]) -> list[Decision]:
        """An environment with no action had ended its episode, so this step was its reset."""
        orders: list[dict[str, Any]] = [{} for _ in actions]
        for index in np.flatnonzero(self.has_targets and info.get("_setpoints", False)):
            orders[index]["setpoints"] = info["setpoints"][index]
        for index in np.flatnonzero(info.get("_fallback", False)):
            space = self.envs.single_action_space
            orders[index]["fallback"] = action_vector(space, info["fallback"][index])
        calls = [
            stream.reset_call(outcome[0], **own)
            if action is None
            else stream.step_call(*outcome, **own)
            for stream, action, outcome, own in zip(
                self.streams, actions, outcomes, orders, strict=True
            )
        ]
        decisions = []
        for result in self.client.batch(calls):
            if isinstance(result, ClientError):
                raise result
            decisions.append(result)
        return decisions

    def batch(self, actions: list[Any]) -> Any:
        space = self.envs.single_action_space
        ignored = self.any_action
        native = [native_action(space, ignored if value is None else value) for value in actions]
        empty: Any = create_empty_array(space, len(native))
        return concatenate(space, native, empty)

    def vectors(self, observations: Any) -> list[list[float]]:
        space = self.envs.single_observation_space
        each = iterate(self.envs.observation_space, observations)
        return [observation_vector(space, observation).tolist() for observation in each]
