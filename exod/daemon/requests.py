"""From bytes to a request whose keys are right. The Controller checks the numbers."""

import reprlib
from collections.abc import Callable
from typing import Any, NamedTuple

import msgpack

from exod.control.controller import MAX_OBS_DIM
from exod.control.samples import flag
from exod.control.streams import is_observe
from exod.errors import InputError, unknown_name
from exod.learning.values import whole_number
from exod.storage.model import Stream
from exod_protocol.errors import Refused
from exod_protocol.messages import MAX_BATCH, MAX_MESSAGE_BYTES, Message, given, name_problem

CODES = (
    "bad_message",
    "too_large",
    "unknown_op",
    "bad_request",
    "bad_value",
    "bad_seq",
    "unknown_stream",
    "mismatch",
    "wrong_shard",
    "limit",
    "busy",
    "storage",
    "internal",
)
SAMPLES = ("step", "reset")
MAX_KEYS = 256
MAX_WHOLE = 2**53


class Keys(NamedTuple):
    required: frozenset[str]
    known: frozenset[str]


def _keys(required: str, optional: str) -> Keys:
    needed = frozenset(["op", *required.split()])
    return Keys(needed, needed | frozenset(optional.split()))


OPERATIONS = {
    "ping": _keys("", ""),
    "open": _keys("stream obs_dim actions", "mode model seed settings"),
    "reset": _keys("stream obs", "seq allowed"),
    "step": _keys("stream next_obs", "reward seq obs action terminated truncated allowed"),
    "batch": _keys("requests", ""),
    "configure": _keys("stream", "mode frozen"),
    "status": _keys("", "stream limit"),
    "close": _keys("stream", "delete"),
}


def decode(payload: bytes) -> Any:
    if len(payload) > MAX_MESSAGE_BYTES:
        raise Refused("too_large", f"expected at most {MAX_MESSAGE_BYTES} bytes in a message")
    try:
        return msgpack.unpackb(payload, max_array_len=2 * MAX_BATCH, max_map_len=MAX_KEYS)
    except (ValueError, OverflowError) as error:
        cause = str(error)[:100] or type(error).__name__
        message = f"expected one msgpack map with string keys, but decoding failed: {cause}"
        raise Refused("bad_message", message) from None


def operation(request: Any) -> str:
    """The request's `op`, once its keys are known to be right."""
    try:
        required, known = OPERATIONS[request["op"]]
        if required <= request.keys() <= known:
            return request["op"]
    except (TypeError, KeyError):
        pass
    raise _wrong_keys(request)


def _wrong_keys(request: Any) -> Refused:
    if not isinstance(request, dict):
        return Refused("bad_message", f"expected a map, got {reprlib.repr(request)}")
    if not all(isinstance(key, str) for key in request):
        return Refused("bad_message", "expected keys packed as strings, got binary ones")
    op = request.get("op")
    if not isinstance(op, str):
        return Refused("bad_request", f"op: expected one of {', '.join(OPERATIONS)}")
    if op not in OPERATIONS:
        return Refused("unknown_op", str(unknown_name("op", op, OPERATIONS)))
    required, known = OPERATIONS[op]
    for key in request:
        if key not in known:
            return Refused("bad_request", str(unknown_name("key", key, known)))
    return Refused("bad_request", f"{min(required - request.keys())}: required in {op}")


def checked_name(key: str, value: Any) -> str:
    if problem := name_problem(value):
        raise InputError(f"{key}: {problem}, got {reprlib.repr(value)}")
    return value


def _mode(key: str, value: Any) -> str:
    is_observe(value if isinstance(value, str) else reprlib.repr(value))  # type: ignore[arg-type]
    return value


def _settings(key: str, value: Any) -> Message:
    if not isinstance(value, dict):
        raise InputError(f"{key}: expected a map, got {reprlib.repr(value)}")
    return value


def _seed(key: str, value: Any) -> int:
    """Integers may use all 64 bits, which a float cannot."""
    return value if type(value) is int and value >= 0 else _count(key, value)


def _count(key: str, value: Any) -> int:
    return whole_number(key, value, 0, MAX_WHOLE)


CHECKS: dict[str, Callable[[str, Any], Any]] = {
    "stream": checked_name,
    "model": checked_name,
    "obs_dim": lambda key, value: whole_number(key, value, 1, MAX_OBS_DIM),
    "mode": _mode,
    "seed": _seed,
    "settings": _settings,
    "frozen": flag,
    "delete": flag,
    "limit": _count,
}


def tidied(request: Message) -> Message:
    """A request other than a reset or step, with its values checked and in their usual forms."""
    present = given(**request)
    for key in OPERATIONS[request["op"]].required - present.keys():
        raise Refused("bad_request", f"{key}: required in {request['op']}")
    return {
        key: CHECKS[key](key, value) if key in CHECKS else value for key, value in present.items()
    }


def repeated_reply(stream: Stream, request: Message) -> Message | None:
    """The reply to give again, or None if the request is the stream's next."""
    seq = request.get("seq")
    if seq is None or seq == stream.seq + 1:
        return None
    seq, expected = whole_number("seq", seq, -MAX_WHOLE, MAX_WHOLE), stream.seq + 1
    if seq == expected:
        return None
    if seq != stream.seq or stream.request is None:
        raise Refused("bad_seq", f"seq: expected {expected}, got {seq}", expected=expected)
    if _content(request) != _content(stream.request):
        message = f"seq: expected {expected}; {seq} was used by a request with other content"
        raise Refused("bad_seq", message, expected=expected)
    return stream.reply


def _content(request: Message) -> Message:
    """What a request says, whether or not it spells out the defaults."""
    return {"terminated": False, "truncated": False} | given(**request) | {"seq": None}


def refusal_for(error: Refused | InputError) -> Refused:
    return error if isinstance(error, Refused) else Refused("bad_value", str(error))
