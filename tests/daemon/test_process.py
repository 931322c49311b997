"""Real daemons, over real sockets."""

import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import msgpack
import numpy as np
import pytest
import zmq

import exod_sims
from exod.config.daemon import daemon_settings
from exod.daemon.transport.addresses import checked_addresses
from exod.daemon.transport.keys import make_keys
from exod.daemon.transport.sockets import bind
from exod.errors import ExodError, InputError
from exod_protocol import Client, Feed, Refused, Unreachable, shard_of
from tests.daemon.bench import ACTIONS, QUICK, code, sample
from tests.daemon.harness import Daemon, eventually


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("daemon"), **QUICK) as daemon:
        yield daemon


@contextmanager
def raw(daemon, kind=zmq.DEALER):
    with zmq.Context.instance().socket(kind) as socket:
        socket.linger, socket.rcvtimeo = 0, 60_000
        socket.connect(daemon.endpoint)
        yield socket


def drive(stream, steps, at_step=lambda step: None):
    plant = exod_sims.make("gale", 1)
    decisions = [stream.reset(plant.reset()[0])]
    for step in range(steps):
        at_step(step)
        decisions.append(stream.step(*plant.step(decisions[-1].action)[:4]))
        if decisions[-1].action is None:
            decisions.append(stream.reset(plant.reset()[0]))
    return decisions


def test_a_simulator_rides_through_a_kill_and_a_stop_bit_for_bit(tmp_path):
    def disturb(step):
        if step == 1000:
            daemon.kill(), daemon.launch()
        if step == 1500:
            assert not daemon.events("recovery_inexact")
            assert daemon.stop(signal.SIGINT) == 0
            daemon.launch()

    with Daemon(tmp_path, updates=1, planning=False, checkpoint_every=550) as daemon:
        client, actions = daemon.client(), exod_sims.make("gale").actions
        straight = drive(client.open("straight", 3, actions), 2000)
        assert drive(client.open("broken", 3, actions), 2000, disturb) == straight
        assert straight[-1].exo and daemon.events("model_loaded")[0]["redone"] == 0
        assert daemon.stop() == 0


def test_envelopes_and_extra_frames(daemon):
    ping = msgpack.packb({"op": "ping"})
    with raw(daemon) as socket:
        socket.send_multipart([b"tag", b"", ping])
        *envelope, reply = socket.recv_multipart()
        assert envelope == [b"tag", b""] and msgpack.unpackb(reply)["protocol"] == 1
        for frames in ([b"", ping, ping], [b""], [b"", *[ping] * 50], [ping, ping]):
            socket.send_multipart(frames)
            assert code(msgpack.unpackb(socket.recv_multipart()[-1])) == "bad_message"


def test_requests_sent_ahead_keep_their_order_through_a_fit(daemon):
    daemon.client().open("ahead", 2, ACTIONS, settings={"tracker": "filter", "learner": "none"})
    with raw(daemon) as socket:
        for seq in range(1, 901):
            socket.send_multipart([b"", msgpack.packb(sample(seq, "ahead"))])
        replies = [msgpack.unpackb(socket.recv_multipart()[1]) for _ in range(900)]
    assert [reply["seq"] for reply in replies] == list(range(1, 901))


def test_a_client_that_never_reads_holds_nobody_up(daemon):
    stream = daemon.client().open("polite", 2, ACTIONS)
    with raw(daemon) as flooder:
        for _ in range(5000):
            flooder.send_multipart([b"", msgpack.packb({"op": "ping"})])
        assert stream.reset([0, 0]).seq == 1
    assert stream.step([0, 1], 0.0).seq == 2


def test_the_feed_carries_one_streams_steps(daemon):
    client = daemon.client()
    p1, p10 = client.open_many(["p1", "p10"], 2, np.array(ACTIONS))
    client.reset_many([p1, p10], np.zeros((2, 2), np.float32))
    with Feed(daemon.publish, "p1") as feed:
        eventually(lambda: p1.step([0, 0], 0.0) and feed.receive(0.05))
        decisions = client.step_many([p10, p1], np.ones((2, 2)), np.array([5, 2]))
        message = next(message for message in feed if message["reward"])
    assert message == decisions[1]._asdict() | {"stream": "p1", "reward": 2.0}


def test_series_come_and_go_with_their_stream(daemon):
    name = 'odd "name"\n\\'
    stream = daemon.client().open(name, 2, ACTIONS)
    stream.reset([0, 0]), stream.step([0, 0], np.float32(1), np.False_)
    assert name in {series.labels.get("stream") for series in daemon.samples()}
    assert daemon.client().status(name)["steps"] == 1
    stream.close()
    assert name not in {series.labels.get("stream") for series in daemon.samples()}
    assert daemon.get("/readyz") == daemon.get("/healthz") == "ok\n"


def serve(*flags):
    command = [sys.executable, "-m", "exod", "serve", "--publish=off", "--metrics=off", *flags]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert result.stderr.count("\n") == 1
    return result.returncode, result.stderr


def test_a_second_daemon_is_refused(daemon, tmp_path):
    exit_code, said = serve(f"--state={daemon.state}", "--bind=tcp://127.0.0.1:0")
    assert exit_code == 1 and "another daemon" in said
    exit_code, said = serve(f"--state={tmp_path}", f"--bind={daemon.endpoint}")
    assert exit_code == 1 and daemon.endpoint in said


def test_an_ipc_path_is_not_taken_from_its_owner(tmp_path):
    (tmp_path / "file").write_text("mine")
    with zmq.Context() as context, ExitStack() as stack:
        bind(context.socket(zmq.ROUTER), f"ipc://{tmp_path}/s", None, stack)
        for name, words in [("s", "another daemon"), ("file", "not a socket")]:
            with pytest.raises(ExodError, match=words):
                bind(context.socket(zmq.ROUTER), f"ipc://{tmp_path}/{name}", None, stack)
    assert (tmp_path / "file").read_text() == "mine"


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ({"bind": "tcp://*:5570"}, "CURVE"),
        ({"publish": "tcp://[::]:5571"}, "CURVE"),
        ({"bind": "tcp://0.0.0.0:1", "secret_key": "k"}, "both"),
        ({"metrics": "0.0.0.0:9570"}, "--expose-metrics"),
        ({"bind": "5570"}, "tcp://HOST:PORT"),
        ({"idle_second": 5}, "idle_seconds"),
    ],
)
def test_unsafe_or_wrong_settings_are_refused_before_binding(flags, words):
    with pytest.raises(InputError, match=words):
        checked_addresses(daemon_settings(None, flags)[0])


def test_flags_override_the_file(tmp_path):
    (tmp_path / "f.toml").write_bytes(b'\xef\xbb\xbfmax_streams = 5\r\nlearner = "none"\r\n')
    own, models = daemon_settings(tmp_path / "f.toml", {"max_streams": 7})
    assert (own.max_streams, models.learner) == (7, "none")


def test_only_listed_keys_get_in(tmp_path):
    keys = tmp_path / "keys"
    make_keys(keys, ["friend", "stranger"])
    (keys / "clients" / "stranger.key").unlink()
    assert not any(path.stat().st_mode & 0o077 for path in [keys, *keys.rglob("*")])
    with pytest.raises(InputError, match="exists"):
        make_keys(keys, ["friend"])
    friend, stranger = (
        {"server_key": keys / "server.key", "client_key": keys / f"{name}.key_secret"}
        for name in ("friend", "stranger")
    )
    flags = "--secret-key", keys / "server.key_secret", "--client-keys", keys / "clients"
    with (
        Daemon(tmp_path, *flags, **QUICK) as daemon,
        Feed(daemon.publish, **friend) as heard,
        Feed(daemon.publish, **stranger) as unheard,
    ):
        for outsider in (stranger, {}):
            with pytest.raises(Unreachable, match=daemon.endpoint):
                daemon.client(timeout=0.5, **outsider).ping()
        stream = daemon.client(**friend).open("a", 2, ACTIONS)
        stream.reset([0, 0])
        eventually(lambda: stream.step([0, 0], 0) and heard.receive(0.05))
        assert unheard.receive(0.1) is None and daemon.events("client_refused")


def test_shards_own_their_models_and_fail_alone(tmp_path):
    daemons = [Daemon(tmp_path / f"{index}", shard=f"{index}/2", **QUICK) for index in range(2)]
    names = [f"plant-{index}" for index in range(8)]
    homes = [shard_of(name, 2) for name in names]
    with ExitStack() as stack:
        with ThreadPoolExecutor() as pool:
            list(pool.map(stack.enter_context, daemons))
        client = stack.enter_context(Client([daemon.endpoint for daemon in daemons]))
        streams = client.open_many(names, 2, ACTIONS)
        client.reset_many(streams, np.zeros((8, 2)))
        assert client.status()["totals"]["streams"] == 8
        with pytest.raises(Refused) as refused:
            daemons[0].client().open(names[homes.index(1)], 2, ACTIONS)
        assert (refused.value.code, refused.value.details["shard"]) == ("wrong_shard", 1)

        daemons[1].kill()
        client.shards[1].timeout = client.shards[1].patience = 0.2
        results = client.batch([stream.step_call([1, 1], 0) for stream in streams])
        assert [isinstance(result, Unreachable) for result in results] == homes
        client.shards[1].timeout = client.shards[1].patience = 60
        daemons[1].launch()
        decisions = client.step_many(streams, np.ones((8, 2)), np.zeros(8))
        assert [decision.seq for decision in decisions] == [3 - home for home in homes]


def test_a_new_shard_only_takes_models():
    moves = {(shard_of(f"m{index}", 3), shard_of(f"m{index}", 4)) for index in range(200)}
    assert moves == {(0, 0), (1, 1), (2, 2), (0, 3), (1, 3), (2, 3)}
    assert shard_of("pump-1", 3) == 1
