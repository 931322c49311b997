"""The control socket and the feed."""

from collections import deque
from contextlib import ExitStack, closing
from os import sched_yield
from pathlib import Path
from time import perf_counter

import zmq
from msgpack import Packer
from zmq import zmq_poll

from exod.daemon.transport.keys import Gate
from exod.errors import ExodError, InputError
from exod.storage.lock import Lock
from exod_protocol.messages import MAX_MESSAGE_BYTES, Message, topic

Socket = zmq.Socket[bytes]

# Plain integers and the backend's own methods: enums and wrappers cost microseconds a frame.
MORE, NOW, HAS_MORE = int(zmq.SNDMORE), int(zmq.NOBLOCK), int(zmq.RCVMORE)
EVENTS, READABLE = int(zmq.EVENTS), int(zmq.POLLIN)
_send, _receive, _option = zmq.backend.Socket.send, zmq.backend.Socket.recv, zmq.backend.Socket.get

MAX_FRAMES = 10
MAX_ROUTING_BYTES = 255
LARGE_REPLY_BYTES = 4096
MAX_UNREAD_BYTES = 32 << 20  # of large replies, for one client


def bind(socket: Socket, endpoint: str, gate: Gate | None, stack: ExitStack) -> str:
    """Returns the endpoint with its real port."""
    stack.callback(socket.close)
    socket.linger = 200
    socket.ipv6 = "[" in endpoint
    socket.tcp_keepalive, socket.tcp_keepalive_idle = 1, 60
    if gate:
        gate.guard(socket)
    try:
        if endpoint.startswith("ipc://") and endpoint[6] not in "@*":
            stack.enter_context(closing(_claim(Path(endpoint[6:]))))
        socket.bind(endpoint)
    except (zmq.ZMQError, OSError) as error:
        cause = zmq.strerror(error.errno or 0)
        raise ExodError(f"cannot listen on {endpoint}: {cause}") from None
    return socket.get_string(zmq.LAST_ENDPOINT)


def _claim(path: Path) -> Lock:
    """ZeroMQ would take the path from another daemon, or replace a file there."""
    if path.exists() and not path.is_socket():
        raise InputError(f"{path} exists and is not a socket")
    guard = path.with_name(f"{path.name}.lock")
    guard.touch(0o600)
    return Lock(guard, f"another daemon is listening on ipc://{path}")


class Router:
    def __init__(self, socket: Socket, patience_ms: int) -> None:
        self.socket = socket
        socket.rcvtimeo = patience_ms
        socket.router_mandatory = True
        socket.router_handover = True  # a client with a fixed identity may reconnect
        socket.backlog = 4096
        # Up to here an oversized message gets a reply. Beyond, ZeroMQ drops the connection.
        socket.maxmsgsize = 4 * MAX_MESSAGE_BYTES
        socket.rcvhwm, socket.sndhwm = 16, 4096
        self._unread: dict[bytes, deque[tuple[zmq.MessageTracker, int]]] = {}

    def stay_awake(self, seconds: float) -> None:
        """Poll for a request. A core that sleeps wakes with cold caches, and answers slowly."""
        deadline = perf_counter() + seconds
        while not zmq_poll([(self.socket, READABLE)], 0) and perf_counter() < deadline:
            sched_yield()

    def receive(self) -> tuple[list[bytes], bytes | None]:
        """The envelope and the request, which is None unless it is one frame. Raises Again."""
        socket = self.socket
        frames = [_receive(socket), _receive(socket)]
        while _option(socket, HAS_MORE):
            frame = _receive(socket)
            if len(frames) < MAX_FRAMES:
                frames.append(frame)
        if len(frames) == 3 and not frames[1]:
            return frames, frames.pop()
        return _unwrapped(frames)

    def send(self, envelope: list[bytes], reply: bytes) -> bool:
        """False if the client has gone, or has too many replies unread."""
        socket, large = self.socket, len(reply) > LARGE_REPLY_BYTES
        if large and self._unread_bytes(envelope[0]) > MAX_UNREAD_BYTES:
            return False
        try:
            for frame in envelope:
                _send(socket, frame, MORE | NOW)
            if large:
                self._send_tracked(envelope[0], reply)
            else:
                _send(socket, reply, NOW)
        except zmq.ZMQError:
            return False
        return True

    def tidy(self) -> None:
        self._unread = {
            client: sent for client, sent in self._unread.items() if self._unread_bytes(client)
        }

    def _send_tracked(self, client: bytes, reply: bytes) -> None:
        frame = zmq.Frame(reply, track=True, copy=False)
        tracker = self.socket.send(frame, NOW, copy=False, track=True)
        self._unread.setdefault(client, deque()).append((tracker, len(reply)))

    def _unread_bytes(self, client: bytes) -> int:
        sent = self._unread.get(client, deque())
        while sent and sent[0][0].done:
            sent.popleft()
        return sum(size for _, size in sent)


def _unwrapped(frames: list[bytes]) -> tuple[list[bytes], bytes | None]:
    """The envelope runs to the first empty frame, and is echoed."""
    end = frames.index(b"") + 1 if b"" in frames else 1
    envelope, body = frames[:end], frames[end:]
    if max(map(len, envelope)) > MAX_ROUTING_BYTES:
        return frames[:1], None
    return envelope, body[0] if len(body) == 1 and len(frames) < MAX_FRAMES else None


class Publisher:
    """An XPUB, which subscribers cannot tell from a PUB: it shows when nobody is listening."""

    def __init__(self, socket: Socket) -> None:
        self.socket = socket
        socket.maxmsgsize = 1024
        socket.sndhwm = 20_000  # two full batches
        self._topics: set[bytes] = set()
        self._pack = Packer().pack

    def publish(self, requests: list[Message], replies: list[Message]) -> None:
        self.note_subscriptions()
        if not self._topics:
            return
        socket = self.socket
        for request, reply in zip(requests, replies, strict=True):
            if request["op"] == "step":
                name, reward = request["stream"], request.get("reward")
                if reward is not None:
                    reward = float(reward[0] if isinstance(reward, list) else reward)
                _send(socket, topic(name), MORE)
                _send(socket, self._pack(reply | {"stream": name, "reward": reward}))

    def note_subscriptions(self) -> None:
        for _ in range(1000):
            if not int(_option(self.socket, EVENTS)) & READABLE:
                return
            notice = _receive(self.socket)
            if notice.startswith(b"\1"):
                self._topics.add(notice[1:])
            elif notice.startswith(b"\0"):
                self._topics.discard(notice[1:])
