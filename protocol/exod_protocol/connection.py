"""One request at a time to one daemon, sent again until it is answered."""

from time import monotonic

import msgpack
import zmq

from exod_protocol.errors import Refused, Unreachable
from exod_protocol.keys import Credentials
from exod_protocol.messages import MAX_MESSAGE_BYTES, Message

FIRST_RETRY_SECONDS = 1.0
LONGEST_RETRY_SECONDS = 8.0
SLOWEST_BYTES_PER_SECOND = 100_000


def connect(
    kind: int, endpoint: str, keys: Credentials | None, **options: int
) -> zmq.Socket[bytes]:
    socket: zmq.Socket[bytes] = zmq.Context.instance().socket(kind)
    socket.linger = 0
    socket.ipv6 = "[" in endpoint
    # A request is handed over only to a daemon that is there.
    socket.immediate = kind == zmq.REQ
    for name, value in options.items():
        setattr(socket, name, value)
    if keys:
        keys.apply(socket)
    try:
        socket.connect(endpoint)
    except zmq.ZMQError:
        socket.close()
        message = f"cannot use the endpoint {endpoint!r}; expected tcp://HOST:PORT or ipc://PATH"
        raise Refused("bad_endpoint", message) from None
    return socket


class Connection:
    """Every attempt after the first has a new socket, so a late reply is never mistaken."""

    def __init__(
        self, endpoint: str, timeout: float, connect_timeout: float, keys: Credentials | None
    ) -> None:
        self.endpoint = endpoint
        self.timeout = timeout
        self.keys = keys
        self.patience = min(timeout, connect_timeout)  # until a daemon is known to be there
        self.resent = False
        self._payload = b""
        self._started = 0.0
        self._sent = False
        self._clean = True
        self._socket = connect(zmq.REQ, endpoint, keys)
        self._wait_at_most(min(FIRST_RETRY_SECONDS, self.patience))

    def send(self, payload: bytes) -> None:
        if len(payload) > MAX_MESSAGE_BYTES:
            message = f"the request has {len(payload)} bytes; the limit is {MAX_MESSAGE_BYTES}"
            raise Refused("too_large", message)
        if not self._clean:
            self._reconnect()
        self._payload, self._started, self.resent = payload, monotonic(), False
        self._try_send()

    def receive(self) -> Message:
        """The reply to the request last sent."""
        wait = FIRST_RETRY_SECONDS
        while (reply := self._try_receive()) is None:
            left = self._started + self.patience - monotonic()
            if left <= 0:
                raise Unreachable(self._complaint())
            if self._sent and self._may_be_working():
                continue
            if self._sent:
                self.resent = True
                wait = min(2 * wait, LONGEST_RETRY_SECONDS)
                self._reconnect()
            self._wait_at_most(min(wait, left))
            self._try_send()
        if self._wait != min(FIRST_RETRY_SECONDS, self.timeout):
            self._wait_at_most(min(FIRST_RETRY_SECONDS, self.timeout))
        self._clean = True
        return msgpack.unpackb(reply)

    def close(self) -> None:
        self._socket.close()

    def _may_be_working(self) -> bool:
        """A large batch takes a while, and sending it again would only add to the work."""
        return monotonic() - self._started < len(self._payload) / SLOWEST_BYTES_PER_SECOND

    def _try_send(self) -> None:
        self._clean = False
        try:
            self._socket.send(self._payload)
        except zmq.Again:
            self._sent = False
        else:
            self._sent, self.patience = True, self.timeout

    def _try_receive(self) -> bytes | None:
        try:
            return self._socket.recv() if self._sent else None
        except zmq.Again:
            return None

    def _reconnect(self) -> None:
        self._socket.close()
        self._socket = connect(zmq.REQ, self.endpoint, self.keys)
        self._wait_at_most(self._wait)

    def _wait_at_most(self, seconds: float) -> None:
        self._wait = seconds
        self._socket.sndtimeo = self._socket.rcvtimeo = max(1, round(1000 * seconds))

    def _complaint(self) -> str:
        if self._sent:
            return (
                f"no reply from {self.endpoint} within {self.patience:g} s; "
                "after an install, the daemon compiles until its log says ready"
            )
        keys = "does it know this client's key" if self.keys else "does it need a key"
        return (
            f"no daemon at {self.endpoint} within {self.patience:g} s: "
            f"is `exod serve` running there, and {keys}?"
        )


def accepted(reply: Message) -> Message:
    if "error" in reply:
        raise Refused(**reply["error"])
    return reply
