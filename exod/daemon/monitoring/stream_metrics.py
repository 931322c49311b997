"""The series of single streams, with the verdicts that dashboards and alerts rest on."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from exod.control.decisions import LimitSummary, StreamSummary
from exod.daemon.monitoring.absent import Sighting
from exod.dynamics.verdicts import TOO_LITTLE
from exod.estimation.verdict import is_lost
from exod.policies.sources import SOURCES

GAUGES = {
    "tracking_state": "0 warming up, 1 no drift, 2 tracking, 3 lost, 4 too little information.",
    "drift": "1 while the dynamics are seen to change over time.",
    "exo_epoch": "How often the estimate's meaning has changed.",
    "prediction_error": "Squared error over about 200 steps, in units of the noise.",
    "blind_error": "The same for a model that ignores the hidden variable.",
    "reward": "Mean reward over about 200 steps.",
    "baseline_reward": "Mean reward of the first random actions and in observe mode.",
    "reward_gain": "Reward less its baseline, while exod is in control.",
    "observing": "1 in observe mode.",
    "source": "Whose the last action was: 0 policy, 1 explore, 2 fallback, 3 hold.",
    "exploration_ratio": "Chance of a random action.",
    "value": "Value of the last state.",
    "value_std": "Standard deviation of that value.",
    "last_seen_timestamp_seconds": "Time of the last request.",
}
VECTORS = {
    "exo": "Estimate of the hidden variable.",
    "exo_std": "Standard deviation of the estimate.",
    "action": "Last action that the plant took.",
}
COUNTERS = {
    "steps": "Transitions taken.",
    "breaks": "Steps whose obs was not the last next_obs.",
    "handbacks": "Times that the policy gave up control.",
    "limit_breaks": "Steps on which a limit was broken.",
}
SENSOR_GAUGES = {
    "suspect": "1 while the sensor is distrusted.",
    "reading": "The last one, of a target or a limited value.",
    "setpoint": "The one in force.",
    "limit_low": "The least that the value may be.",
    "limit_high": "The most that the value may be.",
    "limit_unmet": "1 while a limit is broken, or the best plan expects to break it.",
}


class Tracking(IntEnum):
    WARMING_UP = 0
    NO_DRIFT = 1
    TRACKING = 2
    LOST = 3
    TOO_LITTLE_INFORMATION = 4


class StreamReading(NamedTuple):
    stream: str
    model: str
    last_seen: float
    summary: StreamSummary


def stream_metrics(
    readings: Sequence[StreamReading], absent: Sequence[Sighting] = ()
) -> Iterator[Metric]:
    labels, baselines = ["stream", "model"], model_baselines(readings)
    counters = {
        name: CounterMetricFamily(f"exod_stream_{name}", meaning, labels=labels)
        for name, meaning in COUNTERS.items()
    }
    gauges, vectors = families(GAUGES, labels), families(VECTORS, [*labels, "index"])
    for stream, model, last_seen, summary in readings:
        for name, counter in counters.items():
            counter.add_metric([stream, model], getattr(summary, name))
        for name, value in gauge_values(summary, last_seen, baselines.get(model)).items():
            if value is not None:
                gauges[name].add_metric([stream, model], value)
        parts = summary.decision.exo, summary.decision.exo_std, summary.last_action or []
        for family, vector in zip(vectors.values(), parts, strict=True):
            for index, value in enumerate(vector):
                family.add_metric([stream, model, str(index)], value)
    for stream, model, last_seen in absent:
        gauges["last_seen_timestamp_seconds"].add_metric([stream, model], last_seen)
    yield from (*counters.values(), *gauges.values(), *vectors.values(), *sensor_metrics(readings))


def sensor_metrics(readings: Sequence[StreamReading]) -> Iterator[Metric]:
    """A sensor that has never been suspect has no series, as a plant may have 128."""
    labels = ["stream", "model", "sensor"]
    gauges = families(SENSOR_GAUGES, labels)
    counts = CounterMetricFamily(
        "exod_stream_suspect_readings", "Readings that were not used.", labels=labels
    )
    for stream, model, _, summary in readings:
        for name, count in summary.suspect_readings.items():
            if count:
                counts.add_metric([stream, model, name], count)
                gauges["suspect"].add_metric([stream, model, name], name in summary.faults)
        values = {"setpoint": summary.setpoints, "reading": summary.controlled}
        for side in LimitSummary._fields:
            values[f"limit_{side}"] = {
                name: getattr(one, side) for name, one in summary.limits.items()
            }
        for gauge, by_name in values.items():
            for name, value in by_name.items():
                if value is not None:
                    gauges[gauge].add_metric([stream, model, name], value)
    yield from (counts, *gauges.values())


def families(meanings: dict[str, str], labels: list[str]) -> dict[str, GaugeMetricFamily]:
    return {
        name: GaugeMetricFamily(f"exod_stream_{name}", meaning, labels=labels)
        for name, meaning in meanings.items()
    }


def gauge_values(
    summary: StreamSummary, last_seen: float, model_baseline: float | None
) -> dict[str, float | None]:
    """None leaves a series out, so that no graph shows a zero that was never measured."""
    decision, reward = summary.decision, summary.recent_reward
    baseline = pooled_baseline([summary]) if summary.baseline_steps else model_baseline
    in_control = summary.mode == "control" and decision.phase == "online"
    gain = reward - baseline if in_control and reward is not None and baseline is not None else None
    predicts = summary.blind_error > 0
    return {
        "tracking_state": tracking_state(summary),
        "drift": decision.drift,
        "exo_epoch": decision.exo_epoch,
        "prediction_error": summary.error if predicts else None,
        "blind_error": summary.blind_error if predicts else None,
        "reward": reward,
        "baseline_reward": baseline,
        "reward_gain": gain,
        "observing": summary.mode == "observe",
        "source": SOURCES.index(decision.source) if decision.source else None,
        "exploration_ratio": summary.exploration,
        "value": decision.value,
        "value_std": decision.value_std,
        "last_seen_timestamp_seconds": last_seen,
    }


def tracking_state(summary: StreamSummary) -> Tracking:
    if summary.decision.phase == "warmup":
        return Tracking.WARMING_UP
    if is_lost(summary.error, summary.blind_error):
        return Tracking.LOST
    if summary.decision.verdict == TOO_LITTLE:
        return Tracking.TOO_LITTLE_INFORMATION
    return Tracking.TRACKING if summary.decision.drift else Tracking.NO_DRIFT


def model_baselines(readings: Sequence[StreamReading]) -> dict[str, float | None]:
    """For the streams that joined a trained model, and so had no warm-up of their own."""
    members = defaultdict(list)
    for reading in readings:
        members[reading.model].append(reading.summary)
    return {model: pooled_baseline(summaries) for model, summaries in members.items()}


def pooled_baseline(summaries: Sequence[StreamSummary]) -> float | None:
    steps = sum(summary.baseline_steps for summary in summaries)
    return sum(summary.baseline_reward_sum for summary in summaries) / steps if steps else None
