"""The client: opens streams on a daemon, or on the shards of a fleet."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import Any, Self

from exod_protocol.connection import Connection, accepted
from exod_protocol.errors import ClientError, Refused, Unreachable
from exod_protocol.keys import KeyFile, credentials
from exod_protocol.messages import (
    DEFAULT_ENDPOINT,
    MAX_BATCH,
    MAX_MESSAGE_BYTES,
    Decision,
    Message,
    encode,
    given,
    shard_of,
)
from exod_protocol.stream import Call, Stream

Routed = tuple[Connection, Message]
Part = tuple[Connection, list[int], bytes]  # one message, and the places of its requests


class Client:
    """Use one client per thread.

    `endpoint` may list the shards in order, as a sequence or with commas. A request is repeated
    for up to `timeout` seconds, which rides through a restart; where no daemon has ever been
    reached it fails after `connect_timeout`. For CURVE, `server_key` is the daemon's public key
    file and `client_key` our secret one; they default to $EXOD_SERVER_KEY and $EXOD_CLIENT_KEY.
    """

    def __init__(
        self,
        endpoint: str | Sequence[str] = DEFAULT_ENDPOINT,
        *,
        timeout: float = 60.0,
        connect_timeout: float = 5.0,
        server_key: KeyFile | None = None,
        client_key: KeyFile | None = None,
    ) -> None:
        endpoints = endpoint.split(",") if isinstance(endpoint, str) else endpoint
        keys = credentials(server_key, client_key)
        self.shards = [Connection(at.strip(), timeout, connect_timeout, keys) for at in endpoints]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Drop the connections. The streams stay open in the daemon."""
        for connection in self.shards:
            connection.close()

    def request(self, request: Message, shard: int = 0) -> Message:
        """Send any request as it is. A reset or step needs its `seq` to be repeated safely."""
        self.shards[shard].send(encode(request))
        return accepted(self.shards[shard].receive())

    def ping(self) -> Message:
        """Ask every shard, and return the first one's reply."""
        replies = [self.request({"op": "ping"}, shard) for shard in range(len(self.shards))]
        return replies[0]

    def status(self, stream: str | None = None, *, limit: int | None = None) -> Message:
        """What is running, or one stream. The shards' lists and counts are put together."""
        request = given(op="status", stream=stream, limit=limit)
        replies, refusals = [], []
        for shard in range(len(self.shards)):
            try:
                replies.append(self.request(request, shard))
            except Refused as refusal:
                refusals.append(refusal)
        if not replies:
            raise refusals[0]
        return _merged(replies)

    def open(
        self,
        stream: str,
        obs_dim: int,
        actions: Any,
        *,
        mode: str | None = None,
        model: str | None = None,
        seed: int | None = None,
        settings: Mapping[str, Any] | None = None,
        names: Mapping[str, Any] | None = None,
        inputs: Any = None,
        objective: Mapping[str, Any] | None = None,
    ) -> Stream:
        """Start a stream, or resume the one of this name."""
        options = given(mode=mode, model=model, seed=seed, settings=settings and dict(settings))
        options |= given(names=names, inputs=inputs, objective=objective)
        connection, request = self._opening(stream, obs_dim, actions, options)
        connection.send(encode(request))
        return Stream(connection, stream, accepted(connection.receive()))

    def open_many(
        self, streams: Sequence[str], obs_dim: int, actions: Any, **options: Any
    ) -> list[Stream]:
        """Open streams alike, in batches. The options are those of `open`."""
        routed = [self._opening(name, obs_dim, actions, given(**options)) for name in streams]
        return [
            Stream(connection, request["stream"], _succeeded(reply))
            for (connection, request), reply in zip(routed, _exchange(routed), strict=True)
        ]

    def batch(self, calls: Sequence[Call]) -> list[Decision | ClientError]:
        """Send calls of different streams together. Each gets its decision, or its own error."""
        replies = _exchange([(stream.connection, request) for stream, request in calls])
        return [
            reply if isinstance(reply, ClientError) else call.stream.decided(reply)
            for call, reply in zip(calls, replies, strict=True)
        ]

    def reset_many(self, streams: Sequence[Stream], obs: Any) -> list[Decision]:
        """Reset each stream with its row. The first error is raised, after the rest are done."""
        calls = [stream.reset_call(row) for stream, row in zip(streams, _rows(obs), strict=True)]
        return [_succeeded(result) for result in self.batch(calls)]

    def step_many(
        self,
        streams: Sequence[Stream],
        next_obs: Any,
        reward: Any,
        terminated: Any = None,
        truncated: Any = None,
    ) -> list[Decision]:
        """Step each stream with its row. The first error is raised, after the rest are done."""
        columns = [
            [None] * len(streams) if column is None else _rows(column)
            for column in (next_obs, reward, terminated, truncated)
        ]
        calls = [Stream.step_call(*row) for row in zip(streams, *columns, strict=True)]
        return [_succeeded(result) for result in self.batch(calls)]

    def _opening(self, stream: str, obs_dim: int, actions: Any, options: Message) -> Routed:
        request = {"op": "open", "stream": stream, "obs_dim": obs_dim, "actions": actions}
        shard = shard_of(options.get("model", stream), len(self.shards))
        return self.shards[shard], request | options


def _exchange(routed: list[Routed]) -> list[Message | ClientError]:
    """The shards work at the same time, and one that is down costs only its own requests."""
    places: dict[Connection, list[int]] = {}
    for place, (connection, _) in enumerate(routed):
        places.setdefault(connection, []).append(place)
    replies: list[Any] = [None] * len(routed)
    for parts in zip_longest(*(_parts(routed, own) for own in places.values())):
        for connection, _, payload in filter(None, parts):
            connection.send(payload)
        for connection, own, _ in filter(None, parts):
            for place, reply in zip(own, _replies(connection, len(own)), strict=True):
                replies[place] = reply
    return replies


def _parts(routed: list[Routed], places: list[int]) -> Iterator[Part]:
    """Halve a batch until it is within the limits."""
    payload = encode({"op": "batch", "requests": [routed[place][1] for place in places]})
    if len(places) == 1 or (len(places) <= MAX_BATCH and len(payload) <= MAX_MESSAGE_BYTES):
        yield routed[places[0]][0], places, payload
    else:
        yield from _parts(routed, places[: len(places) // 2])
        yield from _parts(routed, places[len(places) // 2 :])


def _replies(connection: Connection, count: int) -> Sequence[Message | ClientError]:
    try:
        replies = accepted(connection.receive())["replies"]
    except (Refused, Unreachable) as error:
        return [error] * count
    return [Refused(**reply["error"]) if "error" in reply else reply for reply in replies]


def _succeeded(result: Any) -> Any:
    if isinstance(result, ClientError):
        raise result
    return result


def _rows(column: Any) -> Any:
    return column.tolist() if hasattr(column, "tolist") else column


def _merged(replies: list[Message]) -> Message:
    merged = replies[0]
    for reply in replies[1:]:
        for key in ("streams", "models", "trouble"):
            merged[key] += reply[key]
        for key, count in reply["totals"].items():
            merged["totals"][key] += count
    return merged
