"""The daemon's own logs: finding one, and computing its replies again."""

from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from exod.config import Settings, override
from exod.errors import InputError
from exod.numeric.saved import State
from exod.numeric.transitions import BLIND_ERROR, ERROR
from exod.replay.play import Played, Progress
from exod.replay.transcript import Transcript, as_decisions
from exod.storage.folder import ModelFolder
from exod.storage.journal import Record
from exod.storage.model import Model
from exod.storage.recovery import History
from exod.storage.snapshot import read_snapshot
from exod.storage.store import Store
from exod.traces.names import listed
from exod_protocol.messages import Message

RECORD_BYTES = 250  # roughly, for the progress bar


class Journal(NamedTuple):
    name: str
    start: State  # the model before the first record
    only: str | None  # the stream of interest, or None for all
    records: Callable[[Progress], Iterator[Record]]
    notes: list[str]

    @property
    def is_from_birth(self) -> bool:
        return self.start["controller"] is None

    def settings(self, changes: dict[str, Any]) -> Settings:
        return override(Settings(), self.start["settings"] | changes)


def find_journal(state: Path | None, stream: str | None, model: str | None = None) -> Journal:
    """`state` is a state folder or one model's folder. A lone model needs no name."""
    store = Store(state)
    if state is not None and state.is_dir() and ModelFolder(state).checkpoints():
        folder = ModelFolder(state)
    else:
        if stream is None and model is None and len(rosters := dict(store.rosters())):
            if len(rosters) > 1:
                streams = sorted(name for names in rosters.values() for name in names)
                raise InputError(f"name one of the streams in {store.root}: {listed(streams)}")
            model = next(iter(rosters))
        folder = store.find(stream=stream, model=model)
    history = History(folder)
    start = read_snapshot(folder.checkpoint(history.position))
    notes = [f"The journal's first {history.position:,} records are no longer kept."]
    return Journal(
        stream or start["name"],
        start,
        stream,
        lambda progress: records_so_far(history, progress),
        notes if history.position else [],
    )


def records_so_far(history: History, progress: Progress) -> Iterator[Record]:
    starts = [start for start in history.folder.journals() if start >= history.position]
    if not starts:
        return
    newest = history.folder.journal(starts[-1]).stat().st_size // RECORD_BYTES
    expected = max(starts[-1] + newest - history.position, 1)
    for count, record in enumerate(history.records()):
        if count % 256 == 0:
            progress(min(count / expected, 1.0))
        yield record


def transcribe(journal: Journal, progress: Progress) -> Transcript:
    """What the journal says, with nothing computed."""
    transcript = Transcript(journal.name, Model(journal.start), journal.only)
    for record in journal.records(progress):
        transcript.add(record)
        if transcript.is_full():
            transcript.flush()
    transcript.flush()
    return finished(transcript, journal)


def redo(journal: Journal, changes: dict[str, Any], progress: Progress) -> Played:
    """Every request of the model again, in order, so that the same settings give the same bits."""
    model = Model(journal.start | {"settings": asdict(journal.settings(changes))})
    transcript = Transcript(journal.name, model, journal.only)
    played = Played(transcript.trace, model.controller, logged=transcript.logged)
    replies: list[Message] = []
    errors: list[Any] = []
    for record in journal.records(progress):
        computed, exchanges = model.redo(record), record.exchanges()
        for place in transcript.add(record):
            stream = model.streams[exchanges[place][0]["stream"]]
            replies.append(computed[place])
            errors.append(model.controller.streams.rows.estimate[stream.index, ERROR:].tolist())
        if transcript.is_full():
            keep(played, transcript, replies, errors)
    keep(played, transcript, replies, errors)
    finished(transcript, journal)
    played.controller = model.controller  # a change of limits builds a new one
    played.hidden = max(played.hidden, transcript.hidden)
    return played


def keep(played: Played, transcript: Transcript, replies: list[Message], errors: list[Any]) -> None:
    if replies:
        decisions = as_decisions(replies, transcript.action_dim)
        decisions.estimates[:, ERROR : BLIND_ERROR + 1] = errors
        played.keep(decisions)
        transcript.flush()
        replies.clear()
        errors.clear()


def finished(transcript: Transcript, journal: Journal) -> Transcript:
    if not transcript.trace.counts.transitions:
        raise InputError(f"the journal has no steps of {journal.name!r}")
    transcript.trace.notes += journal.notes
    return transcript
