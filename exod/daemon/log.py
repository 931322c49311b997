"""One JSON line per event, on standard error. A reader that stalls costs lines, never replies."""

import json
import os
import sys
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from queue import Full, Queue
from threading import Event, Thread
from typing import Any

BACKLOG = 20_000


def log(event: str, level: str = "info", **facts: Any) -> None:
    time = datetime.now(UTC).isoformat(timespec="milliseconds")
    line = json.dumps({"time": time, "level": level, "event": event, **facts}, default=str)
    with suppress(Full):
        _lines().put_nowait(line)


def flush(seconds: float = 2.0) -> None:
    written = Event()
    with suppress(Full):
        _lines().put(written, timeout=seconds)
        written.wait(seconds)


@cache
def _lines() -> Queue[str | Event]:
    lines: Queue[str | Event] = Queue(BACKLOG)
    Thread(target=_write, args=[lines], name="log", daemon=True).start()
    return lines


def _write(lines: Queue[str | Event]) -> None:
    while True:
        line = lines.get()
        if isinstance(line, Event):
            line.set()
            continue
        with suppress(OSError):
            os.write(sys.stderr.fileno(), f"{line}\n".encode())
