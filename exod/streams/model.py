"""A Controller with named streams: the state that requests change, and that a journal rebuilds.

Nothing here reads a file or a clock, so the daemon, recovery and replay all get the same replies.
Requests arrive with their keys and `seq` checked. An InputError means that nothing has changed.
"""

import math
from collections.abc import Mapping
from concurrent.futures import Executor
from typing import Any, Self

import msgspec

from exod.config import Settings, override
from exod.control.decisions import Decision
from exod.control.limits import require_reachable
from exod.control.stored import stored_meaning
from exod.errors import InputError
from exod.numeric.saved import State, require
from exod.plant.actions import as_float32
from exod.plant.description import KEYS, PlantDescription
from exod.plant.samples import Sample
from exod.plant.values import vector
from exod.storage.journal import Record
from exod.storage.model_file import StoredStream, blueprint, checked
from exod.storage.transfer import build_controller
from exod_protocol.messages import Message

# The settings that may change in a model's lifetime. The others shape what it has learned.
ACTION_LIMITS = (
    "max_exploration",
    "max_action_change",
    "max_departure",
    "test_signal",
    "smoothness",
)
# Estimates that another CPU computes agree far more closely than this.
SAME_ESTIMATE = 1e-3


class NamedModel:
    def __init__(self, state: State, executor: Executor | None = None) -> None:
        stored = checked(state)
        self.name, self.pinned = stored.name, stored.pinned
        self.streams = {stream.name: stream for stream in stored.streams}
        self.controller, refitted = build_controller(stored, executor)
        self.upgrades = [f"the {part} was refitted" for part in refitted]
        self.diverged = False  # a recomputed reply has differed from the journal's
        self._estimate_diverged = False
        self._stored_meaning = stored_meaning(stored.controller)
        self._executor = executor
        indexes = sorted(stream.index for stream in stored.streams)
        matches = indexes == self.controller.streams.open() and len(indexes) == len(self.streams)
        require(matches, "streams", "one name for each of the controller's streams")

    @classmethod
    def new(cls, name: str, opening: Message, settings: Settings, executor: Executor) -> Self:
        """The model that an `open` asks for, with no stream yet."""
        plant = PlantDescription.of(**{key: opening.get(key) for key in KEYS})
        require_reachable(plant.actions, settings.max_action_change)
        return cls(blueprint(name, plant, opening.get("seed", 0), settings), executor)

    def blueprint(self) -> State:
        controller = self.controller
        return blueprint(self.name, controller.plant, controller.seed, controller.settings)

    def state(self) -> State:
        """A copy, which another thread may write out."""
        return self.blueprint() | {
            "pinned": self.pinned,
            "streams": list(map(msgspec.structs.asdict, self.streams.values())),
            "controller": self.controller.state(),
        }

    def decide(self, stream: StoredStream, request: Message, time: float) -> Message:
        """Apply a reset or a step."""
        return _advance(stream, request, self.controller.decide(_sample(stream, request)), time)

    def decide_all(
        self, streams: list[StoredStream], requests: list[Message], time: float
    ) -> list[Message | InputError]:
        """Apply resets and steps of different streams at once."""
        samples = map(Sample._make, map(_sample, streams, requests, strict=True))
        results = self.controller.step_batch(list(samples))
        return [
            result if isinstance(result, InputError) else _advance(stream, request, result, time)
            for stream, request, result in zip(streams, requests, results, strict=True)
        ]

    def manage(self, request: Message, time: float) -> Message:
        """Apply an open, a configure, a close, or the daemon's own `limit`.

        A handover is not refused here, so that one which was once made can always be redone.
        """
        match request["op"]:
            case "open":
                return self._open(request, time)
            case "configure":
                return self._configure(request)
            case "close":
                return self._close(request)
        self._limit(request["settings"])
        return {}

    def in_force(self, stream: StoredStream) -> Message:
        return {
            "stream": stream.name,
            "model": self.name,
            "seq": stream.seq,
            "mode": self.controller.mode(stream.index),
            "frozen": self.controller.frozen,
            "settings": vars(self.controller.settings),
            "objective": self.controller.plant.listing().get("objective"),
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
        requests = [self._as_first_read(request) for request, _ in exchanges]
        if record.request["op"] == "batch":
            results = self.decide_all(streams, requests, record.time)
        else:
            results = [self.decide(streams[0], requests[0], record.time)]
        replies = list(map(_applied, results))
        for stream, (request, reply) in zip(streams, exchanges, strict=True):
            if not stream.reply or any(stream.reply.get(key) != reply[key] for key in reply):
                self._diverge(stream, reply)
            stream.request, stream.reply = request, reply
        return replies

    def finish_redoing(self) -> None:
        """If the journal's estimates took on a scale that no checkpoint holds, raise the epoch."""
        sent = [stream.reply for stream in self.streams.values() if stream.reply]
        epoch = max((reply["exo_epoch"] for reply in sent), default=0)
        values = max((len(reply["exo"]) for reply in sent), default=0)
        stored = self._stored_meaning
        if self._estimate_diverged and (epoch > stored.epoch or values > stored.values):
            self.controller.start_epoch(epoch + 1, values)

    def _as_first_read(self, request: Message) -> Message:
        """Journals of format 1 may hold booleans and repeats in `allowed`, taken as values."""
        if (allowed := request.get("allowed")) is None:
            return request
        items = allowed if isinstance(allowed, list) else [allowed]
        dim = self.controller.actions.dim
        distinct = {as_float32(vector("allowed", item, dim)) for item in items}
        return request | {"allowed": list(distinct)}

    def _diverge(self, stream: StoredStream, sent: Message) -> None:
        self.diverged = True
        if sent.get("action") is not None:
            self.controller.replace_choice(stream.index, sent["action"], sent.get("probability"))
        if not self._estimate_diverged and stream.reply and sent:
            ours, theirs = ([reply["exo_epoch"], *reply["exo"]] for reply in (stream.reply, sent))
            agree = len(ours) == len(theirs) and math.dist(ours, theirs) < SAME_ESTIMATE
            self._estimate_diverged = not agree

    def _open(self, request: Message, time: float) -> Message:
        name, mode, settings = request["stream"], request.get("mode"), request.get("settings", {})
        limits = {key: settings[key] for key in ACTION_LIMITS if key in settings}
        self._limit(limits)
        self._restate(request)
        if name not in self.streams:
            self.streams[name] = StoredStream(
                name, self.controller.add_stream(mode or "control", force=True), time
            )
        elif mode:
            self.controller.set_mode(self.streams[name].index, mode, force=True)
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
        self._restate(request)
        if "mode" in request:
            self.controller.set_mode(stream.index, request["mode"], force=True)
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

    def _restate(self, request: Message) -> None:
        if (plant := self.controller.plant.restated(request)) != self.controller.plant:
            self._rebuild(plant=plant.listing())

    def _limit(self, limits: Mapping[str, Any]) -> None:
        settings = self.controller.settings
        if any(getattr(settings, key) != value for key, value in limits.items()):
            self._rebuild(settings=vars(override(settings, limits)))

    def _rebuild(self, **changes: Any) -> None:
        self.controller = build_controller(checked(self.state() | changes), self._executor)[0]


def _advance(stream: StoredStream, request: Message, decision: Decision, time: float) -> Message:
    stream.seq += 1
    stream.time, stream.request = time, request
    stream.reply = reply = {"seq": stream.seq, **decision._asdict()}
    return reply


def closed_reply(request: Message) -> Message:
    return {"stream": request["stream"], "deleted": request.get("delete", False)}


def _sample(stream: StoredStream, request: Message) -> Any:
    """The fields of a Sample, which is slower to build than a tuple."""
    get, is_reset = request.get, request["op"] == "reset"
    return (
        stream.index,
        request["obs" if is_reset else "next_obs"],
        get("reward"),
        get("terminated"),
        get("truncated"),
        None if is_reset else get("obs"),
        get("action"),
        get("allowed"),
        is_reset,
        get("setpoints"),
        get("fallback"),
    )


def _applied(result: Message | InputError) -> Message:
    if isinstance(result, InputError):
        raise result
    return result
