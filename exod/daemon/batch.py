"""A batch in progress. It can pause between models, and go on where it stopped."""

from collections import deque
from collections.abc import Callable
from time import perf_counter
from typing import Any

from msgpack import packb

from exod.daemon.decider import Decider
from exod.daemon.hosting.wait import Wait
from exod.daemon.operations import operation
from exod.daemon.requests import SAMPLES
from exod.errors import InputError
from exod_protocol.errors import Refused
from exod_protocol.messages import MAX_BATCH, Message

TURN_SECONDS = 0.01  # then other clients get a turn


class Batch:
    def __init__(
        self, requests: Any, decider: Decider, answer: Callable[[Message], Message]
    ) -> None:
        if not isinstance(requests, list):
            raise InputError("requests: expected a list of maps")
        if len(requests) > MAX_BATCH:
            raise Refused("too_large", f"requests: expected at most {MAX_BATCH}")
        self._requests, self._decider, self._answer = requests, decider, answer
        self._replies: list[Any] = [None] * len(requests)
        self._singles: deque[int] = deque()
        self._groups: deque[list[int]] = deque()
        self._sort()

    def run(self) -> bytes:
        deadline = perf_counter() + TURN_SECONDS
        try:
            while self._singles or self._groups:
                if perf_counter() > deadline:
                    raise Wait(None)
                if self._singles:
                    self._answer_single(self._singles[0])
                    self._singles.popleft()
                else:
                    self._answer_group(self._groups[0])
                    self._groups.popleft()
        except Wait as wait:
            wait.resume = self.run
            raise
        return packb({"replies": self._replies})

    def _sort(self) -> None:
        """Resets and steps are grouped by model. The rest are answered one by one."""
        directory = self._decider.host.directory
        directory.refresh()
        owners, seen = directory.owners, set()
        groups: dict[str, list[int]] = {}
        for place, request in enumerate(self._requests):
            try:
                op = operation(request)
            except Refused as refusal:
                self._replies[place] = self._decider.refuse(refusal)
                continue
            name = request.get("stream")
            if type(name) is str:
                if name in seen:
                    message = f"requests: expected at most one per stream, got two for {name!r:.80}"
                    raise Refused("bad_request", message)
                seen.add(name)
                if op in SAMPLES and name in owners:
                    groups.setdefault(owners[name], []).append(place)
                    continue
            self._singles.append(place)
        self._groups.extend(groups.values())

    def _answer_single(self, place: int) -> None:
        request = self._requests[place]
        try:
            if request["op"] == "batch" or (
                request["op"] == "status" and not request.get("stream")
            ):
                raise Refused("bad_request", f"op: this {request['op']} cannot be part of a batch")
            if request["op"] in SAMPLES:
                self._answer_group([place])
            else:
                self._replies[place] = self._answer(request)
        except Wait:
            raise
        except Exception as error:
            self._replies[place] = self._decider.refuse(error)

    def _answer_group(self, places: list[int]) -> None:
        replies = self._decider.decide_all([self._requests[place] for place in places])
        for place, reply in zip(places, replies, strict=True):
            self._replies[place] = reply
