"""How a request steps aside, so that others are served while it cannot be."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any


class Wait(Exception):
    """Try again once `until` is done, by calling `resume` or else from the start."""

    def __init__(self, until: Future[Any] | None) -> None:
        self.until = until
        self.resume: Callable[[], bytes] | None = None

    def over(self) -> bool:
        return self.until is None or self.until.done()
