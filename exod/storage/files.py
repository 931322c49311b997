"""Replacing and syncing files."""

import errno
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from tempfile import mkstemp
from typing import Any

UNFINISHED = ".unfinished"


def replace(path: Path, pieces: Iterable[Any], *, durable: bool = True) -> None:
    """Leave either the old file or the whole new one, readable by its owner alone."""
    descriptor, temporary = mkstemp(UNFINISHED, ".", path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.writelines(pieces)
            if durable:
                file.flush()
                flush_to_disk(descriptor)
        Path(temporary).replace(path)
    finally:
        Path(temporary).unlink(missing_ok=True)
    if durable:
        sync(path.parent)


def sync(path: str | Path) -> None:
    """A file or a folder. Windows cannot open a folder, and needs no such call for one."""
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            flush_to_disk(descriptor)
        finally:
            os.close(descriptor)


def flush_to_disk(descriptor: int) -> None:
    """On macOS, fsync leaves the data in the drive's cache. Some file systems can do no better."""
    if sys.platform == "darwin":
        import fcntl

        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
        except OSError as error:
            if error.errno not in (errno.ENOTSUP, errno.EINVAL, errno.ENOTTY):
                raise
    os.fsync(descriptor)
