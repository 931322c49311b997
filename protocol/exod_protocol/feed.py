"""A subscription to the decisions that a daemon publishes."""

from collections.abc import Iterator
from typing import Self

import msgpack
import zmq

from exod_protocol.connection import connect
from exod_protocol.keys import KeyFile, credentials
from exod_protocol.messages import DEFAULT_FEED, Message, topic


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
        self._socket = connect(zmq.SUB, endpoint, credentials(server_key, client_key))
        self._socket.subscribe(b"" if stream is None else topic(stream))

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
        self._socket.close()
