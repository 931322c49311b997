"""Protocol Buffers messages that are compatible, on the wire, with ns3-gym's.

They are built at import from the table below, so no generated code is tied to a protoc version.
"""

from enum import IntEnum
from typing import Any

from google.protobuf import descriptor_pb2, message_factory
from google.protobuf.message import DecodeError

from exod.errors import InputError

PACKAGE = "ns3opengym"
TYPE_PREFIX = f"type.googleapis.com/{PACKAGE}."

# A field's number is its position, from 1. A trailing * marks a repeated field.
FIELDS = {
    "Greeting": "process:uint64 parent:uint64 observation_space:Node action_space:Node",
    "Acknowledgement": "done:bool stop:bool",
    "State": "observation:Node reward:float game_over:bool reason:int32 info:bytes",
    "Action": "action:Node stop:bool",
    "Node": "kind:int32 payload:Payload name:bytes",
    "Payload": "type_url:string value:bytes",
    "DiscreteSpace": "choices:int32",
    "BoxSpace": "low:float high:float element:int32 shape:uint32*",
    "TupleSpace": "parts:Node*",
    "DictSpace": "parts:Node*",
    "DiscreteDataContainer": "choice:int32",
    "BoxDataContainer": "element:int32 shape:uint32* ints:int32* uints:uint32* floats:float* "
    "doubles:double*",
    "TupleDataContainer": "parts:Node*",
    "DictDataContainer": "parts:Node*",
}
ELEMENT_FIELDS = {1: "ints", 2: "uints", 3: "floats", 4: "doubles"}
REASON_GAME_OVER = 1  # the other reason is that the simulated time ran out


class Kind(IntEnum):
    Discrete = 1
    Box = 2
    Tuple = 3
    Dict = 4


def build_messages() -> dict[str, Any]:
    types = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="ns3.proto", package=PACKAGE, syntax="proto3")
    for name, fields in FIELDS.items():
        message = file.message_type.add(name=name)
        for number, text in enumerate(fields.split(), start=1):
            label = types.LABEL_REPEATED if text.endswith("*") else types.LABEL_OPTIONAL
            field_name, kind = text.rstrip("*").split(":")
            field = message.field.add(name=field_name, number=number, label=label)
            if kind in FIELDS:
                field.type, field.type_name = types.TYPE_MESSAGE, f".{PACKAGE}.{kind}"
            else:
                field.type = types.Type.Value(f"TYPE_{kind.upper()}")
    return message_factory.GetMessages([file])


MESSAGES = build_messages()


def encode(message: str, **fields: Any) -> bytes:
    return MESSAGES[f"{PACKAGE}.{message}"](**fields).SerializeToString()


def decode(message: str, data: bytes) -> Any:
    try:
        return MESSAGES[f"{PACKAGE}.{message}"].FromString(data)
    except DecodeError:
        raise InputError(f"the simulation sent bytes that are no ns3-gym {message}") from None
