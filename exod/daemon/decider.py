"""Resets and steps: applied and journalled before the reply, and learned from after it."""

import traceback
from collections.abc import Callable
from time import perf_counter, time

from msgpack import Packer, packb

from exod.daemon.hosting.host import Host, storage_refusal
from exod.daemon.hosting.hosted import Hosted
from exod.daemon.hosting.wait import Wait
from exod.daemon.log import log
from exod.daemon.management import Manager
from exod.daemon.monitoring.tally import Tally
from exod.daemon.requests import refusal_for, repeated_reply
from exod.errors import InputError
from exod.storage.model_file import StoredStream
from exod_protocol.errors import Refused
from exod_protocol.messages import Message

Publish = Callable[[list[Message], list[Message]], None]


class Decider:
    def __init__(self, host: Host, manager: Manager, tally: Tally) -> None:
        self.host, self.tally, self._manager = host, tally, manager
        self._pack = Packer().pack
        self._decided: list[tuple[Hosted, list[Message], list[Message]]] = []

    def follow_up(self, publish: Publish, seconds: float, waited: float = 0.0) -> None:
        """Publish, learn and checkpoint. The request took `seconds`, after it had `waited`."""
        decided, self._decided = self._decided, []
        for _, requests, replies in decided:
            publish(requests, replies)
            self.tally.decisions += len(replies)
        for hosted, _, _ in decided:
            hosted.replies += 1
            hosted.reply_seconds += waited + seconds
            self._catch_up(hosted, seconds / len(decided))
        while self._manager.changed:
            self._catch_up(self._manager.changed.pop(), 0.0)

    def refuse(self, error: Exception) -> Message:
        if isinstance(error, OSError):
            error = storage_refusal(error)
        elif not isinstance(error, Refused | InputError):
            log("request_failed", "error", trace="".join(traceback.format_exception(error)))
            error = Refused("internal", f"the request failed: {error!r:.200}")
        refusal = refusal_for(error)
        self.tally.refusals[refusal.code] += 1
        return refusal.reply()

    def decide_all(self, requests: list[Message]) -> list[Message]:
        """The replies to resets and steps of one model's streams, taken as one batch."""
        replies: list[Message] = [{}] * len(requests)
        places, streams, hosted = [], [], None
        for place, request in enumerate(requests):
            try:
                stream = hosted and hosted.model.streams.get(request["stream"])
                if not stream or stream.closed:
                    found, stream = self._manager.locate(request["stream"])
                    if hosted not in (None, found):
                        raise Refused("busy", "stream: it changed its model while the batch waited")
                    hosted = found
                if reply := repeated_reply(stream, request):
                    replies[place] = reply
                else:
                    places.append(place)
                    streams.append(stream)
            except (Refused, InputError) as error:
                replies[place] = self.refuse(error)
        if hosted and places:
            fresh = self._decide_together(hosted, streams, [requests[place] for place in places])
            for place, reply in zip(places, fresh, strict=True):
                replies[place] = reply
        return replies

    def decide(self, request: Message, payload: bytes) -> bytes:
        hosted, stream = self._manager.locate(request["stream"])
        if reply := repeated_reply(stream, request):
            return packb(reply)
        self._require_ready(hosted, 1)
        now = time()
        try:
            reply = hosted.model.decide(stream, request, now)
            encoded = self._pack(reply)
            hosted.record(now, payload, encoded)
        except InputError:
            raise
        except Exception as error:
            raise self.host.abandon(hosted, error) from None
        self._decided.append((hosted, [request], [reply]))
        return encoded

    def _decide_together(
        self, hosted: Hosted, streams: list[StoredStream], requests: list[Message]
    ) -> list[Message]:
        try:
            self._require_ready(hosted, len(requests))
        except Refused as refusal:
            return [self.refuse(refusal) for _ in requests]
        now = time()
        try:
            results = hosted.model.decide_all(streams, requests, now)
            replies = [result for result in results if isinstance(result, dict)]
            taken = [ask for ask, got in zip(requests, results, strict=True) if type(got) is dict]
            if taken:
                batch = packb({"op": "batch", "requests": taken})
                hosted.record(now, batch, packb({"replies": replies}))
        except Exception as error:
            failure = self.host.abandon(hosted, error)
            return [self.refuse(failure) for _ in requests]
        self._decided.append((hosted, taken, replies))
        return [result if isinstance(result, dict) else self.refuse(result) for result in results]

    def _require_ready(self, hosted: Hosted, samples: int) -> None:
        if fit := hosted.model.controller.waiting(samples):
            raise Wait(fit)
        if hosted.short_of:
            self.host.require_room(hosted)

    def _catch_up(self, hosted: Hosted, seconds: float) -> None:
        if self.host.loaded.get(hosted.model.name) is not hosted:
            return
        started = perf_counter()
        try:
            controller = hosted.model.controller
            controller.learn()
            while controller.failed_fits:
                self.tally.failed_fits += 1
                failure = controller.failed_fits.popleft()
                log("fit_failed", "error", model=hosted.model.name, **failure._asdict())
            while controller.notices:
                event, index, detail = controller.notices.popleft()
                names = (one.name for one in hosted.model.streams.values() if one.index == index)
                stream = next(names, None)
                log(event, "warning", model=hosted.model.name, stream=stream, detail=detail)
            hosted.unsaved_seconds += seconds + perf_counter() - started
            hosted.checkpoint_if_due(self.host.settings.checkpoint_every)
        except Exception as error:
            self.host.abandon(hosted, error)
