"""A model in memory, with the journal that makes its changes last."""

from concurrent.futures import Executor, Future
from contextlib import ExitStack, suppress
from math import inf
from pathlib import Path
from time import time

from exod.daemon.hosting.archive import Archive
from exod.daemon.log import log
from exod.storage.folder import ModelFolder
from exod.storage.journal import record_payload
from exod.storage.lock import Lock
from exod.storage.records import HEADER, Appender
from exod.streams.model import NamedModel
from exod.streams.recovery import recover

# Recovery redoes the work since the last checkpoint, so this bounds the wait at a restart.
MAX_UNSAVED_SECONDS = 1.5


class Hosted:
    def __init__(
        self,
        model: NamedModel,
        folder: ModelFolder,
        lock: Lock,
        journal: Appender,
        archive: Archive,
    ) -> None:
        self.model, self.folder = model, folder
        self.position = 0  # records in the journal, ever
        self.saved = 0  # the position of the last checkpoint
        self.unsaved_seconds = 0.0
        self.used = time()
        self.replies, self.reply_seconds = 0, 0.0
        self.short_of = 0  # the size of a record for which there was no room
        self.limits_checked = False
        self._lock, self._journal, self._archive = lock, journal, archive
        self._saving: Future[None] | None = None
        self._sync_soon(folder.path)

    @classmethod
    def start(cls, model: NamedModel, folder: ModelFolder, archive: Archive) -> Hosted:
        """Host a model whose folder has just been made."""
        with ExitStack() as undo:
            lock = folder.lock(model.name)
            undo.callback(lock.close)
            hosted = cls(model, folder, lock, Appender(folder.journal(0)), archive)
            undo.pop_all()
        hosted._sync_soon(folder.checkpoint(0), folder.path.parent)
        return hosted

    @classmethod
    def load(cls, name: str, folder: ModelFolder, archive: Archive, fits: Executor) -> Hosted:
        """Recover a model from its folder. This is slow, and runs off the serving thread."""
        with ExitStack() as undo:
            lock = folder.lock(name)
            undo.callback(lock.close)
            recovery = recover(folder, fits)
            model, reader = recovery.model, recovery.reader
            redone = reader.position - recovery.checkpoint
            # Format 1 gave an imported model no journal until it was loaded.
            if (loss := folder.missing_journal()) and (reader.position or not model.upgrades):
                archive.failures["journal"] += 1
                log("journal_missing", "error", model=name, detail=loss)
            for note in recovery.repair():
                archive.repairs += 1
                log("storage_repaired", "warning", model=name, detail=note)
            if model.upgrades:
                kept = recovery.save_upgrade()
                log("model_upgraded", model=name, changes=model.upgrades, old_file=kept)
            if folder.read_roster() != (name, set(model.streams)):
                with suppress(OSError):  # a full disk must not keep a model from loading
                    folder.write_roster(name, model.streams)
            journal = Appender(reader.segment or folder.journal(reader.position))
            undo.pop_all()
        hosted = cls(model, folder, lock, journal, archive)
        hosted.position, hosted.saved = reader.position, recovery.checkpoint
        # Otherwise the work would add up over a series of crashes.
        hosted.unsaved_seconds = inf if hosted.position > hosted.saved else 0.0
        log("model_loaded", model=name, streams=len(model.streams), redone=redone)
        if model.diverged:
            detail = "recomputed replies differ from the journal's: another version or CPU?"
            log("recovery_inexact", "warning", model=name, detail=detail)
        return hosted

    def record(self, now: float, request: bytes, reply: bytes) -> None:
        payload = record_payload(now, request, reply)
        try:
            self._journal.append(payload)
        except OSError:
            self.short_of = HEADER.size + len(payload)
            raise
        self.position += 1
        self.used = now
        self._archive.unsynced[self._journal.path] = self.model.name

    def require_room(self) -> None:
        """After a failed write, find out before changing the model whether the next would fail."""
        self._journal.require_room(self.short_of)
        self.short_of = 0
        self._archive.worked("journal", self.model.name)

    def amend_roster(self, stream: str, present: bool) -> None:
        self.folder.amend_roster(stream, present)
        self._sync_soon(self.folder.roster)

    def checkpoint_if_due(self, every: int) -> None:
        due = self.position - self.saved >= every or self.unsaved_seconds > MAX_UNSAVED_SECONDS
        if due and (self._saving is None or self._saving.done()):
            self.checkpoint()

    def checkpoint(self) -> None:
        """Copy the state, to be written later, and start a new segment of the journal."""
        unchanged = self.position == self.saved
        self.saved, self.unsaved_seconds = self.position, 0.0
        if unchanged:
            return
        state = self.model.state()
        try:
            self._start_segment()
        except OSError as error:
            self._archive.failed("checkpoint", self.model.name, error)
            return
        self._saving = self._archive.save(self.folder, self.position, state)

    def rewrite(self) -> None:
        """After a failed sync: put on disk anew whatever it may have lost."""
        if self._saving and not self._saving.done():
            return
        try:
            self.folder.write_roster(self.model.name, self.model.streams, durable=False)
            self._start_segment()
        except OSError as error:
            self._archive.failed("checkpoint", self.model.name, error)
            return
        self.saved, self.unsaved_seconds = self.position, 0.0
        self._saving = self._archive.rewrite(self.folder, self.position, self.model.state())

    def _start_segment(self) -> None:
        journal = Appender(self.folder.journal(self.position))
        self._journal.close()
        self._journal = journal
        self._sync_soon(self.folder.path)

    def _sync_soon(self, *paths: Path) -> None:
        self._archive.unsynced.update(dict.fromkeys(paths, self.model.name))

    def close(self) -> Future[None]:
        """The result is ready once the folder may be loaded again."""
        self._journal.close()
        return self._archive.later(self._lock.close)

    def close_for_deletion(self) -> None:
        if self._saving and not self._saving.cancel():
            self._saving.result()
        self._journal.close()
        self._lock.close()
