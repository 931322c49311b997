"""Prometheus metrics, read from plain fields at each scrape."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import accumulate
from threading import Lock

from prometheus_client import Metric
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    InfoMetricFamily,
    SummaryMetricFamily,
)
from prometheus_client.registry import Collector

from exod.daemon.hosting.host import Host
from exod.daemon.monitoring.status import Status
from exod.daemon.monitoring.stream_metrics import StreamReading, stream_metrics
from exod.daemon.monitoring.tally import LATENCY_BOUNDS, Tally


class DaemonCollector(Collector):
    """Holds `turn` only while copying numbers, as the serving thread waits meanwhile."""

    def __init__(self, host: Host, status: Status, tally: Tally, turn: Lock) -> None:
        self._host, self._status, self._tally, self._turn = host, status, tally, turn

    def collect(self) -> Iterator[Metric]:
        with self._turn:
            watched = self._status.watched()
            absent = self._status.absent.listed({stream.name for _, stream in watched})
            overall = [*self._contents(), *self._requests(), *self._storage()]
            models = {h.model.name: (h.replies, h.reply_seconds) for h, _ in watched}
            readings = [
                StreamReading(s.name, h.model.name, s.time, h.model.controller.summary(s.index))
                for h, s in watched
            ]
        yield from overall
        yield model_reply_times(models)
        yield from stream_metrics(readings, absent)
        # A state folder that has gone is just when the other series are needed.
        with suppress(OSError):
            free = shutil.disk_usage(self._host.store.root).free
            yield GaugeMetricFamily("exod_storage_free_bytes", "Room on the state's disk.", free)

    def _contents(self) -> Iterator[Metric]:
        status, host = self._status, self._host
        build = {"version": status.version, "shard": host.settings.shard}
        yield InfoMetricFamily("exod_build", "Version and shard.", build)
        yield GaugeMetricFamily("exod_shards", "Daemons in the fleet.", host.directory.shards)
        yield CounterMetricFamily("exod_fit_failures", "Fits that failed.", self._tally.failed_fits)
        yield GaugeMetricFamily("exod_streams", "Streams running.", sum(1 for _ in host.running()))
        yield GaugeMetricFamily("exod_models", "Models in memory.", len(host.loaded))
        yield CounterMetricFamily(
            "exod_model_failures", "Models put back after a fault.", host.model_failures
        )

    def _requests(self) -> Iterator[Metric]:
        tally, bounds = self._tally, [*map(str, LATENCY_BOUNDS), "+Inf"]
        yield CounterMetricFamily("exod_decisions", "Resets and steps applied.", tally.decisions)
        yield counts("exod_refusals", "Requests refused.", "code", tally.refusals)
        yield CounterMetricFamily(
            "exod_dropped_replies", "Replies that a client did not take.", tally.dropped_replies
        )
        yield HistogramMetricFamily(
            "exod_reply_duration_seconds",
            "Time from a request's arrival to its reply.",
            list(zip(bounds, accumulate(tally.latency_counts), strict=True)),
            tally.latency_seconds,
        )

    def _storage(self) -> Iterator[Metric]:
        archive = self._host.archive
        yield counts("exod_storage_errors", "Failed reads and writes.", "kind", archive.failures)
        yield GaugeMetricFamily("exod_storage_trouble", "Errors not cleared.", len(archive.trouble))
        yield CounterMetricFamily("exod_storage_repairs", "Damaged files mended.", archive.repairs)
        yield CounterMetricFamily("exod_checkpoints", "Checkpoints written.", archive.checkpoints)


def counts(name: str, meaning: str, label: str, values: Mapping[str, int]) -> Metric:
    counter = CounterMetricFamily(name, meaning, labels=[label])
    for key, count in list(values.items()):
        counter.add_metric([key], count)
    return counter


def model_reply_times(models: Mapping[str, tuple[int, float]]) -> Metric:
    meaning = "Reply times of one model's streams."
    times = SummaryMetricFamily("exod_model_reply_duration_seconds", meaning, labels=["model"])
    for model, (replies, seconds) in models.items():
        times.add_metric([model], replies, seconds)
    return times
