"""Answers one simulation's messages. It knows no socket."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from exod.bridges.grid import action_grid
from exod.bridges.ns3.flows import identity_column
from exod.bridges.ns3.schema import REASON_GAME_OVER, decode, encode
from exod.bridges.ns3.values import bounded_axes, read_action_space, read_observation, write_action
from exod.errors import InputError
from exod_protocol import Stream

# Given a flow's ID or None, the observation's size and the actions, starts or resumes its stream.
Opener = Callable[[int | None, int, list[Any]], Stream]

MAX_FLOWS = 1024
INSPECTED_STATES = 400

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


@dataclass(frozen=True, kw_only=True)
class AgentOptions:
    levels: int | None = None
    bounds: Sequence[tuple[float, float]] = ()
    split_by: int | None = None  # the observed column that names the flow
    dropped: Collection[int] = ()


@dataclass
class Outcome:
    steps: int = 0
    reward: float = 0.0
    problem: str | None = None


class Simulation:
    """One process of the simulation, which is one episode of each flow's stream."""

    def __init__(
        self, greeting: Any, open_stream: Opener, options: AgentOptions, warn: Callable[[str], None]
    ) -> None:
        self.space = read_action_space(greeting.action_space)
        self.actions = action_grid(bounded_axes(self.space, options.bounds), options.levels)
        self.open_stream, self.options, self.warn = open_stream, options, warn
        self.flows: dict[int | None, Stream] = {}
        self.last_flow: int | None = None
        self.last_obs: list[float] = []
        self.inspected: list[list[float]] = []
        self.action: dict[str, Any] | None = None
        self.outcome = Outcome()
        self.over = False

    def answer(self, message: bytes) -> bytes:
        state = decode("State", message)
        self.over = state.game_over
        unobserved = self.over and not state.observation.kind
        obs = [] if unobserved else read_observation(state.observation)
        if self.over and len(obs) < max(len(self.last_obs), 1):
            self.end_unobserved(state)
        else:
            self.observe(obs, state)
        if self.over or len(self.inspected) == INSPECTED_STATES:
            self.look_for_flows()
        return encode("Action", action=self.action, stop=self.over)

    def observe(self, obs: list[float], state: Any) -> None:
        flow, kept = self.flow_of(obs), self.kept(obs)
        if flow in self.flows:
            self.step(self.flows[flow], kept, state)
        elif not self.over:
            if len(self.flows) == MAX_FLOWS:
                raise InputError(f"--split-by: that column has over {MAX_FLOWS} values in one run")
            self.flows[flow] = self.open_stream(flow, len(kept), self.actions)
            self.choose(self.flows[flow].reset(kept).action)
        if flow is None and self.outcome.steps < INSPECTED_STATES:
            self.inspected.append(obs)
        self.last_flow, self.last_obs = flow, obs

    def end_unobserved(self, state: Any) -> None:
        """A simulation may clear its observation before it ends.

        After a game over nothing depends on o′, and the reward counts. Otherwise there was no step.
        """
        if state.reason == REASON_GAME_OVER and self.flows:
            self.step(self.flows[self.last_flow], self.kept(self.last_obs), state)

    def flow_of(self, obs: list[float]) -> int | None:
        column = self.options.split_by
        if (last := max([column or 0, *self.options.dropped])) >= len(obs):
            raise InputError(f"the observation has {len(obs)} values, so no column {last}")
        if column is not None and not obs[column].is_integer():
            raise InputError(
                f"--split-by: expected whole numbers in that column, got {obs[column]}"
            )
        return None if column is None else int(obs[column])

    def kept(self, obs: list[float]) -> list[float]:
        split_by, dropped = self.options.split_by, self.options.dropped
        return [x for column, x in enumerate(obs) if column != split_by and column not in dropped]

    def step(self, stream: Stream, obs: list[float], state: Any) -> None:
        terminated = self.over and state.reason == REASON_GAME_OVER
        decision = stream.step(obs, state.reward, terminated, self.over and not terminated)
        self.outcome.steps += 1
        self.outcome.reward += state.reward
        if not self.over:
            self.choose(decision.action)

    def choose(self, value: Any) -> None:
        self.action = write_action(self.space, iter(np.ravel(value).tolist()))

    def look_for_flows(self) -> None:
        inspected, self.inspected = self.inspected, []
        if inspected and (column := identity_column(np.array(inspected))) is not None:
            self.warn(
                f"observed column {column} looks like the ID of a flow. If it is, exod is joining "
                f"one flow's observation to another's: run the bridge with --split-by {column}"
            )
