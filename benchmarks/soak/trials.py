"""The trials that use one ordinary daemon."""

import random
import time

import msgpack
import psutil

from benchmarks.daemon_tools import (
    Gale,
    advance_fleet,
    compute,
    gale_fleet,
    in_background,
    keep_scraping,
    plain_socket,
    round_trip,
    scratch_daemon,
)
from exod_protocol import Client
from tests.daemon.malformed import malformed

FLEET = 500


def malformed_requests(count):
    rng = random.Random(100)
    with scratch_daemon() as daemon:
        stream, socket = daemon.client().open("a", 2, [-1, 0, 1]), plain_socket(daemon.endpoint)
        stream.reset([0, 0])
        for _ in range(count):
            payload = malformed(rng, "a")
            reply = msgpack.unpackb(round_trip(socket, payload)[0])
            assert reply["error"]["code"] != "internal", payload
        assert stream.step([0, 1], 0.0).seq == 2
    return {"Refused, with the stream unchanged": count}


def endurance(steps):
    """A fleet in batches, beside a lone plant that reconnects for each of its steps."""
    results, rounds = {}, steps // FLEET
    with scratch_daemon(history_mb=256) as daemon, in_background(keep_scraping, daemon.metrics, 1):
        client, process = daemon.client(), psutil.Process(daemon.process.pid)
        fleet, lone = gale_fleet(client, FLEET), Gale.open(client)
        for done in range(1, rounds + 1):
            advance_fleet(client, fleet)
            with plain_socket(daemon.endpoint) as socket:
                lone.advance(socket)
            if done % max(1, rounds // 10) == 0:
                results[f"After {done * FLEET:,} steps"] = (
                    f"{process.memory_info().rss / 2**20:.0f} MB, {process.num_fds()} descriptors"
                )
    return results


def restart(steps):
    """Kills at five points of one run, with the slowest restart reported."""
    pings, replies = [], []
    with scratch_daemon() as daemon:
        gale = Gale.open(daemon.client())
        for stop in (steps // 25, steps // 7, steps // 3, 2 * steps // 3, steps):
            with plain_socket(daemon.endpoint) as socket:
                while gale.stream.seq < stop:
                    gale.advance(socket)
            daemon.kill()
            started = time.perf_counter()
            daemon.launch()
            with Client(daemon.endpoint, connect_timeout=60) as client:
                client.ping()
                pings.append(time.perf_counter() - started)
                gale.decision = gale.stream.decided(client.request(gale.call().request))
                replies.append(time.perf_counter() - started)
    return {"To ping": f"{max(pings):.1f} s", "To a step": f"{max(replies):.1f} s"}


def stalls(steps):
    """A simulator of 1 ms a step, through refits, checkpoints and scrapes."""
    times = {}
    with scratch_daemon() as daemon, in_background(keep_scraping, daemon.metrics, 1):
        gale, socket = Gale.open(daemon.client()), plain_socket(daemon.endpoint)
        for step in range(steps):
            warming = not gale.decision or gale.decision.phase == "warmup"
            compute(0.001)
            seconds = gale.advance(socket)
            if not (warming and gale.decision.phase == "online"):
                times[step] = seconds
        fits = daemon.client().status()["models"][0]["fits"]
    slowest = sorted(times, key=times.get, reverse=True)[:5]
    return {
        "Steps, fits": f"{steps:,}, {fits}",
        "Slowest replies, the first fit's aside": ", ".join(
            f"{1000 * times[step]:.0f} ms at step {step}" for step in slowest
        ),
        "Later than 50 ms": sum(seconds > 0.05 for seconds in times.values()),
    }
