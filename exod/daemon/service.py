"""The protocol, with no socket: a request's bytes in, a reply's bytes out.

A change is in the journal before `handle` returns. All that can wait is left to `follow_up`,
which the server calls once the reply is on its way.
"""

import traceback
from collections.abc import Callable
from time import perf_counter, time

from msgpack import Packer, packb

from exod.config import Settings
from exod.daemon.batch import Batch
from exod.daemon.host import Host, storage_refusal
from exod.daemon.hosted import Hosted
from exod.daemon.log import log
from exod.daemon.management import Manager
from exod.daemon.requests import SAMPLES, decode, operation, refusal_for, repeated_reply, tidied
from exod.daemon.status import Status
from exod.daemon.tally import Tally
from exod.daemon.wait import Wait
from exod.errors import InputError
from exod.storage.model import Stream
from exod_protocol.errors import Refused
from exod_protocol.messages import Message

Publish = Callable[[list[Message], list[Message]], None]


class Service:
    def __init__(self, host: Host, defaults: Settings) -> None:
        self.host = host
        self.tally = Tally()
        self.status = Status(host, self.tally)
        self._manager = Manager(host, defaults)
        self._pack = Packer().pack
        self._decided: list[tuple[Hosted, list[Message], list[Message]]] = []

    def handle(self, payload: bytes, resume: Callable[[], bytes] | None = None) -> bytes:
        """The reply. Raises Wait, and nothing else."""
        try:
            if resume:
                return resume()
            request = decode(payload)
            op = operation(request)
            if op in SAMPLES:
                return self._decide(request, payload)
            if op == "batch":
                return Batch(self, request["requests"]).run()
            return packb(self.answer(request))
        except Wait:
            raise
        except Exception as error:
            return packb(self.refuse(error))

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

    def answer(self, request: Message) -> Message:
        """The reply to anything but a reset, a step or a batch."""
        request = tidied(request)
        match request["op"]:
            case "open":
                return self._manager.open(request)
            case "configure":
                return self._manager.configure(request)
            case "close":
                return self._manager.close(request)
            case "status" if "stream" in request:
                return self.status.of_one(*self._manager.locate(request["stream"], closed_too=True))
            case "status":
                return self.status.of_all(request.get("limit"))
        return self.status.ping()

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

    def _decide(self, request: Message, payload: bytes) -> bytes:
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
        self, hosted: Hosted, streams: list[Stream], requests: list[Message]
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
            hosted.model.controller.learn()
            hosted.unsaved_seconds += seconds + perf_counter() - started
            hosted.checkpoint_if_due(self.host.settings.checkpoint_every)
        except Exception as error:
            self.host.abandon(hosted, error)
