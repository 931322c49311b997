"""Each alert fires on its trouble and stays quiet on a near miss, as promtool evaluates it."""

import pytest
import yaml

from tests.deploy.tools import DEPLOY, run

RULES = DEPLOY / "prometheus" / "alerts.yml"
ALERTS = {rule["alert"]: rule for rule in yaml.safe_load(RULES.read_text())["groups"][0]["rules"]}
DAEMON = {"job": "exod", "instance": "exod:9570"}
STREAM = DAEMON | {"stream": "cell-7", "model": "cells"}


def replies(slow_a_minute):
    total = f"0+{1000 + slow_a_minute}x60"
    buckets = {"0.001": "0+1000x60", "0.05": "0+1000x60", "0.25": total, "+Inf": total}
    return [("exod_reply_duration_seconds_bucket", {"le": le}, v) for le, v in buckets.items()]


def one(metric, values):
    return [(metric, {}, values)]


def limit_breaks(values):
    return one("exod_stream_limit_breaks_total", values) + one("exod_stream_steps_total", "0+60x30")


def hands(source, handbacks="0x9 1x15", observing="0x25"):
    values = {"source": source, "handbacks_total": handbacks, "observing": observing}
    return [(f"exod_stream_{name}", {}, series) for name, series in values.items()]


SWINGING = "-5x9 -9x9 " * 20
# alert, its labels, the minute at which to look, series that fire, series that stay quiet
CASES = [
    ("ExodDown", DAEMON, 6, one("up", "1 1 1 0x9"), one("up", "1x5 0 1x5")),
    (
        "ExodStreamSilent",
        STREAM,
        20,
        one("exod_stream_last_seen_timestamp_seconds", "0+60x5 300x20"),
        one("exod_stream_last_seen_timestamp_seconds", "0x4 300x4 600x4 900x9"),
    ),
    (
        "ExodStreamSilent",
        STREAM,
        60,
        one("exod_stream_last_seen_timestamp_seconds", "0+60x5 300x14 stale"),  # unloaded
        one("exod_stream_last_seen_timestamp_seconds", "0+60x5 stale"),  # closed
    ),
    (
        "ExodStorageFailing",
        DAEMON,
        60,
        one("exod_storage_trouble", "0 1x60"),
        one("exod_storage_trouble", "0 1x9 0x60"),
    ),
    (
        "ExodSensorSuspect",
        STREAM | {"sensor": "air"},
        30,
        [("exod_stream_suspect", {"sensor": "air"}, "0x9 1x9 0 1x14")],
        [("exod_stream_suspect", {"sensor": "air"}, "0x19 1 0x14")],
    ),
    ("ExodLimitBroken", STREAM, 20, limit_breaks("0x9 6+6x15"), limit_breaks("0x14 1x10")),
    ("ExodHandedBack", STREAM, 20, hands("0x9 2x15"), hands("0x16 2 0x9")),
    ("ExodHandedBack", STREAM, 20, hands("0x9 3x15"), hands("2x25", handbacks="0x25")),
    ("ExodHandedBack", STREAM, 20, hands("0x9 2x15"), hands("0x9 2x15", observing="0x9 1x15")),
    (
        "ExodTrackingLost",
        STREAM,
        30,
        one("exod_stream_tracking_state", "2x9 3x13 2 3x9"),
        one("exod_stream_tracking_state", "0x9 1x4 2x9 3x9"),
    ),
    (
        "ExodRewardFalling",
        STREAM,
        428,
        one("exod_stream_reward", SWINGING + "-20x30"),
        one("exod_stream_reward", SWINGING + "-10x30"),
    ),
    (
        "ExodRewardFalling",
        STREAM,
        428,
        one("exod_stream_reward", "1x399 0.8x30"),
        one("exod_stream_reward", "1x399 0.99x30"),
    ),
    ("ExodSlowReplies", DAEMON, 20, replies(50), replies(5)),
    (
        "ExodStorageFailing",
        DAEMON,
        20,
        one("exod_storage_errors_total", "0x17 1x5"),
        one("exod_storage_errors_total", "0 1x25"),
    ),
    (
        "ExodStorageLow",
        DAEMON,
        20,
        one("exod_storage_free_bytes", "1e9x9 1e8x15"),
        one("exod_storage_free_bytes", "1e9x17 1e8x5"),
    ),
]


def expected_alert(alert, labels):
    rule, annotations = ALERTS[alert], {}
    for key, text in rule["annotations"].items():
        for label, value in labels.items():
            text = text.replace(f"{{{{ $labels.{label} }}}}", value)
        annotations[key] = text
    return {"exp_labels": labels | rule["labels"], "exp_annotations": annotations}


def selector(metric, labels):
    return metric + "{" + ",".join(f'{key}="{value}"' for key, value in labels.items()) + "}"


def check(folder, alert, labels, minute, series, fires):
    test = {
        "interval": "1m",
        "input_series": [
            {"series": selector(metric, labels | more), "values": values}
            for metric, more, values in series
        ],
        "alert_rule_test": [
            {
                "eval_time": f"{minute}m",
                "alertname": alert,
                "exp_alerts": [expected_alert(alert, labels)] if fires else [],
            }
        ],
    }
    path = folder / "test.yml"
    path.write_text(yaml.safe_dump({"rule_files": [str(RULES)], "tests": [test]}))
    run("promtool", "test", "rules", path)


@pytest.mark.parametrize("fires", [True, False], ids=["fires", "quiet"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])
def test_alert(tmp_path, case, fires):
    alert, labels, minute, trouble, near_miss = case
    check(tmp_path, alert, labels, minute, trouble if fires else near_miss, fires)


def test_a_daemon_that_is_not_even_a_target_counts_as_down(tmp_path):
    check(tmp_path, "ExodDown", {"job": "exod"}, 5, [], fires=True)


@pytest.mark.parametrize(
    ("second", "third", "shards", "fires"),
    [
        ("1x200", "1x9 stale", 3, True),
        ("1x200", "1x200", 3, False),
        ("1x200", "1x9 stale", 2, False),  # the fleet was made smaller
        ("1x200", "1x110 stale", 1, True),  # daemons that are no shards
        ("1x110 stale", "_x109 1x99", 1, False),  # one was replaced
    ],
)
def test_one_absent_daemon_among_several(tmp_path, second, third, shards, fires):
    ups = {"a": "1x200", "b": second, "c": third}
    series = [("up", {"instance": name}, values) for name, values in ups.items()]
    series.append(("exod_shards", {"instance": "a"}, f"{shards}x200"))
    check(tmp_path, "ExodDown", {"job": "exod"}, 120, series, fires)


def test_every_alert_has_a_case_and_says_what_to_do():
    assert {case[0] for case in CASES} == set(ALERTS)
    assert all(rule["annotations"]["action"] for rule in ALERTS.values())


def test_prometheus_accepts_the_configuration():
    assert "SUCCESS" in run("promtool", "check", "config", RULES.with_name("prometheus.yml"))
