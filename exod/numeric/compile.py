"""The one way in which exod compiles a kernel."""

import hashlib
import inspect
import os
import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core.caching import FunctionCache
from platformdirs import user_cache_path

Function = TypeVar("Function", bound=Callable[..., Any])

# Plain fastmath would make isfinite(nan) true.
FAST_BUT_NAN_AWARE = {"contract", "reassoc", "arcp", "nsz"}

CALLED_PACKAGES = {"control": ["learning"], "gp": ["learning"], "network": ["learning"]}


def kernel(function: Function) -> Function:
    """Compile `function` without the GIL, and keep the machine code for the next start.

    Add a package to `CALLED_PACKAGES` before calling its kernels from another.
    """
    compiled = numba.njit(function, nogil=True, fastmath=FAST_BUT_NAN_AWARE, error_model="numpy")
    users_folder = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(cache_folder(Path(inspect.getfile(function)).parent))
    # With nowhere to write, numba raises, and the kernel is compiled at every start.
    with suppress(RuntimeError):
        compiled._cache = RecoveringCache(function)
    numba.config.CACHE_DIR = users_folder
    return compiled


@cache
def cache_folder(package: Path) -> Path:
    """A folder named by the sources, since numba misses edits to a callee in another file."""
    digest = hashlib.sha256()
    called = ["numeric", *CALLED_PACKAGES.get(package.name, [])]
    folders = {package, *(Path(__file__).parents[1] / name for name in called)}
    for source in sorted(path for folder in folders for path in folder.glob("*.py")):
        digest.update(source.read_bytes())
    root = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("exod"))
    return root / f"{package.name}-{digest.hexdigest()[:16]}"


class RecoveringCache(FunctionCache):  # type: ignore[misc]
    """A damaged or unwritable cache costs a compilation, and nothing worse."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except (pickle.UnpicklingError, EOFError):
            self.flush()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, result)
