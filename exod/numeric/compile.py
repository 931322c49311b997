"""The one way in which exod compiles a kernel."""

import hashlib
import inspect
import os
import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
from numba.core.caching import FunctionCache
from platformdirs import user_cache_path

# Plain fastmath would make isfinite(nan) true.
FAST_BUT_NAN_AWARE = {"contract", "reassoc", "arcp", "nsz"}

# The packages that hold kernels. One may call those before it.
LAYERS = ("numeric", "plant", "dynamics", "estimation", "learning", "policies", "control")
ROOT = Path(__file__).parents[1]


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` without the GIL, and keep the machine code for the next start."""
    return compile_cached(function, counts_references=True)


def lean_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel that creates and returns no array, and so can skip counting references to views."""
    return compile_cached(function, counts_references=False)


def compile_cached[Function: Callable[..., Any]](
    function: Function, counts_references: bool
) -> Function:
    options = {"fastmath": FAST_BUT_NAN_AWARE, "error_model": "numpy", "_nrt": counts_references}
    # Without inlining, a call binds to whichever optimised copy of the callee was loaded first,
    # and the last digits of a result depend on what the process ran before.
    compiled = numba.njit(function, nogil=True, forceinline=True, **options)
    users_folder = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(cache_folder(Path(inspect.getfile(function)).parent))
    # With nowhere to write, numba raises, and the kernel is compiled at every start.
    with suppress(RuntimeError):
        compiled._cache = RecoveringCache(function)
    numba.config.CACHE_DIR = users_folder
    return compiled


def pinned[Function: Callable[..., Any]](compiled: Function) -> Function:
    """`compiled` for Python callers whose arguments always have the types of the first call.

    Finding the types of nested named tuples takes numba longer than most of our kernels run.
    """
    dispatcher: Any = compiled
    entry = None

    def call(*arguments: Any) -> Any:
        nonlocal entry
        if entry is None:
            entry = dispatcher.compile(tuple(map(numba.typeof, arguments)))
        return entry(*arguments)

    return cast(Function, call)


@cache
def cache_folder(package: Path) -> Path:
    """A folder named by the sources, since numba misses edits to a callee in another file."""
    digest = hashlib.sha256()
    layers = [ROOT / name for name in LAYERS]
    own = next((place for place, layer in enumerate(layers) if package.is_relative_to(layer)), 0)
    sources = {path for layer in layers[: own + 1] for path in layer.rglob("*.py")}
    for source in sorted(sources | set(package.glob("*.py"))):
        digest.update(source.read_bytes())
    root = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("exod"))
    return root / f"{package.name}-{digest.hexdigest()[:16]}"


class RecoveringCache(FunctionCache):  # type: ignore[misc]
    """A damaged or unwritable cache costs a compilation, and nothing worse."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except pickle.UnpicklingError, EOFError:
            self.flush()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, result)
