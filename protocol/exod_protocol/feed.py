"""A subscription to the decisions that a daemon publishes."""

import weakref
from collections.abc import Iterator
from contextlib import suppress
from threading import Thread
from typing import Self
from uuid import uuid4

import msgpack
import zmq

from exod_protocol.connection import connect
from exod_protocol.keys import KeyFile, credentials
from exod_protocol.messages import DEFAULT_FEED, Message, topic

# A subscriber sends nothing, so only a heartbeat can show it that the connection has died.
HEARTBEAT = {"heartbeat_ivl": 1000, "heartbeat_timeout": 5000}
MOST_UNREAD = 20_000


class Feed:
    """The decisions of one stream, or of all, from the moment the subscription arrives."""

    def __init__(
        self,
        endpoint: str = DEFAULT_FEED,
        stream: str | None = None,
        *,
        server_key: KeyFile | None = None,
        client_key: KeyFile | None = None,
    ) -> None:
        # libzmq aborts the process if a heartbeat times out while its queue is full. So that queue
        # has no limit, and a thread empties it into one that drops what a slow reader leaves.
        keys, address = credentials(server_key, client_key), f"inproc://exod-feed-{uuid4()}"
        remote = connect(zmq.SUB, endpoint, keys, rcvhwm=0, **HEARTBEAT)
        local, control = remote.context.socket(zmq.XPUB), remote.context.socket(zmq.PAIR)
        local.bind(address)
        control.bind(f"{address}-control")
        self._socket = connect(zmq.SUB, address, None, rcvhwm=MOST_UNREAD)
        self._socket.subscribe(b"")
        local.recv()  # the subscription, without which the first decisions would be dropped
        remote.subscribe(b"" if stream is None else topic(stream))
        stop = connect(zmq.PAIR, f"{address}-control", None)
        relay = Thread(target=_relay, args=(remote, local, control), name="exod-feed", daemon=True)
        relay.start()
        self._close = weakref.finalize(self, _stop, relay, stop, self._socket)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[Message]:
        while True:
            yield msgpack.unpackb(self._socket.recv_multipart()[1])

    def receive(self, timeout: float) -> Message | None:
        """The next decision, or None if there is none within `timeout` seconds."""
        return next(iter(self)) if self._socket.poll(round(1000 * timeout)) else None

    def close(self) -> None:
        self._close()


def _relay(remote: zmq.Socket[bytes], local: zmq.Socket[bytes], control: zmq.Socket[bytes]) -> None:
    with remote, local, control, suppress(zmq.ContextTerminated):
        local.linger = 0
        zmq.proxy_steerable(remote, local, None, control)


def _stop(relay: Thread, stop: zmq.Socket[bytes], reader: zmq.Socket[bytes]) -> None:
    with stop, reader, suppress(zmq.ZMQError):
        stop.send(b"TERMINATE", zmq.NOBLOCK)
        relay.join()
