"""Steps per second on `gale` against a JAX and a Stable-Baselines3 DQN, each on one core.

All have a 64×64 network, batch 32 and one update a step. exod also tracks, and its time includes
the refits that fall in the run. The simulator's own time is left out in process, and included over
the socket, where it has the other core.
"""

import argparse
import multiprocessing
import os
import tempfile
import time

import msgpack
import zmq

import exod_sims
from benchmarks.peers.agents import Choice, JaxAgent, StableBaselinesAgent
from exod import Controller
from tests.daemon.harness import Daemon

EXODS = {"exod": {"updates": 1, "planning": False}, "exod, planning too": {"updates": 1}}
ACTIONS = exod_sims.make("gale").actions


def seconds(agent, plant, steps):
    """The time spent in the agent, and in all."""
    inside, action, start = 0.0, None, time.perf_counter()
    for _ in range(steps):
        if action is None:
            action = agent.reset(plant.reset()[0]).action
        result = plant.step(action)[:4]
        asked = time.perf_counter()
        action = agent.step(*result).action
        inside += time.perf_counter() - asked
    return inside, time.perf_counter() - start


def microseconds(agent, warm_up, steps):
    plant = exod_sims.make("gale", 100)
    seconds(agent, plant, warm_up)
    return [1e6 * total / steps for total in seconds(agent, plant, steps)]


def serve_peer(ports):
    agent, socket = StableBaselinesAgent(ACTIONS), zmq.Context().socket(zmq.REP)
    ports.put(socket.bind_to_random_port("tcp://127.0.0.1"))
    while True:
        method, *arguments = msgpack.unpackb(socket.recv())
        socket.send(msgpack.packb(getattr(agent, method)(*arguments).action))


class RemotePeer:
    def __init__(self, port):
        self.socket = zmq.Context.instance().socket(zmq.REQ)
        self.socket.connect(f"tcp://127.0.0.1:{port}")

    def ask(self, *request):
        self.socket.send(msgpack.packb(request))
        return Choice(msgpack.unpackb(self.socket.recv()))

    def reset(self, obs):
        return self.ask("reset", obs.tolist())

    def step(self, obs, *rest):
        return self.ask("step", obs.tolist(), *rest)


def in_process(warm_up, steps):
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    times = {
        name: microseconds(Controller(3, ACTIONS, settings=settings), warm_up, steps)[0]
        for name, settings in EXODS.items()
    }
    times["JAX DQN"] = microseconds(JaxAgent(ACTIONS), 400, steps)[0]
    times["Stable-Baselines3 DQN"] = microseconds(StableBaselinesAgent(ACTIONS), 400, steps // 8)[0]
    os.sched_setaffinity(0, cores)
    return times


def over_the_socket(warm_up, steps):
    times = {}
    with tempfile.TemporaryDirectory() as folder, Daemon(folder) as daemon:
        for name, settings in EXODS.items():
            stream = daemon.client().open(name, 3, ACTIONS, settings=settings)
            times[name] = microseconds(stream, warm_up, steps)[1]
    spawn = multiprocessing.get_context("spawn")
    ports = spawn.Queue()
    server = spawn.Process(target=serve_peer, args=(ports,), daemon=True)
    server.start()
    times["Stable-Baselines3 DQN"] = microseconds(RemotePeer(ports.get()), 400, steps // 8)[1]
    server.terminate()
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--warm-up", type=int, default=20_000)
    parser.add_argument("--steps", type=int, default=40_000)
    args = parser.parse_args()
    print("| Where | Learner | µs a step | Times exod's |\n| --- | --- | --- | --- |")
    for where, measure in (("socket", over_the_socket), ("in process", in_process)):
        times = measure(args.warm_up, args.steps)
        for name, taken in times.items():
            print(f"| {where} | {name} | {taken:.0f} | {taken / times['exod']:.1f} |", flush=True)


if __name__ == "__main__":
    main()
