"""The replies to `ping` and `status`, and the recent history that goes with them."""

from collections import deque
from importlib.metadata import version
from itertools import islice
from time import time

from msgspec import to_builtins

from exod.control.decisions import StreamSummary
from exod.daemon.hosting.host import Host
from exod.daemon.hosting.hosted import Hosted
from exod.daemon.log import log
from exod.daemon.monitoring.absent import AbsentStreams
from exod.daemon.monitoring.forecasts import Forecasts
from exod.daemon.monitoring.tally import Tally
from exod.storage.model_file import StoredStream
from exod_protocol.messages import PROTOCOL, Message

FEATURES = [
    "allowed",
    "batch",
    "configure",
    "curve",
    "fallback",
    "force",
    "forecast",
    "inputs",
    "limits",
    "missing",
    "models",
    "names",
    "objective",
    "observe",
    "publish",
    "setpoints",
    "shards",
    "source",
    "suspect",
]
DEFAULT_ROWS = 1000
HISTORY_POINTS = 60


class Trail:
    """A stream's recent course: a point for each sampling in which it has moved."""

    def __init__(self, stream: StoredStream) -> None:
        self.stream = stream
        self.last: StreamSummary | None = None
        self.faulty: set[str] = set()
        self.unmet = False
        self.points: deque[tuple[float, float | None, float | None]] = deque(maxlen=HISTORY_POINTS)

    def extend(self, summary: StreamSummary) -> None:
        last, self.last = self.last, summary
        if summary.steps == (last.steps if last else 0):
            return
        reward = summary.recent_reward
        if last and (count := summary.rewarded_steps - last.rewarded_steps):
            reward = (summary.reward_sum - last.reward_sum) / count
        self.points.append((self.stream.time, next(iter(summary.decision.exo), None), reward))
        self._log_sensors(summary, last)
        self._log_control(summary, last)
        if last and (now := _verdict(summary)) != _verdict(last):
            log("tracking_changed", stream=self.stream.name, step=summary.steps, **now)

    def _log_sensors(self, summary: StreamSummary, last: StreamSummary | None) -> None:
        """By the counts, since a bad reading may have come and gone between two samplings."""
        before = last.suspect_readings if last else {}
        faulty = {name for name, n in summary.suspect_readings.items() if n > before.get(name, 0)}
        facts: Message = {"stream": self.stream.name, "step": summary.steps}
        for name in sorted(faulty - self.faulty):
            fault, count = summary.faults.get(name, "passed"), summary.suspect_readings[name]
            log("sensor_suspect", "warning", **facts, sensor=name, fault=fault, readings=count)
        for name in sorted(self.faulty - faulty):
            log("sensor_recovered", **facts, sensor=name)
        self.faulty = faulty

    def _log_control(self, summary: StreamSummary, last: StreamSummary | None) -> None:
        """By the counts too."""
        facts: Message = {"stream": self.stream.name, "step": summary.steps}
        if summary.handbacks > (last.handbacks if last else 0):
            log("handed_back", "warning", **facts, count=summary.handbacks, reason=summary.reason)
        if last and summary.in_charge and not last.in_charge:
            log("took_control", **facts)
        unmet = [name for name, limit in summary.limits.items() if limit.unmet]
        was_unmet = self.unmet
        self.unmet = bool(unmet) or summary.limit_breaks > (last.limit_breaks if last else 0)
        if self.unmet and not was_unmet:
            log("limit_unmet", "warning", **facts, sensors=unmet, steps=summary.limit_breaks)

    def history(self) -> Message:
        names = ("time", "exo", "reward")
        return {name: [point[place] for point in self.points] for place, name in enumerate(names)}


class Status:
    def __init__(self, host: Host, tally: Tally) -> None:
        self.version = version("exod")
        self._host, self._tally = host, tally
        self._trails: dict[str, Trail] = {}
        self._forecasts = Forecasts(host.fits)
        self.absent = AbsentStreams(host)

    def watched(self) -> list[tuple[Hosted, StoredStream]]:
        """The streams that have a history, and series of their own in the metrics."""
        return list(islice(self._host.running(), self._host.settings.max_metric_streams))

    def sample(self) -> None:
        trails, watched = {}, self.watched()
        self.absent.note(watched)
        for hosted, stream in watched:
            trails[stream.name] = trail = self._trail(stream)
            trail.extend(hosted.model.controller.summary(stream.index))
        self._trails = trails

    def ping(self) -> Message:
        directory = self._host.directory
        return {
            "protocol": PROTOCOL,
            "features": FEATURES,
            "version": self.version,
            "shard": directory.shard,
            "shards": directory.shards,
        }

    def totals(self) -> dict[str, int]:
        host = self._host
        host.directory.refresh()
        return {
            "streams": sum(1 for _ in host.running()),
            "stored_streams": len(host.directory.owners),
            "models": len(host.loaded),
            "stored_models": len(host.directory.models),
            "decisions": self._tally.decisions,
            "refusals": self._tally.refusals.total(),
        }

    def of_all(self, limit: int | None) -> Message:
        return self._report(list(islice(self._host.running(), limit or DEFAULT_ROWS)))

    def of_one(self, hosted: Hosted, stream: StoredStream) -> Message:
        """The stream's row is at the top level too, where a client would look first."""
        report = self._report([(hosted, stream)])
        return report | report["streams"][0] | self._forecasts.of(hosted.model.controller)

    def _report(self, streams: list[tuple[Hosted, StoredStream]]) -> Message:
        self._forecasts.refresh([hosted.model.controller for hosted in dict(streams)])
        trouble = self._host.archive.trouble.copy()
        return {
            "version": self.version,
            "uptime": time() - self._tally.started,
            "state_folder": str(self._host.store.root),
            "totals": self.totals(),
            "trouble": [
                {"kind": kind, "model": model, "cause": cause}
                for (kind, model), cause in islice(trouble.items(), DEFAULT_ROWS)
            ],
            "models": [
                _model_row(hosted) | self._forecasts.of(hosted.model.controller)
                for hosted in dict(streams)
            ],
            "streams": [self._row(hosted, stream) for hosted, stream in streams],
        }

    def _row(self, hosted: Hosted, stream: StoredStream) -> Message:
        controller = hosted.model.controller
        summary = controller.summary(stream.index)._asdict()
        decision = summary.pop("decision")._asdict()
        summary["limits"] = {name: limit._asdict() for name, limit in summary["limits"].items()}
        # The key "error" marks a refusal.
        summary["prediction_error"] = summary.pop("error")
        summary["blind_prediction_error"] = summary.pop("blind_error")
        return {
            "stream": stream.name,
            "model": hosted.model.name,
            "seq": stream.seq,
            "closed": stream.closed,
            "frozen": controller.frozen,
            "idle_seconds": max(0.0, time() - stream.time),
            **summary,
            **decision,
            "history": self._trail(stream).history(),
        }

    def _trail(self, stream: StoredStream) -> Trail:
        trail = self._trails.get(stream.name)
        return trail if trail and trail.stream is stream else Trail(stream)


def _verdict(summary: StreamSummary) -> Message:
    decision = summary.decision
    return {key: getattr(decision, key) for key in ("phase", "drift", "verdict", "exo_epoch")}


def _model_row(hosted: Hosted) -> Message:
    controller = hosted.model.controller
    return {
        "model": hosted.model.name,
        "streams": len(hosted.model.streams),
        "obs_dim": controller.obs_dim,
        "names": to_builtins(controller.plant.labels()),
        "inputs": controller.plant.inputs,
        "targets": controller.plant.targets,
        "responses": [response._asdict() for response in controller.responses()],
        "learner": controller.settings.learner,
        "frozen": controller.frozen,
        "samples": controller.samples,
        "fits": controller.tracker.fits,
        "records": hosted.position,
    }
