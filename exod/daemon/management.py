"""The operations that manage streams: open, configure and close."""

from contextlib import suppress
from dataclasses import replace
from time import time
from typing import Any

from msgpack import packb

from exod.config import Settings, override
from exod.control.limits import require_reachable, unreachable
from exod.daemon.hosting.host import Host
from exod.daemon.hosting.hosted import Hosted
from exod.daemon.log import log
from exod.daemon.requests import checked_name
from exod.errors import InputError
from exod.plant.description import PlantDescription
from exod.policies.catalog import with_learner
from exod.storage.model_file import StoredStream
from exod.streams.model import ACTION_LIMITS, NamedModel, closed_reply
from exod_protocol.errors import Refused
from exod_protocol.messages import Message

CONFIGURED = "mode", "frozen", "objective", "force"


class Manager:
    """Requests arrive tidied. Each is checked in full before anything changes."""

    def __init__(self, host: Host, defaults: Settings) -> None:
        self.host, self.defaults = host, defaults
        self.directory = host.directory
        self.changed: set[Hosted] = set()  # models that may be due a checkpoint

    def locate(self, name: Any, *, closed_too: bool = False) -> tuple[Hosted, StoredStream]:
        owner = self.directory.owners.get(name) if type(name) is str else None
        hosted = self.host.loaded.get(owner) if owner else None
        if not hosted or not hosted.limits_checked:
            owner = self.directory.owner(checked_name("stream", name))
            hosted = self._find(owner) if owner else None
        if not hosted or name not in hosted.model.streams:
            raise Refused("unknown_stream", f"stream: there is no stream {name!r}; open it first")
        stream = hosted.model.streams[name]
        if stream.closed and not closed_too:
            raise Refused("unknown_stream", f"stream: {name!r} is closed; open it to resume")
        return hosted, stream

    def open(self, request: Message) -> Message:
        name = request["stream"]
        if (owner := self.directory.owner(name)) and not self._holds(owner, name):
            owner = None
        model: str = request.get("model") or owner or name
        if owner not in (None, model):
            raise Refused("mismatch", f"model: {name!r} belongs to {owner!r}, got {model!r}")
        hosted = self._find(model)
        if hosted:
            _require_match(hosted.model, request)
            known = hosted.model.streams.get(name)
            if mode := request.get("mode", None if known else "control"):
                hosted.model.controller.require_ready(known.index if known else None, mode)
        if not owner:
            self._require_place()
        reply = self._apply(hosted, request) if hosted else self._open_first(model, request)
        if not owner:
            self.directory.add(name, model)
            log("stream_opened", stream=name, model=model, mode=reply["mode"])
        return reply

    def configure(self, request: Message) -> Message:
        hosted, stream = self.locate(request["stream"])
        changes = {key: request[key] for key in CONFIGURED if key in request}
        if not changes:
            return hosted.model.in_force(stream)
        controller = hosted.model.controller
        if "objective" in request:
            if not controller.plant.objective:
                raise InputError("objective: the model has none to change; `open` gives it one")
            _require_same_targets(hosted.model, controller.plant.restated(request))
        if "mode" in request and not request.get("force"):
            controller.require_ready(stream.index, request["mode"])
        reply = self._apply(hosted, request)
        log("stream_configured", stream=stream.name, model=hosted.model.name, **changes)
        return reply

    def close(self, request: Message) -> Message:
        name, delete = request["stream"], request.get("delete", False)
        if delete and self._deleted_with_its_model(name):
            return closed_reply(request)
        hosted, _ = self.locate(name, closed_too=True)
        reply = self._apply(hosted, request)
        if delete:
            self.directory.remove(name)
            with suppress(OSError):  # the next load puts the roster right
                hosted.amend_roster(name, present=False)
        log("stream_deleted" if delete else "stream_closed", stream=name, model=hosted.model.name)
        return reply

    def _find(self, model: str) -> Hosted | None:
        hosted = self.host.find(model)
        if hosted and not hosted.limits_checked:
            self._impose_limits(hosted)
            hosted.limits_checked = True
            controller = hosted.model.controller
            if problem := unreachable(controller.actions, controller.settings.max_action_change):
                log("action_held", "warning", model=model, detail=f"max_action_change: {problem}")
        return hosted

    def _impose_limits(self, hosted: Hosted) -> None:
        """The daemon's action limits bind older models too, unless an `open` has set its own."""
        settings, usual = hosted.model.controller.settings, Settings()
        limits = {
            key: limit
            for key in ACTION_LIMITS
            if key not in hosted.model.pinned
            and (limit := getattr(self.defaults, key))
            not in (getattr(settings, key), getattr(usual, key))
        }
        if limits:
            self._apply(hosted, {"op": "limit", "settings": limits})
            log("model_limited", model=hosted.model.name, **limits)

    def _holds(self, model: str, stream: str) -> bool:
        hosted = self._find(model)
        return hosted is not None and stream in hosted.model.streams

    def _require_place(self) -> None:
        self.host.require_memory()
        if len(self.directory.owners) >= (limit := self.host.settings.max_streams):
            message = f"the daemon holds its max_streams of {limit}; close some with delete"
            raise Refused("limit", message)

    def _open_first(self, name: str, request: Message) -> Message:
        settings = override(self.defaults, request.get("settings", {}))
        self.host.make_room()
        hosted = self.host.create(NamedModel.new(name, request, settings, self.host.fits))
        try:
            return self._apply(hosted, request)
        except Refused, InputError:
            self.host.delete(name)
            raise

    def _deleted_with_its_model(self, name: str) -> bool:
        """A model goes with its last stream if they share a name. It need not even load."""
        if (self.directory.owner(name) or name) != name:
            return False
        try:
            alone = self._holds(name, name) and len(self.directory.models[name]) == 1
        except Refused as refusal:
            if refusal.code == "wrong_shard":
                raise
            alone = self.directory.models.get(name, set()) <= {name}
        if alone:
            self.host.delete(name)
        return alone

    def _apply(self, hosted: Hosted, request: Message) -> Message:
        if hosted.short_of:
            self.host.require_room(hosted)
        now = time()
        try:
            if request["op"] == "open" and request["stream"] not in hosted.model.streams:
                hosted.amend_roster(request["stream"], present=True)
            reply = hosted.model.manage(request, now)
            hosted.record(now, packb(request), packb(reply))
        except InputError:
            raise
        except Exception as error:
            raise self.host.abandon(hosted, error) from None
        self.changed.add(hosted)
        return reply


def _require_match(model: NamedModel, request: Message) -> None:
    controller, changes = model.controller, request.get("settings")
    # The old names and targets might not fit another size, which is the mismatch to report.
    bare = PlantDescription.of(request["obs_dim"], request["actions"])
    difference = replace(controller.plant, inputs=()).difference(bare)
    plant = bare if difference else controller.plant.restated(request)
    if difference := difference or controller.plant.difference(plant):
        raise _mismatch(model, *difference)
    _require_same_targets(model, plant)
    if changes:
        have, wanted = (
            vars(controller.settings),
            vars(with_learner(override(controller.settings, changes), plant)),
        )
        for key in changes:
            if have[key] != wanted[key] and key not in ACTION_LIMITS:
                raise _mismatch(model, f"settings.{key}", repr(have[key]), repr(wanted[key]))
        if have["max_action_change"] != wanted["max_action_change"]:
            require_reachable(controller.actions, wanted["max_action_change"])


def _require_same_targets(model: NamedModel, plant: PlantDescription) -> None:
    if (targets := model.controller.plant.targets) not in ([], plant.targets):
        raise _mismatch(model, "objective.targets", str(targets), str(plant.targets))


def _mismatch(model: NamedModel, key: str, expected: str, got: str) -> Refused:
    return Refused(
        "mismatch",
        f"{key}: the model {model.name!r} has {expected}, got {got}; "
        "use another name to start afresh",
    )
