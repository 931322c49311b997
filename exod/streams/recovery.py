"""Rebuilding a model from a checkpoint and the journal after it."""

from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass
from os import truncate
from pathlib import Path

from exod.storage.files import UNFINISHED
from exod.storage.folder import ModelFolder
from exod.storage.journal import JournalReader
from exod.storage.records import PRIVATE_FILE, PRIVATE_FOLDER
from exod.storage.snapshot import Damaged, naming_file, read_snapshot, write_snapshot
from exod.streams.model import NamedModel


def read_model(path: Path, executor: Executor | None = None) -> NamedModel:
    """The model in a checkpoint or a model file."""
    converted: list[str] = []
    state = read_snapshot(path, converted)
    with naming_file(path):
        model = NamedModel(state, executor)
    model.upgrades[:0] = converted
    return model


@dataclass
class Recovery:
    """The newest state that a folder holds, and what was found wrong on the way."""

    folder: ModelFolder
    model: NamedModel
    checkpoint: int
    reader: JournalReader
    bad_checkpoints: list[Path]

    def repair(self) -> list[str]:
        """Set aside what is damaged, so that the journal can go on. Returns what was done."""
        for path in self.folder.path.glob(f".*{UNFINISHED}"):
            path.unlink()
        notes = [self._set_aside(path, "is damaged") for path in self.bad_checkpoints]
        notes += [self._set_aside(path, "follows damage") for path in self.reader.unreached()]
        segment, offset = self.reader.segment, self.reader.offset
        if segment and (extra := segment.stat().st_size - offset):
            with suppress(OSError):  # the disk may be full
                self._aside(segment).write_bytes(segment.read_bytes()[offset:])
            truncate(segment, offset)
            notes.append(f"{segment.name} ended in {extra} torn or damaged bytes, now cut off")
        return notes

    def save_upgrade(self) -> Path:
        """Write the model anew, so that it is upgraded only once. Returns where the old file is."""
        kept = self.folder.keep_before_upgrade(self.checkpoint)
        self.checkpoint, self.reader.segment = self.reader.position, None
        self.folder.journal(self.checkpoint).touch(PRIVATE_FILE)
        write_snapshot(self.folder.checkpoint(self.checkpoint), self.model.state())
        return kept

    def _set_aside(self, path: Path, reason: str) -> str:
        path.replace(self._aside(path))
        return f"{path.name} {reason}, and was set aside"

    def _aside(self, path: Path) -> Path:
        self.folder.damaged.mkdir(PRIVATE_FOLDER, exist_ok=True)
        return self.folder.damaged / path.name


def recover(folder: ModelFolder, executor: Executor | None = None) -> Recovery:
    """Reads only, so it is safe beside a running daemon."""
    bad = []
    for position, path in reversed(folder.checkpoints().items()):
        try:
            model = read_model(path, executor)
        except Damaged, FileNotFoundError:
            bad.append(path)
            continue
        reader = JournalReader(folder.journals(), position)
        for record in reader:
            model.redo(record)
        model.finish_redoing()
        return Recovery(folder, model, position, reader, bad)
    raise Damaged(f"no checkpoint in {folder.path} can be read")
