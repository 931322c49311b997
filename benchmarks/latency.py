"""Reply time against a bare pyzmq echo, and the time to start: python -m benchmarks.latency"""

import argparse
import os
import time
from tempfile import TemporaryDirectory
from unittest import mock

import numpy as np
import zmq

from benchmarks.daemon_tools import (
    Gale,
    compute,
    in_background,
    plain_socket,
    print_table,
    round_trip,
    scratch_daemon,
)

BLOCK = 250  # the two take turns, so that both meet the same machine


def echo(endpoint):
    socket = zmq.Context().socket(zmq.REP)
    socket.bind(endpoint)
    while True:
        socket.send(socket.recv())


def free_endpoint():
    with zmq.Context() as context, context.socket(zmq.REP) as socket:
        return f"tcp://127.0.0.1:{socket.bind_to_random_port('tcp://127.0.0.1')}"


def reply_times(warm_up, steps):
    times, endpoint = {"bare pyzmq echo": [], "exod": []}, free_endpoint()
    with scratch_daemon() as daemon, in_background(echo, endpoint):
        gale = Gale.open(daemon.client())
        to_daemon, to_echo = plain_socket(daemon.endpoint), plain_socket(endpoint)
        for _ in range(warm_up):
            gale.advance(to_daemon)
        for _ in range(steps // BLOCK):
            for _ in range(BLOCK):
                compute(0.001)
                times["exod"].append(gale.advance(to_daemon))
            for _ in range(BLOCK):
                compute(0.001)
                times["bare pyzmq echo"].append(round_trip(to_echo, gale.payload)[1])
    return times


def start_seconds():
    started = time.perf_counter()
    with scratch_daemon() as daemon:
        daemon.client().ping()
        return f"{time.perf_counter() - started:.1f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--warm-up", type=int, default=20_000)
    parser.add_argument("--steps", type=int, default=5000)
    parser.add_argument("--cold", action="store_true", help="also start with no compiled kernels")
    flags = parser.parse_args()
    times = reply_times(flags.warm_up, flags.steps)
    floor = np.median(times["bare pyzmq echo"])
    rows = [
        [
            name,
            *(f"{1e6 * at:.0f}" for at in np.percentile(taken, [50, 99])),
            f"{np.median(taken) / floor:.2f}",
        ]
        for name, taken in times.items()
    ]
    print_table(["Server", "Median, µs", "p99, µs", "Median against echo"], rows)
    starts = [["warm", start_seconds()]]
    if flags.cold:
        with TemporaryDirectory() as cache, mock.patch.dict(os.environ, NUMBA_CACHE_DIR=cache):
            starts.append(["cold", start_seconds()])
    print_table(["Start", "Seconds to the first ping"], starts)


if __name__ == "__main__":
    main()
