"""Many gale streams on one model, in batches: python -m benchmarks.fleet_throughput

The rate is that of transitions per second of the daemon's CPU time, all threads, with the journal
and learning on. The round trip adds the Python client, but hides learning behind the plants.
"""

import argparse
import time

import psutil

from benchmarks.daemon_tools import (
    advance_fleet,
    gale_fleet,
    in_background,
    keep_scraping,
    plain_socket,
    print_table,
    round_trip,
    scratch_daemon,
)
from exod_protocol.messages import encode

MEGABYTE = 2**20


def slowest_reply_during_scrapes(daemon):
    socket, until, slowest = plain_socket(daemon.endpoint), time.monotonic() + 3, 0.0
    with in_background(keep_scraping, daemon.metrics, 0.1):
        while time.monotonic() < until:
            slowest = max(slowest, round_trip(socket, encode({"op": "ping"}))[1])
            time.sleep(0.001)
    return slowest


def measure(size, warm_up, transitions):
    with scratch_daemon() as daemon:
        client, process = daemon.client(), psutil.Process(daemon.process.pid)
        empty, cpu = process.memory_info().rss, sum(process.cpu_times()[:2])
        fleet = gale_fleet(client, size)
        opening = sum(process.cpu_times()[:2]) - cpu
        for _ in range(1 + warm_up // size):
            advance_fleet(client, fleet)
        rounds, cpu = max(1, transitions // size), sum(process.cpu_times()[:2])
        seconds = memory = 0
        for _ in range(rounds):
            seconds += advance_fleet(client, fleet)
            memory = max(memory, process.memory_info().rss)
        cpu = sum(process.cpu_times()[:2]) - cpu
        return [
            f"{size:,}",
            f"{1e6 * opening / size:.0f}",
            f"{rounds * size / cpu:,.0f}",
            f"{rounds * size / seconds:,.0f}",
            f"{memory / MEGABYTE:.0f}",
            f"{(memory - empty) / size / 1024:.0f}",
            f"{1000 * slowest_reply_during_scrapes(daemon):.0f}",
        ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--streams", type=int, nargs="+", default=[1000, 10_000])
    parser.add_argument("--warm-up", type=int, default=100_000, help="transitions")
    parser.add_argument("--transitions", type=int, default=300_000)
    flags = parser.parse_args()
    heading = ["Streams", "µs to open one", "Transitions/s", "Round trip, transitions/s"]
    heading += ["Peak MB", "Added kB a stream", "Slowest reply in scrapes, ms"]
    print_table(
        heading, [measure(size, flags.warm_up, flags.transitions) for size in flags.streams]
    )


if __name__ == "__main__":
    main()
