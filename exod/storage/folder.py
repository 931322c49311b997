"""One model's folder.

Files are named by position, the number of journal records before them: `checkpoint-N` is the
state after N records, and `journal-N` holds the records that follow.
"""

import os
import re
import shutil
from collections.abc import Iterable
from contextlib import closing, suppress
from hashlib import sha256
from pathlib import Path

import msgpack

from exod.errors import InputError
from exod.numeric.saved import State
from exod.storage.files import replace, sync
from exod.storage.lock import Lock
from exod.storage.model_file import read_model_file
from exod.storage.records import PRIVATE_FOLDER, Appender, framed, payloads

NEWEST_KEPT = 2  # the second stands in for a damaged first
NUMBERED = re.compile(r"(checkpoint|journal)-(\d{16})")


class ModelFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.roster = path / "streams"
        self.damaged = path / "damaged"
        self.before_upgrade = path / "before-upgrade"

    def checkpoint(self, position: int) -> Path:
        return self.path / f"checkpoint-{position:016}"

    def journal(self, position: int) -> Path:
        return self.path / f"journal-{position:016}"

    def checkpoints(self) -> dict[int, Path]:
        return self._numbered("checkpoint")

    def journals(self) -> dict[int, Path]:
        return self._numbered("journal")

    def model_at(self, position: int) -> State | None:
        """None unless there is such a checkpoint, and it can be read."""
        with suppress(InputError, OSError):
            return read_model_file(self.checkpoint(position))
        return None

    def newest_model(self) -> tuple[int, State | None]:
        for position in reversed(self.checkpoints()):
            if stored := self.model_at(position):
                return position, stored
        return 0, None

    def keep_before_upgrade(self, position: int) -> Path:
        """Copy a checkpoint to where no trimming reaches. A copy never replaces a different one."""
        data = self.checkpoint(position).read_bytes()
        self.before_upgrade.mkdir(PRIVATE_FOLDER, exist_ok=True)
        kept = self.before_upgrade / f"checkpoint-{position:016}-{sha256(data).hexdigest()[:8]}"
        replace(kept, [data])
        sync(self.path)
        return kept

    def lock(self, name: str) -> Lock:
        return Lock(self.path, f"the model {name!r} is in use; close its streams first")

    def read_roster(self) -> tuple[str, set[str]] | None:
        """The model's name and its streams', so that finding a stream loads no model.

        The journal has the last word. None if the roster is missing or damaged.
        """
        data = self.roster.read_bytes() if self.roster.exists() else b""
        records = list(payloads(data))
        if not records or records[-1][1] != len(data):
            return None
        name, *changes = (msgpack.unpackb(payload) for payload, _ in records)
        return name, {stream for stream, present in dict(changes).items() if present}

    def write_roster(self, name: str, streams: Iterable[str], *, durable: bool = True) -> None:
        entries = [name, *([stream, True] for stream in streams)]
        replace(self.roster, [framed(msgpack.packb(entry)) for entry in entries], durable=durable)

    def amend_roster(self, stream: str, present: bool) -> None:
        with closing(Appender(self.roster)) as roster:
            roster.append(msgpack.packb([stream, present]))

    def thin(self, spacing: int) -> None:
        """Keep the first checkpoint, the newest ones, and one per `spacing` bytes of journal."""
        checkpoints, journals = self.checkpoints(), self.journals()
        since_kept = 0
        segments = iter(journals.items())
        start, segment = next(segments, (0, None))
        for position in list(checkpoints)[1:-NEWEST_KEPT]:
            while segment and start < position:
                since_kept += segment.stat().st_size
                start, segment = next(segments, (0, None))
            if since_kept >= spacing:
                since_kept = 0
            else:
                checkpoints[position].unlink()

    def history_bytes(self) -> int:
        """The size of all that recovery does not need."""
        needed_from = min(list(self.checkpoints())[-NEWEST_KEPT:], default=0)
        return sum(path.stat().st_size for path in [*self._before(needed_from), *self._set_aside()])

    def forget_oldest(self) -> int:
        """Start the history at its second checkpoint. Returns how many records are now gone."""
        shutil.rmtree(self.damaged, ignore_errors=True)
        positions = list(self.checkpoints())
        spare = len(positions) > NEWEST_KEPT
        start = positions[1] if spare else min(positions, default=0)
        for path in self._before(start):
            path.unlink()
        return start

    def missing_journal(self) -> str | None:
        """Says so if the newest checkpoint lacks its journal, which is made before it."""
        position = max(self.checkpoints(), default=0)
        if self.journal(position).exists():
            return None
        return f"{self.journal(position).name} is missing, with any records after {position:,}"

    def _before(self, position: int) -> list[Path]:
        """Checkpoints first, so that whatever one remains has its journal."""
        numbered = [*self.checkpoints().items(), *self.journals().items()]
        return [path for start, path in numbered if start < position]

    def _set_aside(self) -> list[Path]:
        return list(self.damaged.glob("*"))

    def _numbered(self, kind: str) -> dict[int, Path]:
        matches = map(NUMBERED.fullmatch, sorted(entry.name for entry in os.scandir(self.path)))
        return {int(m[2]): self.path / m[0] for m in matches if m and m[1] == kind}
