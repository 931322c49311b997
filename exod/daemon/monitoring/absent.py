"""Open streams whose model is not in memory, as after a restart.

They keep the time of their last request in the metrics, so that their silence can raise an alert.
"""

from contextlib import suppress
from functools import partial
from itertools import islice
from time import time
from typing import NamedTuple

import msgpack
import msgspec

from exod.daemon.hosting.host import Host
from exod.daemon.hosting.hosted import Hosted
from exod.storage.files import replace
from exod.storage.model_file import StoredStream

SAVE_SECONDS = 60.0  # while the same streams are running


class Sighting(NamedTuple):
    stream: str
    model: str
    time: float


class AbsentStreams:
    def __init__(self, host: Host) -> None:
        self._host, self._started = host, time()
        self._sightings: list[Sighting] = []
        self._saved = self._started
        # It only serves monitoring, so it must not keep the daemon from starting.
        with suppress(OSError, ValueError, msgspec.ValidationError):
            stored = host.store.sightings.read_bytes()
            self._sightings = msgspec.convert(msgpack.unpackb(stored), list[Sighting])

    def listed(self, running: set[str]) -> list[Sighting]:
        """As many as there is room for beside the streams that are `running`."""
        absent = (s for s in self._sightings if s.stream not in running and self._is_awaited(s))
        return list(islice(absent, self._host.settings.max_metric_streams - len(running)))

    def note(self, watched: list[tuple[Hosted, StoredStream]], *, stopping: bool = False) -> None:
        seen = [Sighting(stream.name, hosted.model.name, stream.time) for hosted, stream in watched]
        before, self._sightings = self._sightings, seen + self.listed({s.stream for s in seen})
        others = [s.stream for s in before] != [s.stream for s in self._sightings]
        if others or stopping or (seen and time() > self._saved + SAVE_SECONDS):
            self._saved, data = time(), msgpack.packb(self._sightings)
            self._host.archive.later(
                partial(replace, self._host.store.sightings, [data], durable=False)
            )

    def _is_awaited(self, sighting: Sighting) -> bool:
        host, (name, model, seen) = self._host, sighting
        idle_before = time() - host.settings.idle_seconds
        if max(seen, self._started) < idle_before or host.directory.owners.get(name) != model:
            return False
        if not (hosted := host.loaded.get(model)):
            return True
        # One that is running is listed as such, if there is room.
        stream = hosted.model.streams[name]
        return not stream.closed and stream.time < idle_before
