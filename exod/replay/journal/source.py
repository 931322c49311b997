"""The daemon's own logs: finding one, and reading it. That takes no checkpoint."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from exod.errors import ExodError, InputError
from exod.numeric.saved import State
from exod.replay.journal.transcript import Transcript
from exod.replay.play import Progress
from exod.storage.folder import ModelFolder
from exod.storage.journal import Record, SalvagingReader
from exod.storage.store import Store
from exod.traces.names import listed

RECORD_BYTES = 250  # roughly, for the progress bar
MAX_NOTES = 20


class Journal(NamedTuple):
    name: str
    start: State | None  # the model before the first record, unless its checkpoint is lost
    only: str | None  # the stream of interest, or None for all
    records: Callable[[Progress], Iterator[Record]]
    notes: list[str]
    is_unbroken: Callable[[], bool] = lambda: True
    any_checkpoint: Callable[[], State | None] = lambda: None

    @property
    def is_from_birth(self) -> bool:
        return self.start is not None and self.start["controller"] is None


def find_journal(state: Path | None, stream: str | None, model: str | None = None) -> Journal:
    """`state` is a state folder or one model's folder. A lone model needs no name."""
    folder = find_folder(state, stream, model)
    position = min(folder.journals(), default=0)
    start, roster = folder.model_at(position), folder.read_roster()
    notes = [f"The journal's first {position:,} records are no longer kept."] if position else []

    def is_unbroken() -> bool:
        reader = SalvagingReader(folder.journals(), position)
        with trimming_explained():
            deque(reader.payloads(), maxlen=0)
        return not reader.has_gaps

    return Journal(
        stream or (start["name"] if start else roster[0] if roster else folder.path.name),
        start,
        stream,
        partial(salvaged_records, folder, position, notes),
        notes,
        is_unbroken,
        lambda: folder.newest_model()[1],
    )


def find_folder(state: Path | None, stream: str | None, model: str | None) -> ModelFolder:
    store = Store(state)
    if state is not None and state.is_dir():
        folder = ModelFolder(state)
        if folder.journals() or folder.checkpoints():
            return folder
    if stream is None and model is None and len(rosters := dict(store.rosters())):
        if len(rosters) > 1:
            streams = sorted(name for names in rosters.values() for name in names)
            raise InputError(f"name one of the streams in {store.root}: {listed(streams)}")
        model = next(iter(rosters))
    return store.find(stream=stream, model=model)


def salvaged_records(
    folder: ModelFolder, position: int, notes: list[str], progress: Progress
) -> Iterator[Record]:
    if not (segments := folder.journals()):
        return
    reader, newest = SalvagingReader(segments, position), max(segments)
    with trimming_explained():
        expected = max(newest + segments[newest].stat().st_size // RECORD_BYTES - position, 1)
        for count, record in enumerate(reader):
            if count % 256 == 0:
                progress(min(count / expected, 1.0))
            yield record
    notes += first_few(reader.skipped)
    if folder.checkpoints() and (loss := folder.missing_journal()):
        notes.append(f"{loss}.")


@contextmanager
def trimming_explained() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise ExodError("the history was trimmed while it was read; try again") from None


def first_few(notes: list[str]) -> list[str]:
    more = len(notes) - MAX_NOTES
    return [*notes[:MAX_NOTES], f"And {more:,} more like these."] if more > 0 else notes


def transcribe(journal: Journal, progress: Progress) -> Transcript:
    """What the journal says, with nothing computed."""
    transcript = Transcript(journal.name, journal.start, journal.only)
    for record in journal.records(progress):
        transcript.add(record)
        if transcript.is_full():
            transcript.flush()
    transcript.flush()
    return finished(transcript, journal)


def finished(transcript: Transcript, journal: Journal) -> Transcript:
    if not transcript.trace.counts.transitions:
        raise InputError(f"the journal has no steps of {journal.name!r}")
    transcript.trace.notes += journal.notes + first_few(transcript.losses)
    return transcript
