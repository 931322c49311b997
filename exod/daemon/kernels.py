"""Loads the kernels from the cache, after child processes have compiled any that are missing.

Children use more than one core, and the compiler's memory goes with them.
"""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from numba.core.event import Listener, install_listener

from exod.control.precompile import PARTS, precompile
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
    log("compiling", detail="this takes about a minute, and only after an install or upgrade")
    with ThreadPoolExecutor(len(PARTS)) as pool:
        pool.map(compile_in_child, range(len(PARTS)))
    # If a child failed or could not write the cache, this compiles, or names the cause.
    return precompile()


def compile_in_child(part: int) -> None:
    script = f"from {precompile.__module__} import PARTS; PARTS[{part}]()"
    subprocess.run([sys.executable, "-P", "-c", script], capture_output=True, check=False)
