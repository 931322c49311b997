"""Locks between processes, which are why the daemon needs Unix."""

import os
from importlib import import_module
from pathlib import Path
from typing import Any

from exod.errors import ExodError


def require_unix(what: str) -> Any:
    """Returns the module `fcntl`."""
    try:
        return import_module("fcntl")
    except ImportError:
        raise ExodError(f"{what} needs Linux or macOS; on Windows, use WSL or Docker") from None


class Lock:
    """An exclusive hold on a file or folder, which ends with the process at the latest."""

    def __init__(self, path: Path, if_taken: str) -> None:
        fcntl = require_unix("changing a state folder")
        self._descriptor = os.open(path, os.O_RDONLY)
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self.close()
            raise ExodError(if_taken) from None

    def close(self) -> None:
        os.close(self._descriptor)
