"""Requests and replies, turned into a trace and its decisions."""

import math
from typing import Any, NamedTuple

import numpy as np

from exod.control.decisions import Decisions
from exod.estimation.estimates import COUNT, DRIFT, EPOCH, ESTIMATE_WIDTH, MEAN, ONLINE, STD
from exod.numeric.saved import State
from exod.policies.sources import SOURCES
from exod.storage.journal import Record
from exod.traces import Trace
from exod.traces.roles import Roles
from exod.traces.rows import Rows
from exod.traces.spool import Spool
from exod_protocol.messages import Message, given

CHUNK_CELLS = 1 << 17
STEP_EXTRAS = "allowed", "setpoints", "fallback"  # keys of a step that have no column


class LoggedStep(NamedTuple):
    """One step, with what its request left to be understood filled in."""

    time: float
    stream: int
    obs: Any
    action: Any
    request: Message
    reply: Message
    events: list[Message]  # the stream's other requests since its last step


class Transcript:
    """Collects the steps of one of a model's streams, or of all, from the model's first record."""

    def __init__(self, name: str, start: State | None, only: str | None) -> None:
        self.only = only
        self.obs_dim = self.action_dim = 0  # until the first step shows them
        self.trace = Trace(name, journal_roles(0, 0), dated=True)
        self.losses: list[str] = []
        self.logged: Spool[Decisions] = Spool()
        self.extras: Spool[list[tuple[int, list[Message]]]] = Spool()  # each step's seq and events
        self.hidden = 0
        self.numbers: dict[str, int] = {}
        self.events: dict[str, list[Message]] = {}
        streams = start["streams"] if start else []
        self.last = {s["name"]: (s["request"] or {}, s["reply"] or {}) for s in streams}
        self.steps: list[LoggedStep] = []

    def add(self, record: Record) -> list[int]:
        """Returns the places, among the record's requests, of those that became transitions."""
        places = []
        for place, (request, reply) in enumerate(record.exchanges()):
            name: Any = request.get("stream", self.only)  # a change of limits names no stream
            if self.only not in (None, name):
                continue
            if request["op"] in ("reset", "step") and not self.can_follow(name, request, reply):
                self.last[name] = request, reply
                continue
            if request["op"] == "step":
                self.steps.append(self.step(record.time, name, request, reply))
                places.append(place)
            elif name is not None:
                self.events.setdefault(name, []).append(request)
            if request["op"] in ("reset", "step"):
                self.last[name] = request, reply
        return places

    def can_follow(self, name: str, request: Message, reply: Message) -> bool:
        """After a gap, a step is lost too if it leaves out what came before. Notes any loss."""
        seq, last = reply.get("seq"), self.last.get(name, ({}, {}))[1].get("seq")
        # An exported table has no replies to resets, and gives every step whole.
        if seq is None or seq - 1 == last:
            return True
        whole = request["op"] == "reset" or None not in (request.get("obs"), request.get("action"))
        first, end = seq if last is None else last + 1, seq - whole
        if first <= end:
            which = f"seq {first:,} to {end:,}" if first < end else f"seq {first:,}"
            self.losses.append(f"The stream {name!r} lacks {which}.")
        return whole

    def step(self, time: float, name: str, request: Message, reply: Message) -> LoggedStep:
        asked, answered = self.last.get(name, ({}, {}))
        obs, action = request.get("obs"), request.get("action")
        events = self.events.pop(name, [])
        extras = given(**{key: request.get(key) for key in STEP_EXTRAS})
        if extras.get("setpoints") == asked.get("setpoints"):
            extras.pop("setpoints", None)
        if extras:
            events.append({"op": "step", **extras})
        return LoggedStep(
            time,
            self.numbers.setdefault(name, len(self.numbers)),
            asked.get("next_obs", asked.get("obs")) if obs is None else obs,
            answered["action"] if action is None else action,
            request,
            reply,
            events,
        )

    def is_full(self) -> bool:
        return len(self.steps) * (self.obs_dim + 8) >= CHUNK_CELLS

    def flush(self) -> None:
        steps, self.steps = self.steps, []
        if not steps:
            return
        if not self.obs_dim:
            self.obs_dim, self.action_dim = len(flat(steps[0].obs)), len(flat(steps[0].action))
            self.trace.roles = journal_roles(self.obs_dim, self.action_dim)
        rows, counts = self.rows(steps), self.trace.counts
        self.trace.transitions.append(rows)
        self.trace.streams = list(self.numbers)
        counts.rows = counts.transitions = counts.transitions + len(steps)
        counts.episode_ends += int((rows.terminated | rows.truncated).sum())
        counts.unrewarded += int(np.isnan(rows.reward).sum())
        self.logged.append(
            as_decisions([step.reply for step in steps], self.obs_dim, self.action_dim)
        )
        self.extras.append([(step.reply["seq"], step.events) for step in steps])
        self.hidden = max(self.hidden, *(len(step.reply["exo"]) for step in steps))

    def rows(self, steps: list[LoggedStep]) -> Rows:
        def sent(key: str, width: int, default: float = 0.0) -> Any:
            return matrix([step.request.get(key) for step in steps], width, default)

        return Rows(
            row=self.trace.counts.rows + 1 + np.arange(len(steps)),
            stream=np.array([step.stream for step in steps]),
            episode=np.zeros(len(steps), np.int64),
            time=np.array([step.time for step in steps]),
            obs=matrix([step.obs for step in steps], self.obs_dim),
            action=matrix([step.action for step in steps], self.action_dim),
            reward=sent("reward", 1, math.nan)[:, 0],
            next_obs=sent("next_obs", self.obs_dim),
            terminated=sent("terminated", 1)[:, 0] != 0,
            truncated=sent("truncated", 1)[:, 0] != 0,
            truth=np.empty((len(steps), 0)),
            setpoints=np.empty((len(steps), 0)),
        )


def journal_roles(obs_dim: int, action_dim: int) -> Roles:
    return Roles(
        obs=[f"obs_{place}" for place in range(obs_dim)],
        next_obs=[f"next_obs_{place}" for place in range(obs_dim)],
        action=[f"action_{place}" for place in range(action_dim)],
        reward=["reward"],
        episode=[],
        terminated=["terminated"],
        truncated=["truncated"],
        stream=["stream"],
        time=["time"],
        truth=[],
    )


def matrix(values: list[Any], width: int, default: float = math.nan) -> Any:
    """One row for each value, in any of the forms in which the protocol takes a vector."""
    blank = default if width == 1 else [default] * width
    values = [blank if value is None else value for value in values]
    try:
        return np.array(values, np.float64).reshape(len(values), width)
    except ValueError:
        return np.array(list(map(flat, values)), np.float64)


def flat(value: Any) -> Any:
    return np.hstack([*np.array(value, object).flat])


def as_decisions(replies: list[Message], obs_dim: int, action_dim: int) -> Decisions:
    """A reply has no prediction errors, so those are left 0."""
    estimates = np.zeros((len(replies), ESTIMATE_WIDTH))
    suspect = np.zeros((len(replies), obs_dim), np.bool_)
    for estimate, flags, reply in zip(estimates, suspect, replies, strict=True):
        if places := reply.get("suspect"):
            flags[places] = True
        if count := len(reply["exo"]):
            estimate[MEAN : MEAN + count] = reply["exo"]
            estimate[STD : STD + count] = reply["exo_std"]
        estimate[COUNT], estimate[EPOCH] = count, reply["exo_epoch"]
        estimate[DRIFT], estimate[ONLINE] = reply["drift"], reply["phase"] == "online"
    probability, value, value_std = (
        matrix([reply.get(key) for reply in replies], 1)[:, 0]
        for key in ("probability", "value", "value_std")
    )
    return Decisions(
        estimates,
        matrix([reply["action"] for reply in replies], action_dim),
        probability,
        value,
        value_std,
        suspect,
        np.array([SOURCES.index(reply.get("source") or "policy") for reply in replies], np.uint8),
    )
