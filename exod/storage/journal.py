"""A journal's records: each is a request that changed a model, with its reply."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import msgpack

from exod.storage.records import payloads
from exod_protocol.messages import Message

# msgpack's bytes for "an array of three, the first a float64".
_OPENING = struct.Struct(">2sd")
_ARRAY_OF_THREE = b"\x93\xcb"


class Record(NamedTuple):
    time: float  # seconds since 1970
    request: Message
    reply: Message

    def exchanges(self) -> list[tuple[Message, Message]]:
        """Each request with its reply: those inside a batch, or else the one."""
        if self.request["op"] == "batch":
            return list(zip(self.request["requests"], self.reply["replies"], strict=True))
        return [(self.request, self.reply)]


def record_payload(time: float, request: bytes, reply: bytes) -> bytes:
    """The encoded Record, from the bytes that crossed the wire."""
    return _OPENING.pack(_ARRAY_OF_THREE, time) + request + reply


class Reader:
    """The records from `position` on, through as many segments as follow without a gap.

    Afterwards `position` counts the model's records, and the last good one ends at
    `offset` in `segment`.
    """

    def __init__(self, segments: dict[int, Path], position: int) -> None:
        self.position = position
        self.segment: Path | None = None
        self.offset = 0
        self._unread = {start: path for start, path in segments.items() if start >= position}

    def __iter__(self) -> Iterator[Record]:
        while self.position in self._unread:
            self.segment, self.offset = self._unread.pop(self.position), 0
            for payload, end in payloads(self.segment.read_bytes()):
                self.position, self.offset = self.position + 1, end
                yield Record(*msgpack.unpackb(payload))

    def unreached(self) -> list[Path]:
        """Segments that lie beyond damage."""
        return list(self._unread.values())
