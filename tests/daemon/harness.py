"""A real daemon on free loopback ports: `with Daemon(tmp_path) as daemon: daemon.client()`."""

import json
import signal
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from exod_protocol import Client

PATIENCE = 600  # the first start compiles


def eventually(condition, seconds=60):
    """Wait for `condition()` to be true, and return what it returned."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return result


class Daemon:
    """Keeps its state and log in `folder`. `prefix` is a command to run it under.

    Other keywords are keys of the settings file.
    """

    def __init__(self, folder, *flags, prefix=(), **settings):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.state = self.folder / "state"
        self.log = self.folder / "daemon.log"
        self.endpoint = self.publish = "tcp://127.0.0.1:0"
        self.metrics = "127.0.0.1:0"
        self.flags, self.prefix, self.settings = flags, prefix, settings
        self.process = None
        self._clients = []

    def __enter__(self):
        return self.start()

    def __exit__(self, *exception):
        for client in self._clients:
            client.close()
        self.kill()

    def launch(self):
        """Start without waiting. After the first time, it takes the same ports again."""
        command = [sys.executable, "-m", "exod", "serve", "--state", self.state, *self.flags]
        command += ["--bind", self.endpoint, "--publish", self.publish, "--metrics", self.metrics]
        command += [f"--set={key}={json.dumps(value)}" for key, value in self.settings.items()]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*self.prefix, *map(str, command)], stdout=log, stderr=log
            )

    def start(self):
        self.launch()
        try:
            eventually(lambda: self.events("ready") or self.process.poll() is not None, PATIENCE)
            assert self.events("ready"), self.log.read_text()
        except BaseException:
            self.kill()
            raise
        ready = self.events("ready")[0]
        self.endpoint, self.publish, self.metrics = (
            ready["bind"],
            ready["publish"],
            ready["metrics"],
        )
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self, number=signal.SIGTERM):
        """Returns the exit code."""
        self.process.send_signal(number)
        return self.process.wait(PATIENCE)

    def client(self, **options):
        self._clients.append(Client(self.endpoint, **options))
        return self._clients[-1]

    def events(self, name):
        """The log lines of this event since the last start."""
        lines = self.log.read_text().split("\n")[:-1]
        return [json.loads(line) for line in lines if f'"event": "{name}"' in line]

    def get(self, path="/metrics"):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://{self.metrics}{path}", timeout=60) as response:
            return response.read().decode()

    def samples(self):
        families = text_string_to_metric_families(self.get())
        return [sample for family in families for sample in family.samples]
