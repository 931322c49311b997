"""The protocol, with no socket: a request's bytes in, a reply's bytes out.

A change is in the journal before `handle` returns. All that can wait is left to `follow_up`,
which the server calls once the reply is on its way.
"""

from collections.abc import Callable

from msgpack import packb

from exod.config import Settings
from exod.daemon.batch import Batch
from exod.daemon.decider import Decider
from exod.daemon.hosting.host import Host
from exod.daemon.hosting.wait import Wait
from exod.daemon.management import Manager
from exod.daemon.monitoring.status import Status
from exod.daemon.monitoring.tally import Tally
from exod.daemon.operations import operation
from exod.daemon.requests import SAMPLES, decode, tidied
from exod_protocol.messages import Message


class Service:
    def __init__(self, host: Host, defaults: Settings) -> None:
        self.host = host
        self.tally = Tally()
        self.status = Status(host, self.tally)
        self._manager = Manager(host, defaults)
        self._decider = Decider(host, self._manager, self.tally)
        self.refuse, self.follow_up = self._decider.refuse, self._decider.follow_up

    def handle(self, payload: bytes, resume: Callable[[], bytes] | None = None) -> bytes:
        """The reply. Raises Wait, and nothing else."""
        try:
            if resume:
                return resume()
            request = decode(payload)
            op = operation(request)
            if op in SAMPLES:
                return self._decider.decide(request, payload)
            if op == "batch":
                return Batch(request["requests"], self._decider, self.answer).run()
            return packb(self.answer(request))
        except Wait:
            raise
        except Exception as error:
            return packb(self.refuse(error))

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
