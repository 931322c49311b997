"""Each model's forecast of exod against the plant's own controller, made off the serving thread."""

from collections.abc import Callable
from concurrent.futures import Executor, Future
from typing import NamedTuple
from weakref import WeakKeyDictionary

from exod.control.controller import Controller
from exod.daemon.hosting.wait import Wait
from exod.policies.predictive.forecast import Comparison
from exod_protocol.messages import Message

# A forecast is made anew after a fit, or after this many more watched steps.
FRESH_STEPS = 250
MOST_AWAITED = 4  # by one `status`; other models have theirs at a later one


class Made(NamedTuple):
    basis: tuple[int, int]
    future: Future[Message]


class Forecasts:
    def __init__(self, executor: Executor) -> None:
        self._executor = executor
        self._made: WeakKeyDictionary[Controller, Made] = WeakKeyDictionary()
        self._awaited: set[Controller] = set()

    def refresh(self, controllers: list[Controller]) -> None:
        """Raises Wait for those that it starts. It starts no more on the second try."""
        if not self._awaited:
            outdated = [one for one in controllers if self._is_outdated(one)]
            self._awaited = set(outdated[:MOST_AWAITED])
            for controller in self._awaited:
                future = self._executor.submit(as_message, controller.comparison())
                self._made[controller] = Made(basis_of(controller), future)
        for controller in self._awaited & {*controllers}:
            if not (future := self._made[controller].future).done():
                raise Wait(future)
        self._awaited = set()

    def of(self, controller: Controller) -> Message:
        if not controller.watched_steps:
            return as_message(controller.comparison())
        if (made := self._made.get(controller)) and made.future.done():
            return made.future.result()
        return {"forecast": None, "forecast_reason": "It is not yet made; ask again."}

    def _is_outdated(self, controller: Controller) -> bool:
        made = self._made.get(controller)
        return controller.watched_steps > 0 and (not made or made.basis != basis_of(controller))


def basis_of(controller: Controller) -> tuple[int, int]:
    return controller.tracker.fits, controller.watched_steps // FRESH_STEPS


def as_message(compare: Callable[[], Comparison]) -> Message:
    forecast, reason, *_ = compare()
    return {"forecast": forecast and forecast._asdict(), "forecast_reason": reason}
