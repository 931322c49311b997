"""From bytes to a request with checked values. The Controller checks a sample's numbers."""

import reprlib
from collections.abc import Callable
from typing import Any

import msgpack

from exod.daemon.operations import operation
from exod.errors import InputError, NotReady
from exod.plant.description import MAX_OBS_DIM
from exod.plant.values import flag, whole_number
from exod.policies.streams import is_observe
from exod.storage.model_file import StoredStream
from exod_protocol.errors import Refused
from exod_protocol.messages import MAX_BATCH, MAX_MESSAGE_BYTES, Message, given, name_problem

SAMPLES = ("step", "reset")
MAX_KEYS = 256
MAX_WHOLE = 2**53


def decode(payload: bytes) -> Any:
    if len(payload) > MAX_MESSAGE_BYTES:
        raise Refused("too_large", f"expected at most {MAX_MESSAGE_BYTES} bytes in a message")
    try:
        return msgpack.unpackb(payload, max_array_len=2 * MAX_BATCH, max_map_len=MAX_KEYS)
    except (ValueError, OverflowError) as error:
        cause = str(error)[:100] or type(error).__name__
        message = f"expected one msgpack map with string keys, but decoding failed: {cause}"
        raise Refused("bad_message", message) from None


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
    "force": flag,
    "delete": flag,
    "limit": _count,
}


def tidied(request: Message) -> Message:
    """A request other than a reset or step, with its values checked and in their usual forms."""
    present = given(**request)
    operation(present)  # a required key may have been nil
    return {
        key: CHECKS[key](key, value) if key in CHECKS else value for key, value in present.items()
    }


def repeated_reply(stream: StoredStream, request: Message) -> Message | None:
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
    if isinstance(error, Refused):
        return error
    return Refused("not_ready" if isinstance(error, NotReady) else "bad_value", str(error))
