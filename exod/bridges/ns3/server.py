"""Listens where an ns3-gym simulation expects its agent, and serves run after run."""

from collections.abc import Callable, Iterator
from typing import Self

import zmq

from exod.bridges.ns3.agent import (
    ACCEPT,
    DECLINE,
    STOP,
    AgentOptions,
    Opener,
    Outcome,
    Simulation,
    as_greeting,
)
from exod.errors import ExodError, InputError
from exod_protocol import Refused, Unreachable

MAX_MESSAGE_BYTES = 2**20
LINGER_MS = 1000


class AgentServer:
    """One simulation at a time: a new greeting ends the run before it, which may have crashed."""

    def __init__(
        self, port: int, open_stream: Opener, options: AgentOptions, warn: Callable[[str], None]
    ) -> None:
        self.open_stream, self.options, self.warn = open_stream, options, warn
        self.run: Simulation | None = None
        self.peer: list[bytes] = []
        self.context = zmq.Context()
        self.socket = self.context.socket(zmq.ROUTER)
        self.socket.maxmsgsize = MAX_MESSAGE_BYTES
        try:
            self.socket.bind(f"tcp://127.0.0.1:{port or '*'}")
        except zmq.ZMQError as error:
            self.context.destroy(0)
            raise ExodError(f"cannot listen on port {port}: {error}") from None
        self.endpoint = self.socket.getsockopt_string(zmq.LAST_ENDPOINT)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.context.destroy(LINGER_MS)

    def outcomes(self) -> Iterator[Outcome]:
        """Serve, and yield as each run ends."""
        while True:
            *peer, message = self.socket.recv_multipart()
            if (greeting := as_greeting(message)) is not None:
                yield from self.greet(peer, greeting)
            elif self.run is not None and peer == self.peer:
                yield from self.step(self.run, message)
            else:
                self.socket.send_multipart([*peer, STOP])

    def greet(self, peer: list[bytes], greeting: object) -> Iterator[Outcome]:
        try:
            run = Simulation(greeting, self.open_stream, self.options, self.warn)
        except InputError as error:
            self.socket.send_multipart([*peer, DECLINE])
            yield Outcome(problem=str(error))
            return
        previous, self.run, self.peer = self.run, run, peer
        self.socket.send_multipart([*peer, ACCEPT])
        if previous is not None:
            yield previous.outcome

    def step(self, run: Simulation, message: bytes) -> Iterator[Outcome]:
        try:
            reply = run.answer(message)
        except Unreachable:
            self.socket.send_multipart([*self.peer, STOP])
            raise
        except (InputError, Refused) as error:
            reply, run.over, run.outcome.problem = STOP, True, str(error)
        self.socket.send_multipart([*self.peer, reply])
        if run.over:
            self.run = None
            yield run.outcome
