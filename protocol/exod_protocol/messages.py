"""What both ends of the wire agree on."""

from hashlib import sha256
from typing import Any, NamedTuple

import msgpack

PROTOCOL = 1
DEFAULT_ENDPOINT = "tcp://127.0.0.1:5570"
DEFAULT_FEED = "tcp://127.0.0.1:5571"
MAX_MESSAGE_BYTES = 4 << 20
MAX_BATCH = 10_000
MAX_NAME_BYTES = 255

Message = dict[str, Any]


class Decision(NamedTuple):
    """The reply to a reset or a step."""

    seq: int
    action: Any
    probability: float | None
    exo: list[float]
    exo_std: list[float]
    exo_epoch: int
    drift: bool
    phase: str
    value: float | None = None
    value_std: float | None = None
    suspect: list[int] | None = None  # these four are None from a daemon that predates them
    verdict: str | None = None
    source: str | None = None
    unmet: list[int] | None = None

    @classmethod
    def from_reply(cls, reply: Message) -> Decision:
        return cls._make(map(reply.get, cls._fields))


def encode(message: Message) -> bytes:
    return msgpack.packb(message, default=_plain)


def _plain(value: Any) -> Any:
    """NumPy's arrays and scalars, without importing NumPy."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, range):
        return list(value)
    raise TypeError(f"cannot send {value!r:.60}: expected numbers, lists or arrays")


def given(**fields: Any) -> Message:
    """The fields that have a value."""
    return {key: value for key, value in fields.items() if value is not None}


def name_problem(name: Any) -> str | None:
    """What keeps `name` from naming a stream or a model."""
    if not isinstance(name, str):
        return "must be a string"
    if not 0 < len(name.encode(errors="replace")) <= MAX_NAME_BYTES:
        return f"must have 1 to {MAX_NAME_BYTES} bytes"
    return "must not hold a zero byte" if "\0" in name else None


def topic(stream: str) -> bytes:
    """The zero byte keeps a subscriber to `p1` from hearing `p10`."""
    return stream.encode() + b"\0"


def shard_of(model: str, shards: int) -> int:
    """Rendezvous hashing: a new shard takes its share of the models, and no others move."""
    if shards == 1:
        return 0
    return max(range(shards), key=lambda shard: sha256(f"{shard}:{model}".encode()).digest())
