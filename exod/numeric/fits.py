"""Running a fit. One that fails, in whatever way, is reported and leaves the model as it was."""

import logging
import traceback
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor, Future
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from exod.numeric.blas import one_thread

REMEMBERED_FAILURES = 16


class FailedFit(NamedTuple):
    part: str
    cause: str
    trace: str


class Fits:
    """Runs one model's fits on `executor`, or else when their results are asked for."""

    def __init__(self, executor: Executor | None = None) -> None:
        self.executor = executor
        self.failed: deque[FailedFit] = deque(maxlen=REMEMBERED_FAILURES)


class Fit[Result]:
    """One fit under way. `function` must be pure."""

    def __init__(self, fits: Fits, part: str, function: Callable[[], Result]) -> None:
        self._fits, self._attempt = fits, partial(attempt, part, function)
        self._future = fits.executor and fits.executor.submit(self._attempt)

    def unfinished(self) -> Future[Any] | None:
        return self._future if self._future and not self._future.done() else None

    def result(self) -> Result | None:
        """None if it failed."""
        result = self._future.result() if self._future else self._attempt()
        if not isinstance(result, FailedFit):
            return result
        self._fits.failed.append(result)
        logging.getLogger("exod").warning("a fit of the %s failed: %s", result.part, result.cause)
        return None


def attempt[Result](part: str, function: Callable[[], Result]) -> Result | FailedFit:
    try:
        with one_thread(), np.errstate(all="ignore"):
            return function()
    except Exception as error:
        return FailedFit(part, f"{error!r:.200}", traceback.format_exc())


def require_finite(value: object) -> None:
    if isinstance(value, tuple):
        for field in value:
            require_finite(field)
    elif isinstance(value, np.ndarray) and value.dtype.names:
        require_finite(tuple(value[name] for name in value.dtype.names))
    elif not np.isfinite(np.asarray(value)).all():
        raise FloatingPointError("the result is not finite")
