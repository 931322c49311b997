"""Queries and wording that both dashboards use."""

from deploy.grafana.panels import Meanings

TRACKING: Meanings = {
    0: ("Warming up", "blue"),
    1: ("No drift", "blue"),
    2: ("Tracking", "green"),
    3: ("Lost", "red"),
    4: ("Too little information", "orange"),
}
SOURCES: Meanings = {
    0: ("exod", "green"),
    1: ("Exploring", "blue"),
    2: ("Fallback", "orange"),
    3: ("Holding", "red"),
    4: ("Plant's own", "blue"),
}
HELPING: Meanings = {
    -1: ("Below baseline", "red"),
    0: ("At baseline", "orange"),
    1: ("Above baseline", "green"),
    2: ("Only advising", "blue"),
    3: ("No baseline yet", "blue"),
}
BASELINE = (
    "The baseline is the mean reward of the stream's first random actions, and in observe mode, "
    "when the plant's own controller acts."
)
EXPLAINED = "The share of the prediction error that the estimate removes."


def rate(series: str) -> str:
    return f"rate({series}[$__rate_interval])"


def helping(only: str = "") -> str:
    """A key of HELPING for each stream that the selector `only` matches."""
    return f"sgn(exod_stream_reward_gain{only}) or (3 - exod_stream_observing{only})"


def in_control(only: str = "") -> str:
    """A key of SOURCES for each stream."""
    return f"4 * (exod_stream_observing{only} == 1) or exod_stream_source{only}"


def explained(only: str = "") -> str:
    ratio = f"exod_stream_prediction_error{only} / exod_stream_blind_error{only}"
    return f"clamp_min(1 - {ratio}, 0)"


def silence(only: str = "") -> str:
    return f"clamp_min(time() - exod_stream_last_seen_timestamp_seconds{only}, 0)"


def reply_time(quantile: float, only: str = "") -> str:
    buckets = f"sum by (le) ({rate('exod_reply_duration_seconds_bucket')}{only})"
    return f"histogram_quantile({quantile}, {buckets})"


def reply_times(only: str = "") -> dict[str, str]:
    return {"median": reply_time(0.5, only), "99th percentile": reply_time(0.99, only)}
