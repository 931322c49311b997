"""Computing a journal's replies again."""

from typing import Any

from exod.estimation.estimates import ERROR
from exod.numeric.saved import State
from exod.replay.journal.source import Journal, finished
from exod.replay.journal.transcript import Transcript, as_decisions
from exod.replay.play import Played, Progress
from exod.streams.model import NamedModel
from exod_protocol.messages import Message


def redo(journal: Journal, start: State, progress: Progress) -> Played:
    """Every request of the model again, in order, so that the same settings give the same bits."""
    model = NamedModel(start)
    transcript = Transcript(journal.name, start, journal.only)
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
        transcript.flush()
        decisions = as_decisions(replies, transcript.obs_dim, transcript.action_dim)
        decisions.estimates[:, ERROR:] = errors
        played.keep(decisions)
        replies.clear()
        errors.clear()
