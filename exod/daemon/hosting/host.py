"""The life cycle of models: created, loaded when asked for, unloaded when idle, deleted.

Only the serving thread calls these methods. What is in memory never runs ahead of the journal
for longer than one request: if a change cannot be recorded, the model is abandoned, and comes
back from disk as it was.
"""

import ctypes
import os
import resource
import traceback
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from time import perf_counter, time
from typing import Any

import psutil

from exod.config.daemon import DaemonSettings
from exod.daemon.hosting.archive import Archive
from exod.daemon.hosting.directory import Directory
from exod.daemon.hosting.hosted import Hosted
from exod.daemon.hosting.wait import Wait
from exod.daemon.log import log
from exod.storage.model_file import StoredStream
from exod.storage.store import Store
from exod.streams.model import NamedModel
from exod_protocol.errors import Refused

MEGABYTE = 1 << 20
LOADERS = 4  # so that one slow load does not hold up the rest
RETRY_SECONDS = 2.0  # for this long after a failure, a model is not loaded again
GRACE_SECONDS = 2.0  # a model that was used this recently is not unloaded early
SWEEP_SECONDS = 0.01  # the longest that one sweep goes on unloading
DESCRIPTORS_EACH = 2  # a model's lock and journal
MODELS_SHARE = 0.75  # of all descriptors; the rest are for clients, scrapes and checkpoints


class Host:
    def __init__(self, store: Store, settings: DaemonSettings) -> None:
        self.store, self.settings = store, settings
        self.loaded: dict[str, Hosted] = {}
        self.directory = Directory(store, settings)
        self.archive = Archive(store, int(settings.history_mb * MEGABYTE))
        self.fits = ThreadPoolExecutor(max(2, (os.cpu_count() or 1) - 1), "fit")
        self.model_failures = 0
        self._loaders = ThreadPoolExecutor(LOADERS, "load")
        self._loading: dict[str, Future[Hosted]] = {}
        self._closing: dict[str, Future[None]] = {}
        self._failed: dict[str, tuple[Refused, float]] = {}
        self._short_of: dict[str, int] = {}
        self._process = psutil.Process()
        descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        self.most_loaded = max(int(MODELS_SHARE * (descriptors - 64) / DESCRIPTORS_EACH), 2)
        self._next_rewrite = 0.0

    def running(self) -> Iterator[tuple[Hosted, StoredStream]]:
        """The streams that are neither closed nor idle."""
        since = time() - self.settings.idle_seconds
        for hosted in self.loaded.values():
            for stream in hosted.model.streams.values():
                if stream.time > since and not stream.closed:
                    yield hosted, stream

    def find(self, name: str) -> Hosted | None:
        """The model, or None if there is no such model. Raises Wait while it loads."""
        if hosted := self.loaded.get(name):
            return hosted
        self.directory.require_own(name)
        if name not in self._loading:
            if not self.store.folder(name).path.exists():
                self.directory.remove_model(name)
                return None
            self._start_loading(name)
        if not self._loading[name].done():
            raise Wait(self._loading[name])
        return self._finish_loading(name)

    def create(self, model: NamedModel) -> Hosted:
        try:
            folder = self.store.create(model.blueprint(), durable=False)
            hosted = Hosted.start(model, folder, self.archive)
        except OSError as error:
            self.archive.failures["journal"] += 1
            with suppress(OSError):
                self.archive.discard(model.name)
            raise storage_refusal(error) from None
        self.loaded[model.name] = hosted
        self.directory.set_model(model.name, set())
        log("model_created", model=model.name)
        return hosted

    def delete(self, name: str) -> None:
        if hosted := self.loaded.pop(name, None):
            hosted.close_for_deletion()
        elif name in self._closing:
            self._closing[name].result()
        self.archive.discard(name)
        self.directory.remove_model(name)
        self._failed.pop(name, None)
        self._short_of.pop(name, None)
        log("model_deleted", model=name)

    def make_room(self) -> None:
        """Raise Wait until there are descriptors for one more model, resting another if need be."""
        self._forget_closed()
        if len(self.loaded) + len(self._loading) + len(self._closing) < self.most_loaded:
            return
        if self.loaded and not self._closing:
            self.unload(min(self.loaded.values(), key=lambda hosted: hosted.used), "descriptors")
        busy: list[Future[Any]] = [*self._closing.values(), *self._loading.values()]
        raise Wait(busy[0])

    def require_memory(self) -> None:
        if self._over_memory():
            limit = self.settings.max_memory_mb
            raise Refused("limit", f"the daemon is at its max_memory_mb of {limit}")

    def require_room(self, hosted: Hosted) -> None:
        try:
            hosted.require_room()
        except OSError as error:
            self.archive.failed("journal", hosted.model.name, error)
            raise storage_refusal(error) from None

    def abandon(self, hosted: Hosted, error: Exception) -> Refused:
        """Drop a model whose change failed half-way. Returns what to tell the client."""
        name = hosted.model.name
        self._release(hosted)
        if isinstance(error, OSError):
            self._short_of[name] = max(hosted.short_of, 1)
            self.archive.failed("journal", name, error)
            return storage_refusal(error)
        self.model_failures += 1
        log("model_failed", "error", model=name, trace="".join(traceback.format_exception(error)))
        refusal = Refused("internal", f"the model {name!r} failed, and is put back: {error!r:.200}")
        self._failed[name] = refusal, time() + RETRY_SECONDS
        return refusal

    def sweep(self) -> None:
        """Unload what is idle or closed and, while memory is short, what was least lately used."""
        now, deadline = time(), perf_counter() + SWEEP_SECONDS
        self._forget_closed()
        for name in [name for name, task in self._loading.items() if task.done()]:
            with suppress(Refused):
                self._finish_loading(name)
        if self.archive.to_rewrite and now > self._next_rewrite:
            self._next_rewrite = now + RETRY_SECONDS
            self._rewrite()
        resting = [hosted for hosted in self.loaded.values() if hosted.used < now - self._grace()]
        if resting and not self._closing and self._over_memory():
            resting.sort(key=lambda hosted: hosted.used, reverse=True)
            self.unload(resting.pop(), "memory")
            self.archive.later(_return_freed_memory)
        for hosted in resting:
            if perf_counter() > deadline:
                return
            if hosted.model.name in self.archive.to_rewrite:
                continue
            if hosted.used < now - self.settings.idle_seconds:
                self.unload(hosted, "idle")
            elif all(stream.closed for stream in hosted.model.streams.values()):
                self.unload(hosted, "closed")

    def unload(self, hosted: Hosted, reason: str) -> None:
        try:
            hosted.checkpoint()
        except Exception as error:
            self.abandon(hosted, error)
            return
        self._release(hosted)
        log("model_unloaded", model=hosted.model.name, reason=reason)

    def close(self) -> None:
        self._loaders.shutdown(cancel_futures=True)
        for hosted in list(self.loaded.values()):
            self.unload(hosted, "stopping")
            wait([self._closing[hosted.model.name]])  # one copy in memory at a time
        for task in self._loading.values():
            if not task.cancelled() and not task.exception():
                task.result().close()
        self.fits.shutdown(wait=False, cancel_futures=True)
        self.archive.close()

    def _rewrite(self) -> None:
        for name in self.archive.to_rewrite.copy():
            with suppress(Wait, Refused, OSError):
                if hosted := self.find(name):
                    hosted.rewrite()
                else:
                    self.archive.to_rewrite.discard(name)
                    self.archive.worked("sync", name)

    def _forget_closed(self) -> None:
        self._closing = {name: task for name, task in self._closing.items() if not task.done()}

    def _grace(self) -> float:
        return min(GRACE_SECONDS, self.settings.idle_seconds)

    def _over_memory(self) -> bool:
        with suppress(OSError, psutil.Error):  # asking takes a descriptor, and there may be none
            return self._process.memory_info().rss > self.settings.max_memory_mb * MEGABYTE
        return False

    def _release(self, hosted: Hosted) -> None:
        del self.loaded[hosted.model.name]
        self._closing[hosted.model.name] = hosted.close()

    def _start_loading(self, name: str) -> None:
        if name in self._failed and time() < self._failed[name][1]:
            refusal = self._failed[name][0]
            raise Refused(refusal.code, refusal.message)
        if self.loaded:  # else there is nothing to unload, and waiting would not help
            self.require_memory()
        self.make_room()
        self._loading[name] = self._loaders.submit(self._load, name, self._closing.get(name))

    def _load(self, name: str, closing: Future[None] | None) -> Hosted:
        if closing:
            closing.result()
        return Hosted.load(name, self.store.folder(name), self.archive, self.fits)

    def _finish_loading(self, name: str) -> Hosted:
        try:
            hosted = self._loading.pop(name).result()
        except Exception as error:
            self.archive.failed("load", name, error)
            refusal = Refused("storage", f"cannot load the model {name!r}: {error}")
            self._failed[name] = refusal, time() + RETRY_SECONDS
            raise refusal from None
        self.archive.worked("load", name)
        self._failed.pop(name, None)
        hosted.short_of = self._short_of.pop(name, 0)
        self.loaded[name] = hosted
        self.directory.set_model(name, set(hosted.model.streams))
        return hosted


def _return_freed_memory() -> None:
    """glibc keeps it otherwise, and the daemon would seem to stay over its limit."""
    with suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)


def storage_refusal(error: OSError) -> Refused:
    cause = error.strerror or error
    return Refused("storage", f"cannot write to the state folder, so nothing changed: {cause}")
