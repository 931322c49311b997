"""A real Prometheus scrapes a real daemon under load, and answers each panel's query."""

import json
import math
import re
import socket
import subprocess
import sys
import urllib.parse
import urllib.request
from contextlib import ExitStack, suppress

import pytest
import yaml

from deploy.grafana.build import FOLDER
from tests.daemon.harness import Daemon, eventually
from tests.deploy.tools import DEPLOY, ROOT, run

PANELS = {
    f"{path.stem}: {panel['title']}": panel
    for path in sorted(FOLDER.glob("*.json"))
    for panel in json.loads(path.read_text())["panels"]
}
METRIC = re.compile(r"\bexod_\w+")


def start(stack, *command):
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    stack.callback(process.wait)
    stack.callback(process.kill)


class Prometheus:
    """With the shipped configuration, pointed at `target`."""

    def __init__(self, stack, folder, target):
        config = yaml.safe_load((DEPLOY / "prometheus" / "prometheus.yml").read_text())
        config["scrape_configs"][0]["static_configs"][0]["targets"] = [target]
        config["rule_files"] = [str(DEPLOY / "prometheus" / name) for name in config["rule_files"]]
        (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.address = f"127.0.0.1:{free.getsockname()[1]}"
        flags = [f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/data"]
        start(stack, "prometheus", *flags, f"--web.listen-address={self.address}")

    def values(self, expr, stream="gale"):
        expr = expr.replace("$__rate_interval", "20s").replace("$stream", stream)
        url = f"http://{self.address}/api/v1/query?{urllib.parse.urlencode({'query': expr})}"
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(url, timeout=30) as response:
            return [float(row["value"][1]) for row in json.load(response)["data"]["result"]]

    def has_watched_learning(self):
        with suppress(OSError):  # it is still starting
            return self.values("count_over_time((exod_stream_steps_total > 3000)[1m:2s]) > 3")


def hold_a_dryer(client):
    objective = {"targets": [0], "limits": [{"obs": 0, "low": 90, "high": 140}]}
    stream = client.open("dryer", 1, {"low": 0, "high": 100}, objective=objective)
    stream.reset(120, setpoints=125, fallback=50)


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    folder = tmp_path_factory.mktemp("monitoring")
    with ExitStack() as stack:
        daemon = stack.enter_context(Daemon(folder))
        prometheus = Prometheus(stack, folder, daemon.metrics)
        sim = ["sim", "gale", "--steps", 200_000, "--rate", 500, "--connect", daemon.endpoint]
        start(stack, sys.executable, "-m", "exod", *sim)
        hold_a_dryer(daemon.client())
        eventually(prometheus.has_watched_learning, 240)
        yield daemon, prometheus


@pytest.mark.parametrize("title", PANELS)
def test_each_query_of_the_panel_returns_numbers(watched, title):
    for target in PANELS[title]["targets"]:
        values = watched[1].values(target["expr"], "dryer" if "Targets" in title else "gale")
        assert values and all(map(math.isfinite, values)), target["expr"]


@pytest.mark.parametrize(
    ("title", "word"), [("tracking", "Tracking"), ("helping", "Above baseline")]
)
def test_the_verdicts_on_a_plant_that_is_doing_well(watched, title, word):
    panel = PANELS[f"exod-stream: Is it {title}?"]
    words = panel["fieldConfig"]["defaults"]["mappings"][0]["options"]
    [value] = watched[1].values(panel["targets"][0]["expr"])
    assert words[f"{value:.0f}"]["text"] == word


def test_every_metric_that_a_panel_or_an_alert_names_exists(watched):
    """A query with a fallback, or an alert, would hide a misspelt name."""
    text = json.dumps(PANELS) + (DEPLOY / "prometheus" / "alerts.yml").read_text()
    # A sensor has a series only once it has been suspect, so its declaration stands for it.
    declared = re.findall(r"^# TYPE (exod_stream_suspect) ", watched[0].get(), re.MULTILINE)
    assert set(METRIC.findall(text)) <= {*declared, *(one.name for one in watched[0].samples())}


def test_the_metrics_follow_the_conventions_and_are_documented(watched):
    exposition, manual = watched[0].get(), (ROOT / "docs" / "monitoring.md").read_text()
    assert run("promtool", "check", "metrics", input=exposition) == ""
    names = re.findall(r"^# TYPE exod_(?!process_)(?:stream_)?(\w+)", exposition, re.MULTILINE)
    assert [name for name in names if not re.search(rf"`(exod_)?{name}[`{{]", manual)] == []
