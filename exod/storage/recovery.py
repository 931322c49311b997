"""Rebuilding a model from a checkpoint and the journal after it."""

from collections.abc import Iterator, Mapping
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass
from os import truncate
from pathlib import Path
from typing import Any

from exod.errors import ExodError, InputError
from exod.storage.files import UNFINISHED
from exod.storage.folder import ModelFolder
from exod.storage.journal import Reader, Record
from exod.storage.model import Model
from exod.storage.records import PRIVATE_FOLDER
from exod.storage.snapshot import Damaged, read_snapshot


def read_model(
    path: Path, executor: Executor | None = None, settings: Mapping[str, Any] | None = None
) -> Model:
    """The model in a checkpoint or a model file, perhaps with some settings changed."""
    state = read_snapshot(path)
    try:
        state["settings"] |= settings or {}
        return Model(state, executor)
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, IndexError) as error:
        cause = "these settings" if settings else "this version of exod"
        raise InputError(f"the model in {path} does not fit {cause}: {error!r}") from None


class History:
    """A model's retained journal, from its first checkpoint. A daemon may be writing to it."""

    def __init__(self, folder: ModelFolder) -> None:
        self.folder = folder
        self.position = min(folder.checkpoints(), default=0)  # 0 unless some has been forgotten

    def start(self, settings: Mapping[str, Any] | None = None) -> Model:
        """The model as it was before the first record, ready for `Model.redo`."""
        return read_model(self.folder.checkpoint(self.position), settings=settings)

    def records(self) -> Iterator[Record]:
        reader = Reader(self.folder.journals(), self.position)
        try:
            yield from reader
        except FileNotFoundError:
            raise ExodError("the history was trimmed while it was read; try again") from None
        if reader.unreached():
            raise Damaged(f"the journal in {self.folder.path} breaks off at {reader.position}")


@dataclass
class Recovery:
    """The newest state that a folder holds, and what was found wrong on the way."""

    folder: ModelFolder
    model: Model
    checkpoint: int
    reader: Reader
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
        except (Damaged, FileNotFoundError):
            bad.append(path)
            continue
        reader = Reader(folder.journals(), position)
        for record in reader:
            model.redo(record)
        return Recovery(folder, model, position, reader, bad)
    raise Damaged(f"no checkpoint in {folder.path} can be read")
