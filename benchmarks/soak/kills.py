"""kill -9 at random moments, against a run that was never disturbed."""

import os
import random
import time
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Thread

from benchmarks.daemon_tools import Gale
from exod.config.daemon import daemon_settings
from exod_protocol import Client, Decision, Unreachable

STEPS_A_MODEL = 3000  # young models, since they fit most often
SETTINGS = {"publish": "off", "metrics": "off", "checkpoint_every": 20, "updates": 1}


def run_daemon(folder):
    from exod.daemon.daemon import serve

    os.dup2(os.open(folder / "log", os.O_WRONLY | os.O_APPEND | os.O_CREAT), 2)
    where = {"bind": f"ipc://{folder}/socket", "state": str(folder / "state")}
    serve(*daemon_settings(None, SETTINGS | where), {})


class Killer(Thread):
    def __init__(self, folder, count):
        super().__init__(daemon=True)
        self.folder, self.count = folder, count
        self.answered, self.finished = Event(), Event()
        self.progress = None  # the stream's name and seq
        self.moments, self.in_checkpoints, self.in_starts = [], 0, 0
        self.context = get_context("forkserver")
        self.context.set_forkserver_preload(["benchmarks.soak.warm"])

    def launch(self):
        self.answered.clear()
        self.process = self.context.Process(target=run_daemon, args=[self.folder], daemon=True)
        self.process.start()

    def kill(self):
        assert self.process.is_alive(), (self.folder / "log").read_text()
        self.process.kill()
        self.process.join()

    def run(self):
        rng = random.Random(100)
        for _ in range(self.count):
            self.launch()
            if rng.random() < 0.8:
                self.answered.wait()
            time.sleep(rng.uniform(0, 0.15))
            self.kill()
            self.in_starts += not self.answered.is_set()
            self.in_checkpoints += any(self.folder.glob("state/models/*/.*.unfinished"))
            self.moments.append(self.progress)
        self.launch()
        self.finished.set()


def patiently(attempt):
    deadline = time.monotonic() + 300
    while time.monotonic() < deadline:
        try:
            if not isinstance(result := attempt(), Unreachable):
                return result
        except Unreachable:
            pass
    raise AssertionError("the daemon did not come back")


def run_stream(client, name, killer):
    """The requests and the decisions that were acknowledged."""
    gale, exchanges = patiently(lambda: Gale.open(client, name)), []
    while len(exchanges) < STEPS_A_MODEL and not killer.finished.is_set():
        request = gale.call().request
        reply = patiently(lambda request=request: client.request(request))
        gale.decision = gale.stream.decided(reply)
        exchanges.append((request, gale.decision))
        killer.progress = name, gale.stream.seq
        killer.answered.set()
    return exchanges


def check(folder, name, exchanges):
    """Returns the moments at which a fit was under way."""
    from exod.storage.store import Store
    from tests.storage.history import History

    history, fitting = History(Store(folder / "state").find(stream=name)), set()
    model = history.start()
    replayed = []
    for record in history.records():
        reply = model.redo(record)[0]
        if record.request["op"] != "open":
            replayed.append((record.request, Decision.from_reply(reply)))
            if model.controller.tracker.pending is not None:
                fitting.add((name, reply["seq"]))
    assert replayed == exchanges, f"{name} lost, repeated or changed a step"
    return fitting


def kills(count):
    import benchmarks.soak.warm  # noqa: F401

    with TemporaryDirectory() as scratch:
        folder, streams = Path(scratch), {}
        killer = Killer(folder, count)
        killer.start()
        with Client(f"ipc://{folder}/socket", timeout=0.2) as client:
            while not killer.finished.is_set():
                name = f"gale-{len(streams)}"
                streams[name] = run_stream(client, name, killer)
        killer.kill()
        fitting = set().union(*(check(folder, *stream) for stream in streams.items()))
    return {
        "Kills": count,
        "While starting or recovering": killer.in_starts,
        "With a checkpoint half written": killer.in_checkpoints,
        "With a fit pending": sum(moment in fitting for moment in killer.moments),
        "Steps acknowledged, each once in the journal and equal to an unbroken run": sum(
            map(len, streams.values())
        ),
    }
