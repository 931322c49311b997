"""One JSON line per event, on standard error. A reader that stalls costs lines, never replies."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from queue import Full, Queue
from threading import Thread
from typing import Any

BACKLOG = 20_000
FLUSH_SECONDS = 2.0

_lines: Queue[str | None] = Queue(BACKLOG)


def log(event: str, level: str = "info", **facts: Any) -> None:
    time = datetime.now(UTC).isoformat(timespec="milliseconds")
    line = json.dumps({"time": time, "level": level, "event": event, **facts}, default=str)
    with suppress(Full):
        _lines.put_nowait(line)


@contextmanager
def writing_log() -> Iterator[None]:
    writer = Thread(target=_write, name="log", daemon=True)
    writer.start()
    try:
        yield
    finally:
        with suppress(Full):
            _lines.put(None, timeout=FLUSH_SECONDS)
            writer.join(FLUSH_SECONDS)


def _write() -> None:
    while line := _lines.get():
        with suppress(OSError):
            os.write(sys.stderr.fileno(), f"{line}\n".encode())
