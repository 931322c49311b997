"""The daemon's protocol logic and storage in this process, with no socket."""

import random
from concurrent.futures import wait

import msgpack

from exod.config.daemon import daemon_settings
from exod.daemon.hosting.host import Host
from exod.daemon.hosting.wait import Wait
from exod.daemon.service import Service
from exod.storage.store import Store

QUICK = {"tracker": "none", "updates": 1, "planning": False, "width": 8, "batch_size": 8}
ACTIONS = [-1.0, 0.0, 1.0]


class Bench:
    def __init__(self, folder, **settings):
        self.store = Store(folder)
        self.store.prepare()
        self.settings = QUICK | settings
        self.published = []
        self.start()

    def start(self):
        own, defaults = daemon_settings(None, self.settings)
        self.host = Host(self.store, own)
        self.service = Service(self.host, defaults)

    def crash(self):
        """End with no checkpoint, as a kill would."""
        while self.host.loaded:
            self.host.loaded.popitem()[1].close()
        self.host.close()

    def restart(self, **settings):
        self.crash()
        self.settings |= settings
        self.start()

    def settle(self):
        self.host.archive.later(lambda: None).result()

    def send(self, payload):
        resume = None
        while True:
            try:
                return msgpack.unpackb(self.service.handle(payload, resume))
            except Wait as pause:
                wait([pause.until] if pause.until else [])
                resume = pause.resume
            finally:
                self.service.follow_up(lambda _, replies: self.published.extend(replies), 0.0)

    def ask(self, op, stream=None, **keys):
        return self.send(msgpack.packb({"op": op} | ({"stream": stream} if stream else {}) | keys))

    def open(self, stream="a", **keys):
        return self.ask("open", stream, **{"obs_dim": 2, "actions": ACTIONS} | keys)

    def run(self, first, last, stream="a"):
        return [self.send(msgpack.packb(sample(seq, stream))) for seq in range(first, last + 1)]


def sample(seq, stream="a"):
    """The same made-up request whenever it is asked for: a reset, and then steps."""
    rng = random.Random(f"{stream}{seq}")
    obs = [rng.random(), rng.random()]
    if seq == 1:
        return {"op": "reset", "stream": stream, "seq": 1, "obs": obs}
    return {"op": "step", "stream": stream, "seq": seq, "next_obs": obs, "reward": rng.random()}


def code(reply):
    return reply.get("error", {}).get("code")
