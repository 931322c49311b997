"""The demo: a daemon and two runs of one simulator, each in a process of its own."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from exod.errors import ExodError
from exod.experiments.demo import gale_picture, process_picture
from exod_protocol import Client

POLL_SECONDS = 0.25

Watcher = Callable[[dict[str, Any]], None]  # is given each stream's status in turn


class Child:
    """An exod command, with its output in a file."""

    def __init__(self, log: Path, *arguments: object) -> None:
        self.log = log
        with log.open("wb") as output:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "exod", *map(str, arguments)],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env={
                    key: value for key, value in os.environ.items() if not key.startswith("EXOD_")
                },
            )

    def lines(self) -> list[str]:
        return self.log.read_text("utf-8", "replace").splitlines()

    def is_running(self) -> bool:
        if self.process.poll():
            raise ExodError(f"the demo's {self.log.stem} process failed: {self.lines()[-1:]}")
        return self.process.returncode is None

    def close(self) -> None:
        """Its state is scratch, so there is nothing to let it finish."""
        self.process.kill()
        self.process.wait()


class Demo(NamedTuple):
    """Both runs have the same seed, and so meet the same disturbances."""

    plant: str
    steps: int
    about: str
    runs: dict[str, list[object]]  # each one's stream, and its further arguments
    draw: Callable[[Path, pl.DataFrame, pl.DataFrame], str]  # returns what the picture shows


DEMOS = {
    "gale": Demo(
        "gale",
        8_000,
        "Two pendulums in one gale: one tracked, one blind to it.",
        {"exod": [], "blind": ["--set", "tracker=none"]},
        gale_picture.draw,
    ),
    "process": Demo(
        "dryer",
        3_000,
        "Two dryers: a tuned PI loop keeps one, and exod takes the other over from a weaker loop.",
        {"exod": ["--handover", process_picture.HANDOVER], "pi": ["--option", "loop_gain=1.0"]},
        process_picture.draw,
    ),
}


def demo(
    chosen: Demo, picture: Path, steps: int, seed: int, say: Callable[[str], None], watch: Watcher
) -> str:
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="exod-demo-")))
        say("Starting a daemon. The first start compiles its kernels for a minute or two.")
        daemon = stack.enter_context(closing(serve(scratch)))
        ready = await_ready(daemon)
        say(f"It is at {ready['bind']}. {chosen.about}")
        sim = ["sim", chosen.plant, "--connect", ready["bind"], "--steps", steps, "--seed", seed]
        logs = {name: scratch / f"{name}.parquet" for name in chosen.runs}
        plants = [
            stack.enter_context(
                closing(
                    Child(
                        scratch / f"{name}.log", *sim, "--stream", name, "--out", logs[name], *extra
                    )
                )
            )
            for name, extra in chosen.runs.items()
        ]
        follow(daemon, plants, ready["bind"], watch)
        return chosen.draw(picture, *map(pl.read_parquet, logs.values()))


def serve(scratch: Path) -> Child:
    free = "127.0.0.1:0"
    addresses = ["--bind", f"tcp://{free}", "--publish", f"tcp://{free}", "--metrics", free]
    return Child(scratch / "daemon.log", "serve", *addresses, "--state", scratch / "state")


def await_ready(daemon: Child) -> dict[str, Any]:
    while daemon.is_running():
        for line in daemon.lines():
            if (
                line.startswith("{")
                and line.endswith("}")
                and (event := json.loads(line))["event"] == "ready"
            ):
                return event
        time.sleep(POLL_SECONDS)
    raise ExodError("the demo's daemon stopped before it was ready")


def follow(daemon: Child, plants: list[Child], endpoint: str, watch: Watcher) -> None:
    with Client(endpoint, timeout=30) as client:
        while sum(plant.is_running() for plant in plants) and daemon.is_running():
            for stream in client.status()["streams"]:
                watch(stream)
            time.sleep(POLL_SECONDS)
