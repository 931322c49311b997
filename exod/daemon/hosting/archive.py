"""The slow side of storage, on threads of its own: syncing, checkpoints and trimming."""

import errno
import shutil
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from threading import Event, Lock, Thread
from time import time
from typing import Any

from exod.daemon.log import log
from exod.numeric.saved import State
from exod.storage.files import sync
from exod.storage.folder import ModelFolder
from exod.storage.snapshot import write_snapshot
from exod.storage.store import Store

SYNC_SECONDS = 0.4
SYNC_THREADS = 8  # the file system merges syncs that arrive together
TRIM_STEPS = 16  # history is forgotten in pieces of about this fraction of its budget
FAILURES = ("journal", "sync", "checkpoint", "load")


class Archive:
    def __init__(self, store: Store, history_bytes: int) -> None:
        self.unsynced: dict[str | Path, str] = {}  # with the model that each belongs to
        # After a failed sync Linux may drop the data, and report the next one as a success.
        self.to_rewrite: set[str] = set()
        self.failures = Counter(dict.fromkeys(FAILURES, 0))
        self.trouble: dict[tuple[str, str], str] = {}  # by kind and model, until it works again
        self.repairs = 0
        self.checkpoints = 0
        self.last_checkpoint: float | None = None
        self.history_bytes = 0
        self._store, self._budget = store, history_bytes
        self._histories: dict[Path, int] = {}
        self._trimming = Lock()
        self._stopping = Event()
        self._writer = ThreadPoolExecutor(1, "checkpoints")
        self._syncer = Thread(target=self._keep_syncing, name="sync", daemon=True)
        self._syncer.start()
        self.later(self._survey)

    def later(self, task: Callable[..., Any], *arguments: Any) -> Future[Any]:
        """Tasks run one at a time, in order."""
        return self._writer.submit(task, *arguments)

    def save(self, folder: ModelFolder, position: int, state: State) -> Future[None]:
        return self.later(self._save, folder, position, state)

    def rewrite(self, folder: ModelFolder, position: int, state: State) -> Future[None]:
        """Save, and write anew all else that the model needs to outlast a power cut."""
        self.to_rewrite.discard(state["name"])
        return self.later(self._rewrite, folder, position, state)

    def discard(self, model: str) -> None:
        with self._trimming:
            remains = self._store.discard(model)
        self.unsynced[self._store.models] = model
        self.to_rewrite.discard(model)
        for kind in FAILURES:
            self.worked(kind, model)
        self.later(shutil.rmtree, remains)
        self.later(self._trim, self._store.folder(model))

    def failed(self, kind: str, model: str, error: BaseException) -> None:
        self.failures[kind] += 1
        if self.trouble.get((kind, model)) != str(error):
            log(f"{kind}_failed", "error", model=model, cause=str(error))
        self.trouble[kind, model] = str(error)

    def worked(self, kind: str, model: str) -> None:
        if self.trouble.pop((kind, model), None) is not None:
            log(f"{kind}_works_again", model=model)

    def close(self) -> None:
        self._writer.shutdown()
        self._stopping.set()
        self._syncer.join()

    def _save(self, folder: ModelFolder, position: int, state: State) -> bool:
        try:
            write_snapshot(folder.checkpoint(position), state)
            folder.thin(self._budget // TRIM_STEPS)
        except Exception as error:
            self.failed("checkpoint", state["name"], error)
            return False
        self.worked("checkpoint", state["name"])
        self.checkpoints += 1
        self.last_checkpoint = time()
        self._trim(folder)
        return True

    def _rewrite(self, folder: ModelFolder, position: int, state: State) -> None:
        name = state["name"]
        try:
            sync(folder.roster)
            sync(self._store.models)
        except OSError as error:
            self._sync_failed(name, error)
        if not self._save(folder, position, state):
            self.to_rewrite.add(name)
        elif name not in self.to_rewrite:
            self.worked("sync", name)

    def _survey(self) -> None:
        for folder in self._store.folders():
            self._measure(folder)
        self._trim()

    def _trim(self, changed: ModelFolder | None = None) -> None:
        """While over the budget, the model with the longest history forgets its oldest part."""
        if changed:
            self._measure(changed)
        while self.history_bytes > self._budget:
            folder = ModelFolder(max(self._histories, key=self._histories.__getitem__))
            before = self.history_bytes
            with self._trimming, suppress(FileNotFoundError):
                roster, first_kept = folder.read_roster(), folder.forget_oldest()
                model = roster[0] if roster else folder.path.name
                log("history_dropped", model=model, records=first_kept, cause="history_mb")
            self._measure(folder)
            if self.history_bytes >= before:
                return

    def _measure(self, folder: ModelFolder) -> None:
        self.history_bytes -= self._histories.pop(folder.path, 0)
        with suppress(FileNotFoundError):
            self._histories[folder.path] = size = folder.history_bytes()
            self.history_bytes += size

    def _keep_syncing(self) -> None:
        with ThreadPoolExecutor(SYNC_THREADS, "sync") as pool:
            stopping = False
            while not stopping:
                stopping = self._stopping.wait(SYNC_SECONDS)
                taken = [self.unsynced.popitem() for _ in range(len(self.unsynced))]
                list(pool.map(self._sync, taken))

    def _sync(self, taken: tuple[str | Path, str]) -> None:
        path, model = taken
        try:
            with suppress(FileNotFoundError):
                sync(path)
        except OSError as error:
            if error.errno in (errno.EMFILE, errno.ENFILE):  # it was not even opened
                self.unsynced[path] = model
            else:
                self._sync_failed(model, error)

    def _sync_failed(self, model: str, error: OSError) -> None:
        self.to_rewrite.add(model)
        self.failed("sync", model, error)
