"""The state folder: which models it holds, and which model each stream belongs to."""

import errno
import re
import shutil
from collections.abc import Iterator
from contextlib import closing, suppress
from hashlib import sha256
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryFile, mkdtemp

from platformdirs import user_state_path

from exod.errors import ExodError, InputError, unknown_name
from exod.numeric.saved import State
from exod.storage.files import sync
from exod.storage.folder import ModelFolder
from exod.storage.journal import SalvagingReader
from exod.storage.lock import Lock
from exod.storage.records import PRIVATE_FILE, PRIVATE_FOLDER
from exod.storage.snapshot import Damaged, write_snapshot


class Store:
    """Any number of processes may read. `root` defaults to the per-user state folder."""

    def __init__(self, root: Path | str | None = None) -> None:
        self.root = Path(root).expanduser().absolute() if root else user_state_path("exod")
        self.models = self.root / "models"
        self.scratch = self.root / "scratch"
        self.sightings = self.root / "sightings"
        self._changed = self.root / "changed"

    def prepare(self) -> None:
        if self.root.exists() and not self.root.is_dir():
            raise InputError(f"the state folder {self.root} is a file")
        for path in (self.root, self.models, self.scratch):
            path.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)

    def try_writing(self) -> None:
        """Raise the OSError that storing a model would."""
        for folder in (self.models, self.scratch):
            with TemporaryFile(buffering=0, dir=folder) as file:
                file.write(b"\0")

    def claim(self) -> Lock:
        """Become the folder's one daemon, and clear up after the last."""
        try:
            self.prepare()
            self.try_writing()
        except OSError as error:
            # On a full disk the daemon can still delete models.
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise ExodError(
                    f"cannot write to the state folder {self.root}: {error.strerror}"
                ) from None
        lock = Lock(self.root, f"another daemon is using the state folder {self.root}")
        for leftover in self.scratch.glob("model-*"):
            shutil.rmtree(leftover, ignore_errors=True)
        return lock

    def folder(self, model: str) -> ModelFolder:
        """A name is data: the path has only a harmless likeness of it, and its hash."""
        likeness = re.sub(r"[^a-z0-9]+", "_", model.lower())[:32]
        return ModelFolder(self.models / f"{likeness}-{sha256(model.encode()).hexdigest()[:24]}")

    def folders(self) -> list[ModelFolder]:
        return [ModelFolder(path) for path in sorted(self.models.glob("*-*")) if path.is_dir()]

    def rosters(self) -> Iterator[tuple[str, set[str]]]:
        """Each model's name, with the names of its streams."""
        for folder in self.folders():
            # A model whose very name is lost says so when it is asked for by that name.
            with suppress(InputError, FileNotFoundError):
                yield folder.read_roster() or _rebuilt_roster(folder)

    def find(self, *, stream: str | None = None, model: str | None = None) -> ModelFolder:
        """The folder of the model that is named, or else of the stream's model."""
        if model is not None and self.folder(model).path.exists():
            return self.folder(model)
        rosters = dict(self.rosters())
        if not rosters:
            raise InputError(f"there is no model in the state folder {self.root}")
        if model is not None:
            raise unknown_name("model", model, rosters)
        owners = {name: owner for owner, streams in rosters.items() for name in streams}
        if stream not in owners:
            raise unknown_name("stream", stream, owners)
        return self.folder(owners[stream])

    def create(self, state: State, *, durable: bool = True) -> ModelFolder:
        """Make a model's folder appear whole, with `state` as its first checkpoint."""
        name = state["name"]
        folder = self.folder(name)
        if folder.path.exists():
            raise InputError(f"there is already a model {name!r} in {self.root}")
        draft = ModelFolder(self._new_scratch())
        try:
            write_snapshot(draft.checkpoint(0), state, durable=durable)
            draft.journal(0).touch(PRIVATE_FILE)
            draft.write_roster(
                name, (stream["name"] for stream in state["streams"]), durable=durable
            )
            draft.path.rename(folder.path)
        finally:
            shutil.rmtree(draft.path, ignore_errors=True)
        if durable:
            sync(self.models)
        return folder

    def discard(self, model: str) -> Path:
        """Make a model vanish at once. Returns the folder that is left to remove."""
        folder = self.folder(model)
        with closing(folder.lock(model)):
            # Renaming needs no new block, so a full disk can be cleared this way.
            return folder.path.rename(self.scratch / f"model-{token_hex(8)}")

    def announce_change(self) -> None:
        """Tell a running daemon that another process has added or removed a model."""
        self._changed.write_text(token_hex(8))

    def last_change(self) -> str:
        return self._changed.read_text() if self._changed.exists() else ""

    def _new_scratch(self) -> Path:
        return Path(mkdtemp(prefix="model-", dir=self.scratch))


def _rebuilt_roster(folder: ModelFolder) -> tuple[str, set[str]]:
    """From the newest checkpoint that can be read, if any, and the journal after it."""
    position, stored = folder.newest_model()
    name = stored and stored["name"]
    streams = {stream["name"] for stream in stored["streams"]} if stored else set()
    for record in SalvagingReader(folder.journals(), position):
        for request, reply in record.exchanges():
            name = reply.get("model", name)
            if reply.get("deleted"):
                streams.discard(request["stream"])
            elif "stream" in request:
                streams.add(request["stream"])
    if not name:
        raise Damaged(f"nothing in {folder.path} names its model")
    return name, streams
