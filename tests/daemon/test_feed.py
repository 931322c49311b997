"""The feed's subscriber, on connections that go wrong."""

import select
import socket
import threading
import time
from contextlib import contextmanager

import msgpack
import pytest
import zmq

from exod_protocol import Feed, feed
from tests.daemon.harness import eventually


@pytest.fixture
def publisher(monkeypatch):
    monkeypatch.setitem(feed.HEARTBEAT, "heartbeat_ivl", 100)
    monkeypatch.setitem(feed.HEARTBEAT, "heartbeat_timeout", 500)
    with zmq.Context.instance().socket(zmq.XPUB) as publisher:
        publisher.linger, publisher.rcvtimeo, publisher.sndhwm = 0, 30_000, 20_000
        publisher.bind("tcp://127.0.0.1:0")
        yield publisher


def publish(publisher, seq):
    publisher.send_multipart([b"a\0", msgpack.packb({"seq": seq, "padding": "x" * 200})])


@contextmanager
def relay(endpoint):
    """Yields its endpoint, and a function that silences its connections without closing them."""
    port, peers, silenced, done = int(endpoint.rpartition(":")[2]), {}, [], threading.Event()

    def forward():
        while not done.is_set():
            for ready in select.select([listener, *peers], [], [], 0.02)[0]:
                if ready is listener:
                    near, far = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                    peers.update({near: far, far: near})
                elif other := peers.get(ready):
                    other.sendall(ready.recv(65536))

    def silence():
        silenced.extend(peers)
        peers.clear()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=forward)
        thread.start()
        try:
            yield f"tcp://127.0.0.1:{listener.getsockname()[1]}", silence
        finally:
            done.set(), thread.join()
            for connection in (*peers, *silenced):
                connection.close()


def test_a_feed_comes_back_after_a_half_open_connection(publisher):
    with relay(publisher.last_endpoint.decode()) as (endpoint, silence), Feed(endpoint) as heard:
        eventually(lambda: publish(publisher, 1) or heard.receive(0.05))
        silence()
        eventually(lambda: publish(publisher, 2) or (heard.receive(0.05) or {}).get("seq") == 2, 20)


@pytest.mark.parametrize("behind", [19_000, 60_000])
def test_a_slow_reader_loses_nothing_within_the_promise_and_goes_on_beyond_it(publisher, behind):
    with Feed(publisher.last_endpoint.decode()) as heard:
        publisher.recv()
        for seq in range(behind):
            publish(publisher, seq)
        time.sleep(2)
        assert [heard.receive(10)["seq"] for _ in range(19_000)] == list(range(19_000))
        while heard.receive(0.2):
            pass
        eventually(lambda: publish(publisher, -1) or heard.receive(0.05))
