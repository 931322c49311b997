"""What the benchmarks of the daemon share."""

import time
from contextlib import contextmanager
from multiprocessing import get_context
from tempfile import TemporaryDirectory

import msgpack
import zmq

import exod_sims
from exod_protocol import Decision
from tests.daemon.harness import Daemon


@contextmanager
def scratch_daemon(**settings):
    with TemporaryDirectory() as folder, Daemon(folder, **settings) as daemon:
        yield daemon


@contextmanager
def in_background(target, *arguments):
    process = get_context("spawn").Process(target=target, args=arguments, daemon=True)
    process.start()
    try:
        yield
    finally:
        process.kill()
        process.join()


def keep_scraping(address, seconds):
    from urllib.request import ProxyHandler, build_opener

    while True:
        build_opener(ProxyHandler({})).open(f"http://{address}/metrics").read()
        time.sleep(seconds)


def compute(seconds):
    """Stand in for a simulator's work."""
    until = time.perf_counter() + seconds
    while time.perf_counter() < until:
        pass


def round_trip(socket, payload):
    started = time.perf_counter()
    socket.send(payload)
    reply = socket.recv()
    return reply, time.perf_counter() - started


def plain_socket(endpoint):
    socket = zmq.Context.instance().socket(zmq.REQ)
    socket.linger, socket.rcvtimeo = 0, 120_000
    socket.connect(endpoint)
    return socket


class Gale:
    """A gale plant that makes its next request from the last decision."""

    def __init__(self, stream, seed):
        self.stream, self.plant = stream, exod_sims.make("gale", seed)
        self.decision = None

    @classmethod
    def open(cls, client, name="gale", seed=100):
        plant = exod_sims.make("gale")
        return cls(client.open(name, plant.obs_dim, plant.actions), seed)

    def call(self):
        if self.decision is None or self.decision.action is None:
            return self.stream.reset_call(self.plant.reset()[0].tolist())
        obs, reward, terminated, truncated, _ = self.plant.step(self.decision.action)
        return self.stream.step_call(obs.tolist(), float(reward), terminated, truncated)

    def advance(self, socket):
        """One request over a plain socket. Returns the seconds from sending to receiving."""
        self.payload = msgpack.packb(self.call().request)
        reply, seconds = round_trip(socket, self.payload)
        self.decision = self.stream.decided(msgpack.unpackb(reply))
        return seconds


def gale_fleet(client, size):
    plant, names = exod_sims.make("gale"), [f"gale-{index}" for index in range(size)]
    streams = client.open_many(names, plant.obs_dim, plant.actions, model="fleet")
    return [Gale(stream, 100 + index) for index, stream in enumerate(streams)]


def advance_fleet(client, fleet):
    """One batch. Returns its seconds, with the client's encoding and without the plants."""
    calls = [gale.call() for gale in fleet]
    started = time.perf_counter()
    results = client.batch(calls)
    seconds = time.perf_counter() - started
    for gale, result in zip(fleet, results, strict=True):
        assert isinstance(result, Decision), result
        gale.decision = result
    return seconds


def print_table(heading, rows):
    for row in [heading, ["---"] * len(heading), *rows]:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
