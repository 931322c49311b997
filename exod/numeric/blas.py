"""BLAS on one thread during fits, so that their results do not depend on the machine's load."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

# The limit belongs to the process, so fits that overlap share it, and the last one lifts it.
_lock = threading.Lock()
_limit = ExitStack()
_holders = 0


@cache
def libraries() -> Any:
    return ThreadpoolController()


@contextmanager
def one_thread() -> Iterator[None]:
    global _holders
    with _lock:
        if not _holders:
            _limit.enter_context(libraries().limit(limits=1, user_api="blas"))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _limit.close()
