"""A Controller with named streams: the state that requests change, and that a journal rebuilds.

Nothing here reads a file or a clock, so the daemon, recovery and replay all get the same replies.
Requests arrive with their keys and `seq` checked. An InputError means that nothing has changed.
"""

from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

from exod.config import Settings, override
from exod.control.controller import Controller
from exod.control.decisions import Decision
from exod.control.samples import Sample
from exod.errors import InputError
from exod.numeric.saved import State
from exod.storage.journal import Record
from exod_protocol.messages import Message

# The settings that may change in a model's lifetime. The others shape what it has learned.
ACTION_LIMITS = ("max_exploration", "max_action_change")
UNUSED: State = {"pinned": [], "streams": [], "controller": None}


@dataclass(slots=True)
class Stream:
    name: str
    index: int  # in the Controller
    time: float  # of the last request that changed it
    closed: bool = False
    seq: int = 0
    request: Message | None = None  # the last reset or step; neither map is ever altered
    reply: Message | None = None

    def listing(self) -> list[Any]:
        return [self.name, self.index, self.time, self.closed, self.seq, self.request, self.reply]

    def advance(self, request: Message, decision: Decision, time: float) -> Message:
        action, probability, exo, exo_std, exo_epoch, drift, phase, value, value_std = decision
        self.seq += 1
        self.time = time
        self.request = request
        self.reply = reply = {
            "seq": self.seq,
            "action": action,
            "probability": probability,
            "exo": exo,
            "exo_std": exo_std,
            "exo_epoch": exo_epoch,
            "drift": drift,
            "phase": phase,
            "value": value,
            "value_std": value_std,
        }
        return reply


def blueprint(name: str, controller: Controller) -> State:
    """The state of a model like `controller` that has learned nothing, with every setting."""
    return {
        "name": name,
        "obs_dim": controller.obs_dim,
        "actions": controller.actions.spec,
        "seed": controller.seed,
        "settings": dict(vars(controller.settings)),
        **UNUSED,
    }


class Model:
    def __init__(self, state: State, executor: Executor | None = None) -> None:
        self.name: str = state["name"]
        self.pinned: list[str] = state["pinned"]  # action limits that an `open` has set
        self.streams = {listed[0]: Stream(*listed) for listed in state["streams"]}
        self.diverged = False  # whether a recomputed reply has differed from the journal's
        self._executor = executor
        self._build(state)

    @classmethod
    def new(cls, name: str, opening: Message, settings: Settings, executor: Executor) -> "Model":
        """The model that an `open` asks for, with no stream yet."""
        shape = {key: opening[key] for key in ("obs_dim", "actions")}
        chosen = {"name": name, "seed": opening.get("seed", 0), "settings": vars(settings)}
        return cls(shape | chosen | UNUSED, executor)

    def state(self) -> State:
        """A copy, which another thread may write out."""
        return blueprint(self.name, self.controller) | {
            "pinned": self.pinned,
            "streams": [stream.listing() for stream in self.streams.values()],
            "controller": self.controller.state(),
        }

    def decide(self, stream: Stream, request: Message, time: float) -> Message:
        """Apply a reset or a step."""
        get = request.get
        if request["op"] == "reset":
            decision = self.controller.reset(
                request["obs"], allowed=get("allowed"), stream=stream.index
            )
        else:
            decision = self.controller.step(
                request["next_obs"],
                get("reward"),
                get("terminated"),
                get("truncated"),
                obs=get("obs"),
                action=get("action"),
                allowed=get("allowed"),
                stream=stream.index,
            )
        return stream.advance(request, decision, time)

    def decide_all(
        self, streams: list[Stream], requests: list[Message], time: float
    ) -> list[Message | InputError]:
        """Apply resets and steps of different streams at once."""
        results = self.controller.step_batch(list(map(_sample, streams, requests)))
        return [
            result if isinstance(result, InputError) else stream.advance(request, result, time)
            for stream, request, result in zip(streams, requests, results, strict=True)
        ]

    def manage(self, request: Message, time: float) -> Message:
        """Apply an open, a configure, a close, or the daemon's own `limit`."""
        match request["op"]:
            case "open":
                return self._open(request, time)
            case "configure":
                return self._configure(request)
            case "close":
                return self._close(request)
        self._limit(request["settings"])
        return {}

    def in_force(self, stream: Stream) -> Message:
        return {
            "stream": stream.name,
            "model": self.name,
            "seq": stream.seq,
            "mode": self.controller.mode(stream.index),
            "frozen": self.controller.frozen,
            "settings": vars(self.controller.settings),
        }

    def redo(self, record: Record) -> list[Message]:
        """Apply a journal's record again. Returns the replies as computed now.

        They differ from the journal's only with another version, CPU or settings. The streams
        then go on from the replies that were really sent, and the actions really taken.
        """
        if record.request["op"] not in ("reset", "step", "batch"):
            return [self.manage(record.request, record.time)]
        exchanges = record.exchanges()
        streams = [self.streams[request["stream"]] for request, _ in exchanges]
        requests = [request for request, _ in exchanges]
        if self.diverged:
            requests = list(map(_with_action_taken, streams, requests))
        if record.request["op"] == "batch":
            results = self.decide_all(streams, requests, record.time)
        else:
            results = [self.decide(streams[0], requests[0], record.time)]
        replies = list(map(_applied, results))
        for stream, (request, reply) in zip(streams, exchanges, strict=True):
            self.diverged |= stream.reply != reply
            stream.request, stream.reply = request, reply
        return replies

    def _build(self, state: State) -> None:
        controller = Controller(
            state["obs_dim"],
            state["actions"],
            seed=state["seed"],
            settings=override(Settings(), state["settings"]),
            mode=None,
            executor=self._executor,
        )
        if state["controller"] is not None:
            controller.restore(state["controller"])
        self.controller = controller

    def _open(self, request: Message, time: float) -> Message:
        name, mode, settings = request["stream"], request.get("mode"), request.get("settings", {})
        limits = {key: settings[key] for key in ACTION_LIMITS if key in settings}
        self._limit(limits)
        if name not in self.streams:
            self.streams[name] = Stream(name, self.controller.add_stream(mode or "control"), time)
        elif mode:
            self.controller.set_mode(self.streams[name].index, mode)
        self.pinned = sorted({*self.pinned, *limits})
        stream = self.streams[name]
        stream.closed, stream.time = False, time
        return {
            "seq": stream.seq,
            "model": self.name,
            "mode": self.controller.mode(stream.index),
            "frozen": self.controller.frozen,
        }

    def _configure(self, request: Message) -> Message:
        stream = self.streams[request["stream"]]
        if "mode" in request:
            self.controller.set_mode(stream.index, request["mode"])
        if "frozen" in request:
            self.controller.frozen = request["frozen"]
        return self.in_force(stream)

    def _close(self, request: Message) -> Message:
        stream = self.streams[request["stream"]]
        stream.closed = True
        if request.get("delete"):
            self.controller.remove_stream(stream.index)
            del self.streams[stream.name]
        return closed_reply(request)

    def _limit(self, limits: Mapping[str, Any]) -> None:
        settings = self.controller.settings
        if any(getattr(settings, key) != value for key, value in limits.items()):
            self._build(self.state() | {"settings": vars(override(settings, limits))})


def closed_reply(request: Message) -> Message:
    return {"stream": request["stream"], "deleted": request.get("delete", False)}


def _sample(stream: Stream, request: Message) -> Sample:
    get = request.get
    if request["op"] == "reset":
        return Sample(
            stream.index, request["obs"], None, False, False, None, None, get("allowed"), True
        )
    return Sample(
        stream.index,
        request["next_obs"],
        get("reward"),
        get("terminated"),
        get("truncated"),
        get("obs"),
        get("action"),
        get("allowed"),
        False,
    )


def _with_action_taken(stream: Stream, request: Message) -> Message:
    if request["op"] == "step" and request.get("action") is None and stream.reply:
        return request | {"action": stream.reply["action"]}
    return request


def _applied(result: Message | InputError) -> Message:
    if isinstance(result, InputError):
        raise result
    return result
