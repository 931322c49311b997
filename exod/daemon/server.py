"""The serving loop.

One thread answers every request. A request that must wait, for a fit or for its model to load,
is parked with all that follow it on the same connection, so each client's replies keep their order.
"""

from collections import deque
from dataclasses import dataclass
from threading import Lock
from time import monotonic, perf_counter

import zmq
from msgpack import packb

from exod.daemon.hosting.wait import Wait
from exod.daemon.monitoring.http import Health
from exod.daemon.service import Service
from exod.daemon.transport.sockets import Publisher, Router
from exod_protocol.errors import Refused
from exod_protocol.messages import Message

TICK_SECONDS = 0.2
TICKS_PER_SAMPLE = 5
PARKED_OVERHEAD = 500  # bytes that a parked request costs, beside its own
MAX_PARKED_BYTES = 256 << 20
MAX_PARKED_BYTES_EACH = 32 << 20


@dataclass(slots=True)
class Parked:
    envelope: list[bytes]
    payload: bytes | None
    arrived: float

    def size(self) -> int:
        return PARKED_OVERHEAD + len(self.payload or b"")


class ParkedQueue:
    """The parked requests of one connection. The first is held up by `wait`."""

    def __init__(self, wait: Wait) -> None:
        self.wait = wait
        self.requests: deque[Parked] = deque()
        self.size = 0


class Server:
    def __init__(
        self, service: Service, router: Router, publisher: Publisher | None, health: Health
    ) -> None:
        self.turn = Lock()  # held while the models change, so that a scrape sees them whole
        self._service, self._router, self._publisher = service, router, publisher
        self._publish = publisher.publish if publisher else _publish_nothing
        self._health = health
        self._lines: dict[bytes, ParkedQueue] = {}
        self._parked_bytes = 0
        self._ticks = 0
        self._spin_seconds = service.host.settings.spin_ms / 1000
        self._brisk = False  # the last request came soon after the one before

    def run(self) -> None:
        """Serve until told to stop."""
        health, next_tick = self._health, 0.0
        while not health.stopping:
            if not self._lines or self._serve_parked():
                self._serve_next()
            if (now := monotonic()) >= next_tick:
                health.beat, next_tick = now, now + TICK_SECONDS
                self._tick()

    def _serve_next(self) -> None:
        idle_since = perf_counter()
        if self._brisk:
            self._router.stay_awake(self._spin_seconds)
        try:
            envelope, payload = self._router.receive()
        except zmq.Again:
            self._brisk = False
            return
        arrived = perf_counter()
        self._brisk = arrived - idle_since < self._spin_seconds
        if self._lines and (line := self._lines.get(envelope[0])):
            self._park(line, Parked(envelope, payload, arrived))
        elif wait := self._serve(envelope, payload, arrived, None):
            self._park(ParkedQueue(wait), Parked(envelope, payload, arrived))

    def _serve_parked(self) -> bool:
        """Give each line that can move one turn. Returns whether a new request has come."""
        moving = [(client, line) for client, line in self._lines.items() if line.wait.over()]
        for client, line in moving:
            first = line.requests[0]
            wait = self._serve(first.envelope, first.payload, first.arrived, line.wait)
            line.wait = wait or Wait(None)
            if not wait:
                line.requests.popleft()
                self._resize(line, -first.size())
            if not line.requests:
                del self._lines[client]
        return bool(self._router.socket.poll(0 if moving else 2))

    def _serve(
        self, envelope: list[bytes], payload: bytes | None, arrived: float, waited: Wait | None
    ) -> Wait | None:
        service, wait = self._service, None
        started = perf_counter() if waited else arrived
        with self.turn:
            try:
                if payload is None:
                    reply = self._refusal("bad_message", "expected one frame after the empty one")
                else:
                    reply = service.handle(payload, waited.resume if waited else None)
            except Wait as pause:
                wait = pause.with_traceback(None)
            else:
                self._reply(envelope, reply, arrived)
            service.follow_up(self._publish, perf_counter() - started, started - arrived)
        return wait

    def _reply(self, envelope: list[bytes], reply: bytes, arrived: float) -> None:
        tally = self._service.tally
        if not self._router.send(envelope, reply):
            tally.dropped_replies += 1
        tally.replied(perf_counter() - arrived)

    def _refusal(self, code: str, message: str) -> bytes:
        return packb(self._service.refuse(Refused(code, message)))

    def _park(self, line: ParkedQueue, request: Parked) -> None:
        full = line.size > MAX_PARKED_BYTES_EACH or self._parked_bytes > MAX_PARKED_BYTES
        # A batch that has begun must finish.
        if full and (line.requests or not line.wait.resume):
            reply = self._refusal("busy", "too many requests are waiting; send this one again")
            self._reply(request.envelope, reply, request.arrived)
            return
        self._lines[request.envelope[0]] = line
        line.requests.append(request)
        self._resize(line, request.size())

    def _resize(self, line: ParkedQueue, change: int) -> None:
        line.size += change
        self._parked_bytes += change

    def _tick(self) -> None:
        self._router.tidy()
        if self._publisher:
            self._publisher.note_subscriptions()
        with self.turn:
            self._service.host.sweep()
            self._ticks += 1
            if self._ticks % TICKS_PER_SAMPLE == 0:
                self._service.status.sample()


def _publish_nothing(requests: list[Message], replies: list[Message]) -> None:
    pass
