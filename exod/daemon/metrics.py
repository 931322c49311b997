"""Prometheus metrics, read from plain fields at each scrape."""

import shutil
from collections.abc import Iterator
from itertools import accumulate
from threading import Lock

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

from exod.daemon.service import Service
from exod.daemon.tally import LATENCY_BOUNDS

STREAM_COUNTERS = {
    "steps": "Steps taken.",
    "rewarded_steps": "Steps that came with a reward.",
}
STREAM_GAUGES = {
    "recent_reward": "Mean reward over about 200 steps.",
    "error": "Recent squared prediction error with the estimate, in units of the noise.",
    "blind_error": "The same for a model that ignores the hidden variable.",
    "exploration": "Chance of a random action.",
}
DECISION_GAUGES = {
    "drift": "1 while the dynamics are seen to change over time.",
    "value": "Value of the last state.",
    "value_std": "Standard deviation of that value.",
}
ESTIMATES = {
    "exo": "Estimate of the hidden variable.",
    "exo_std": "Standard deviation of the estimate.",
}


class DaemonCollector(Collector):
    """Holds `turn` only while copying numbers, as the serving thread waits meanwhile."""

    def __init__(self, service: Service, turn: Lock) -> None:
        self._service, self._turn = service, turn

    def collect(self) -> Iterator[Metric]:
        with self._turn:
            overall = list(self._overall())
            streams = [
                ([stream.name, hosted.model.name], hosted.model.controller.summary(stream.index))
                for hosted, stream in self._service.status.watched()
            ]
        yield from overall
        yield from self._storage()
        labels = ["stream", "model"]
        for name, meaning in STREAM_COUNTERS.items():
            counter = CounterMetricFamily(f"exod_stream_{name}", meaning, labels=labels)
            for names, summary in streams:
                counter.add_metric(names, getattr(summary, name))
            yield counter
        for name, meaning in (STREAM_GAUGES | DECISION_GAUGES).items():
            gauge = GaugeMetricFamily(f"exod_stream_{name}", meaning, labels=labels)
            for names, summary in streams:
                value = getattr(summary if name in STREAM_GAUGES else summary.decision, name)
                if value is not None:
                    gauge.add_metric(names, value)
            yield gauge
        for name, meaning in ESTIMATES.items():
            gauge = GaugeMetricFamily(f"exod_stream_{name}", meaning, labels=[*labels, "index"])
            for names, summary in streams:
                for index, value in enumerate(getattr(summary.decision, name)):
                    gauge.add_metric([*names, str(index)], value)
            yield gauge

    def _overall(self) -> Iterator[Metric]:
        tally, totals = self._service.tally, self._service.status.totals()
        yield GaugeMetricFamily("exod_streams", "Streams running.", totals["streams"])
        yield GaugeMetricFamily("exod_models", "Models in memory.", totals["models"])
        yield CounterMetricFamily("exod_decisions", "Resets and steps applied.", tally.decisions)
        yield CounterMetricFamily(
            "exod_dropped_replies", "Replies that a client did not take.", tally.dropped_replies
        )
        refusals = CounterMetricFamily("exod_refusals", "Requests refused.", labels=["code"])
        for code, count in tally.refusals.items():
            refusals.add_metric([code], count)
        yield refusals
        bounds = [*map(str, LATENCY_BOUNDS), "+Inf"]
        yield HistogramMetricFamily(
            "exod_reply_seconds",
            "Time from a request's arrival to its reply.",
            list(zip(bounds, accumulate(tally.latency_counts), strict=True)),
            tally.latency_seconds,
        )

    def _storage(self) -> Iterator[Metric]:
        host = self._service.host
        failures = CounterMetricFamily("exod_storage_failures", "By what failed.", labels=["kind"])
        for kind, count in host.archive.failures.items():
            failures.add_metric([kind], count)
        yield failures
        trouble, free = len(host.archive.trouble), shutil.disk_usage(host.store.root).free
        yield GaugeMetricFamily("exod_storage_trouble", "Failures not yet cleared.", trouble)
        yield GaugeMetricFamily("exod_storage_free_bytes", "Room on the state's disk.", free)
