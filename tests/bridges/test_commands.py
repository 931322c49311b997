"""Both bridges through the command line, against a real daemon."""

import re
import subprocess
import sys
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
import zmq

from exod.bridges.drift import Drift
from exod.bridges.gym import GymPlant, make_vector
from exod.bridges.vector import VectorBridge
from tests.bridges import ns3_wire as wire
from tests.daemon.harness import Daemon

OBSERVATIONS = wire.box_space(0, 10, wire.UINT, [2])
RATES = wire.nested_space("Dict", wire.discrete_space(3, "rate"))
ACCEPTED, DECLINED, STOPPED = b"\x08\x01", b"\x08\x01\x10\x01", b"\x10\x01"


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("bridges"), learner="none") as running:
        yield running


def python(daemon, *words):
    command = [sys.executable, *words, "--connect", daemon.endpoint]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def gym(daemon, words):
    process = python(daemon, "-m", "exod", "bridge", "gym", *words.split())
    return "".join(process.communicate(timeout=300)), process.returncode


def test_gym_copies_share_a_model_that_follows_the_drift(daemon):
    text, code = gym(daemon, "Pendulum-v1 --drift g=5:15 --period 300 --envs 3 --steps 2400")
    assert code == 0, text
    assert float(re.search(r"correlation +(\S+)", text)[1]) > 0.9
    assert re.search(r"last 10 episodes: mean return -\d+, 200 steps", text)
    rows = [daemon.client().status(f"Pendulum-v1-{index}") for index in range(3)]
    assert [(row["model"], row["steps"]) for row in rows] == [("Pendulum-v1", 800)] * 3


def test_gym_resumes_its_stream_unless_it_is_to_be_fresh(daemon):
    for flag, steps in [("", 50), ("", 100), ("--fresh", 50)]:
        assert gym(daemon, f"CartPole-v1 --steps 50 {flag}")[1] == 0
        assert daemon.client().status("CartPole-v1")["steps"] == steps


@pytest.mark.parametrize(
    ("words", "message"),
    [("CartPole-v1 --drift gravity=9", "NAME=LOW:HIGH"), ("CartPole-v1 --period 9", "--drift")],
)
def test_gym_explains_wrong_input_in_one_line(daemon, words, message):
    text, code = gym(daemon, words)
    assert (code, text.count("\n")) == (2, 1)
    assert message in text


def test_batched_transitions_are_those_of_each_environment_alone(daemon):
    envs = make_vector("CartPole-v1", 2, Drift("force_mag"), {})
    bridge = VectorBridge(daemon.client(), envs, ["left", "right"], model="pair")
    steps = list(islice(bridge.steps(seed=7), 300))
    for index, name in enumerate(["left", "right"]):
        alone = GymPlant("CartPole-v1", 7 + index, drift=Drift("force_mag", shift=index / 2))
        obs, own = alone.reset()[0], [step for which, step in steps if which == index]
        for step in own:
            np.testing.assert_array_equal(step.obs, obs)
            obs, reward, terminated, _, info = alone.step(step.action)
            assert (step.reward, step.terminated, step.truth) == (
                reward,
                terminated,
                info["hidden"],
            )
            obs = alone.reset()[0] if terminated else obs
        assert sum(step.terminated for step in own) > 2
        assert daemon.client().status(name)["reward_sum"] - len(own) in (0, 1)


@contextmanager
def ns3_bridge(daemon, stream, runs, *more):
    """Yields the process, and a function that starts a simulation."""
    flags = ["--port", "0", "--stream", stream, "--runs", str(runs), *more]
    process, context = python(daemon, "-m", "exod", "bridge", "ns3-gym", *flags), zmq.Context()

    def simulation():
        socket = context.socket(zmq.REQ)
        socket.rcvtimeo = 60_000
        socket.connect(endpoint)
        return lambda message: socket.send(message) or socket.recv()

    try:
        endpoint = process.stdout.readline().split()[-1]
        assert endpoint.startswith("tcp://127.0.0.1:")
        yield process, simulation
    finally:
        context.destroy(0)
        process.kill()
        process.communicate()


def state(reward=0.0, **ending):
    return wire.state(wire.box(wire.UINT, [2], [3, 4]), reward, **ending)


def rate(choice, stop=False):
    return wire.action(wire.nested("Dict", wire.discrete(int(choice), "rate")), stop)


def test_ns3_runs_continue_one_stream_and_get_the_daemons_actions(daemon):
    client = daemon.client()
    with ns3_bridge(daemon, "links", runs=2) as (process, simulation):
        for reason in (0, 1):
            ask = simulation()
            assert ask(wire.greeting(OBSERVATIONS, RATES)) == ACCEPTED
            for reward in (99.0, 1.0, 2.0):
                reply = ask(state(reward))
                assert reply == rate(choice := client.status("links")["action"])
            assert ask(state(4.0, game_over=True, reason=reason)) == rate(choice, stop=True)
        assert process.wait(60) == 0
        assert "Run 2: 3 steps, return 7" in process.stdout.read()
    row = client.status("links")
    assert (row["steps"], row["reward_sum"], row["action"]) == (6, 14.0, None)


def test_ns3_bridge_outlives_runs_that_crash_or_cannot_be_served(daemon):
    with ns3_bridge(daemon, "rough", runs=4) as (process, simulation):
        assert simulation()(wire.greeting(OBSERVATIONS, wire.discrete_space(10**6))) == DECLINED
        abandoned, spoilt, sound = simulation(), simulation(), simulation()
        for ask in (abandoned, spoilt):
            assert ask(wire.greeting(OBSERVATIONS, RATES)) == ACCEPTED
            assert ask(state()) in map(rate, range(3))
        assert abandoned(state(5.0)) == STOPPED
        assert spoilt(state(float("nan"))) == STOPPED
        sound(wire.greeting(OBSERVATIONS, RATES))
        sound(state())
        sound(state(1.0, game_over=True))
        assert process.wait(60) == 1
        assert re.search(r"run 1 .*1024 actions.*\n.*run 3 .*reward", process.stderr.read())
    assert daemon.client().status("rough")["reward_sum"] == 1.0


def test_the_crrm_example_finds_the_crowd(daemon):
    script = Path(__file__).parents[2] / "examples" / "crrm" / "control.py"
    text, errors = python(daemon, script, "--steps", "2400").communicate(timeout=300)
    assert "best fixed power" in text, errors
    assert float(text.split()[-1]) > 0.9
