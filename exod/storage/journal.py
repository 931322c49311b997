"""A journal's records: each is a request that changed a model, with its reply."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import msgpack

from exod.storage.records import HEADER, payloads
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


class JournalReader:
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


class SalvagingReader:
    """Every record from `position` on that can still be read. `skipped` says what could not."""

    def __init__(self, segments: dict[int, Path], position: int) -> None:
        self.skipped: list[str] = []
        self.has_gaps = False  # a torn end is no gap
        self._segments = {start: path for start, path in segments.items() if start >= position}
        self._position = position

    def __iter__(self) -> Iterator[Record]:
        return (Record(*msgpack.unpackb(payload)) for payload in self.payloads())

    def payloads(self) -> Iterator[bytes]:
        position, skips = self._position, 0
        for start, path in self._segments.items():
            if start > position and len(self.skipped) == skips:
                self.skipped.append(f"Records {position + 1:,} to {start:,} are missing.")
            self.has_gaps |= start != position
            position, skips = start, len(self.skipped)
            for payload in self._salvage(path):
                position += 1
                yield payload

    def _salvage(self, path: Path) -> Iterator[bytes]:
        data, offset = path.read_bytes(), 0
        while offset < len(data):
            for payload, end in payloads(data, offset):
                offset = end
                yield payload
            if offset < len(data):
                damage, offset = offset, _next_record(data, offset)
                self.has_gaps |= offset < len(data)
                self.skipped.append(
                    f"Skipped {offset - damage:,} damaged bytes of {path.name}, from {damage:,} on."
                )


def _next_record(data: bytes, after: int) -> int:
    """The offset of the first whole record that starts later, or else the end."""
    found = after + HEADER.size
    while (found := data.find(_ARRAY_OF_THREE, found + 1)) >= 0:
        if next(payloads(data, found - HEADER.size), None):
            return found - HEADER.size
    return len(data)
