"""The protocol's operations, and the keys that each takes."""

import reprlib
from typing import Any

from msgspec import Struct, ValidationError, convert

from exod.errors import unknown_name
from exod_protocol.errors import Refused


class Operation(Struct, forbid_unknown_fields=True):
    """The keys of one operation. Values come in many forms, and are checked where they are used."""

    op: Any


class PingKeys(Operation):
    pass


class OpenKeys(Operation):
    stream: Any
    obs_dim: Any
    actions: Any
    mode: Any = None
    model: Any = None
    seed: Any = None
    settings: Any = None
    names: Any = None
    inputs: Any = None
    objective: Any = None


class ResetKeys(Operation):
    stream: Any
    obs: Any
    seq: Any = None
    allowed: Any = None
    setpoints: Any = None
    fallback: Any = None


class StepKeys(Operation):
    stream: Any
    next_obs: Any
    reward: Any = None
    seq: Any = None
    obs: Any = None
    action: Any = None
    terminated: Any = None
    truncated: Any = None
    allowed: Any = None
    setpoints: Any = None
    fallback: Any = None


class BatchKeys(Operation):
    requests: Any


class ConfigureKeys(Operation):
    stream: Any
    mode: Any = None
    frozen: Any = None
    force: Any = None
    objective: Any = None


class StatusKeys(Operation):
    stream: Any = None
    limit: Any = None


class CloseKeys(Operation):
    stream: Any
    delete: Any = None


OPERATIONS = {
    keys.__name__.removesuffix("Keys").lower(): keys for keys in Operation.__subclasses__()
}


def operation(request: Any) -> str:
    """The request's `op`, once its keys are known to be right."""
    try:
        return convert(request, OPERATIONS[request["op"]]).op
    except (TypeError, KeyError, ValidationError) as error:
        raise _refusal(request, str(error)) from None


def _refusal(request: Any, complaint: str) -> Refused:
    if not isinstance(request, dict):
        return Refused("bad_message", f"expected a map, got {reprlib.repr(request)}")
    if not all(isinstance(key, str) for key in request):
        return Refused("bad_message", "expected keys packed as strings, got binary ones")
    op = request.get("op")
    if not isinstance(op, str):
        return Refused("bad_request", f"op: expected one of {', '.join(OPERATIONS)}")
    if op not in OPERATIONS:
        return Refused("unknown_op", str(unknown_name("op", op, OPERATIONS)))
    key = complaint.partition("`")[2].removesuffix("`")
    if key in (known := OPERATIONS[op].__struct_fields__):
        return Refused("bad_request", f"{key}: required in {op}")
    return Refused("bad_request", str(unknown_name("key", key, known)))
