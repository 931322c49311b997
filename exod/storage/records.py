"""Append-only files of records, each framed by its length and a checksum."""

import errno
import os
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from zlib import crc32

HEADER = struct.Struct("<II")
PRIVATE_FILE = 0o600
PRIVATE_FOLDER = 0o700


def framed(payload: bytes) -> bytes:
    return HEADER.pack(len(payload), crc32(payload)) + payload


def payloads(data: bytes, end: int = 0) -> Iterator[tuple[bytes, int]]:
    """From an offset, each record's payload and end, up to the first that is not whole."""
    while end + HEADER.size <= len(data):
        length, checksum = HEADER.unpack_from(data, end)
        start = end + HEADER.size
        end = start + length
        # A run of zeros would pass as empty records.
        if length == 0 or end > len(data) or crc32(payload := data[start:end]) != checksum:
            return
        yield payload, end


class Appender:
    """Unbuffered, so that a record outlives the process once `append` returns."""

    def __init__(self, path: Path) -> None:
        self.path = str(path)
        self._descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, PRIVATE_FILE)
        self.size = os.fstat(self._descriptor).st_size

    def append(self, payload: bytes) -> None:
        """Write the whole record or, with an OSError, none of it."""
        record = framed(payload)
        self._write(record)
        self.size += len(record)

    def require_room(self, size: int) -> None:
        """Raise the OSError that appending `size` bytes would."""
        self._write(bytes(size))
        os.ftruncate(self._descriptor, self.size)

    def close(self) -> None:
        os.close(self._descriptor)

    def _write(self, data: bytes) -> None:
        try:
            written = os.write(self._descriptor, data)
            # After a short write, the next one names the cause.
            while written < len(data):
                if not (more := os.write(self._descriptor, data[written:])):
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
                written += more
        except OSError:
            with suppress(OSError):
                os.ftruncate(self._descriptor, self.size)
            raise
