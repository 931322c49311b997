"""Answers one simulation's messages. It knows no socket."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from exod.bridges.grid import action_grid
from exod.bridges.ns3.schema import REASON_GAME_OVER, decode, encode
from exod.bridges.ns3.values import read_action_space, read_observation, write_action
from exod.errors import InputError
from exod_protocol import Stream

# Given the observation's size and the actions, starts or resumes the stream.
Opener = Callable[[int, list[Any]], Stream]

ACCEPT = encode("Acknowledgement", done=True)
DECLINE = encode("Acknowledgement", done=True, stop=True)
STOP = encode("Action", stop=True)


def as_greeting(message: bytes) -> Any:
    """The greeting, or None. A state's fields have other wire types, so it reads as empty."""
    try:
        greeting = decode("Greeting", message)
    except InputError:
        return None
    return greeting if greeting.process or greeting.HasField("action_space") else None


@dataclass
class Outcome:
    steps: int = 0
    reward: float = 0.0
    problem: str | None = None


class Simulation:
    """One process of the simulation, which is one episode of the stream."""

    def __init__(self, greeting: Any, open_stream: Opener, levels: int | None) -> None:
        self.space = read_action_space(greeting.action_space)
        self.actions = action_grid(self.space.axes, levels)
        self.open_stream = open_stream
        self.stream: Stream | None = None
        self.action: dict[str, Any] | None = None
        self.outcome = Outcome()
        self.over = False

    def answer(self, message: bytes) -> bytes:
        state = decode("State", message)
        self.over = state.game_over
        if self.stream is not None:
            self.step(self.stream, state)
        elif not self.over:
            obs = read_observation(state.observation)
            self.stream = self.open_stream(len(obs), self.actions)
            self.choose(self.stream.reset(obs).action)
        return encode("Action", action=self.action, stop=self.over)

    def step(self, stream: Stream, state: Any) -> None:
        terminated = self.over and state.reason == REASON_GAME_OVER
        truncated = self.over and not terminated
        obs = read_observation(state.observation)
        decision = stream.step(obs, state.reward, terminated, truncated)
        self.outcome.steps += 1
        self.outcome.reward += state.reward
        if not self.over:
            self.choose(decision.action)

    def choose(self, value: Any) -> None:
        self.action = write_action(self.space, iter(np.ravel(value).tolist()))
