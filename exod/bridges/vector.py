"""A Gymnasium vector environment run against a daemon, with one `batch` for each of its steps."""

from collections.abc import Iterator, Sequence
from typing import Any

from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import concatenate, create_empty_array, iterate

from exod.bridges.grid import action_grid
from exod.bridges.simulator import Step
from exod.bridges.spaces import action_axes, native_action, observation_size, observation_vector
from exod.errors import InputError
from exod_protocol import Client, ClientError, Decision

Envs = VectorEnv[Any, Any, Any]


class VectorBridge:
    """Each environment is one of the streams `names`. `options` are those of `Client.open`."""

    def __init__(
        self,
        client: Client,
        envs: Envs,
        names: Sequence[str],
        *,
        levels: int | None = None,
        **options: Any,
    ) -> None:
        if envs.metadata.get("autoreset_mode") not in (None, AutoresetMode.NEXT_STEP):
            raise InputError("the vector environment must reset in the next step, as by default")
        if len(names) != envs.num_envs:
            raise InputError(f"expected {envs.num_envs} stream names, got {len(names)}")
        self.client, self.envs = client, envs
        self.actions = action_grid(action_axes(envs.single_action_space), levels)
        obs_dim = observation_size(envs.single_observation_space)
        self.streams = client.open_many(names, obs_dim, self.actions, **options)

    def steps(self, seed: int | None = None) -> Iterator[tuple[int, Step]]:
        """For ever: an environment's index, and a transition of it."""
        obs = self.vectors(self.envs.reset(seed=seed)[0])
        decisions = self.client.reset_many(self.streams, obs)
        while True:
            actions = [decision.action for decision in decisions]
            observations, rewards, terminated, truncated, info = self.envs.step(self.batch(actions))
            next_obs = self.vectors(observations)
            ends = rewards.tolist(), terminated.tolist(), truncated.tolist()
            outcomes = list(zip(next_obs, *ends, strict=True))
            decisions = self.send(actions, outcomes)
            for index, (after, reward, terminal, cut) in enumerate(outcomes):
                if actions[index] is not None:
                    truth = info["hidden"][index] if "hidden" in info else ()
                    step = (obs[index], actions[index], reward, after, terminal, cut)
                    yield index, Step(*step, truth, decisions[index])
            obs = next_obs

    def send(self, actions: list[Any], outcomes: list[Any]) -> list[Decision]:
        """An environment with no action had ended its episode, so this step was its reset."""
        calls = [
            stream.reset_call(outcome[0]) if action is None else stream.step_call(*outcome)
            for stream, action, outcome in zip(self.streams, actions, outcomes, strict=True)
        ]
        decisions = []
        for result in self.client.batch(calls):
            if isinstance(result, ClientError):
                raise result
            decisions.append(result)
        return decisions

    def batch(self, actions: list[Any]) -> Any:
        space = self.envs.single_action_space
        ignored = self.actions[0]
        native = [native_action(space, ignored if value is None else value) for value in actions]
        empty: Any = create_empty_array(space, len(native))
        return concatenate(space, native, empty)

    def vectors(self, observations: Any) -> list[list[float]]:
        space = self.envs.single_observation_space
        each = iterate(self.envs.observation_space, observations)
        return [observation_vector(space, observation).tolist() for observation in each]
