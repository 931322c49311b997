"""Replacing, syncing and locking files."""

import fcntl
import os
from collections.abc import Iterable
from pathlib import Path
from tempfile import mkstemp
from typing import Any

from exod.errors import ExodError

UNFINISHED = ".unfinished"


def replace(path: Path, pieces: Iterable[Any], *, durable: bool = True) -> None:
    """Leave either the old file or the whole new one, readable by its owner alone."""
    descriptor, temporary = mkstemp(UNFINISHED, ".", path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.writelines(pieces)
        if durable:
            sync(temporary)
        Path(temporary).replace(path)
    finally:
        Path(temporary).unlink(missing_ok=True)
    if durable:
        sync(path.parent)


def sync(path: str | Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class Lock:
    """An exclusive hold on a file or folder, which ends with the process at the latest."""

    def __init__(self, path: Path, if_taken: str) -> None:
        self._descriptor = os.open(path, os.O_RDONLY)
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self.close()
            raise ExodError(if_taken) from None

    def close(self) -> None:
        os.close(self._descriptor)
