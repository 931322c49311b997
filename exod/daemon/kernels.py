"""Kernels are compiled in a child process, and the daemon only ever loads them from the cache.

Freshly compiled code can differ in its last digits from the same code once cached. A daemon that
ran it would not be resumed exactly after its first restart.
"""

import subprocess
import sys
from contextlib import suppress
from typing import Any

from numba.core.event import Listener, install_listener

from exod.control.precompile import precompile
from exod.daemon.log import log


class NotCached(Exception):
    pass


class CacheOnly(Listener):  # type: ignore[misc]
    def on_start(self, event: Any) -> None:
        if event.data["dispatcher"].py_func.__module__.startswith("exod."):
            raise NotCached

    def on_end(self, event: Any) -> None:
        pass


def load_kernels() -> None:
    with suppress(NotCached), install_listener("numba:compile", CacheOnly()):
        return precompile()
    log("compiling", detail="this takes a few minutes, and only after an install or upgrade")
    script = f"from {precompile.__module__} import precompile; precompile()"
    # If the child fails or cannot write the cache, the next line compiles, or names the cause.
    subprocess.run([sys.executable, "-P", "-c", script], capture_output=True, check=False)
    return precompile()
