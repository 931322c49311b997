"""ns3-gym's messages built byte by byte, with no use of protobuf or of exod's schema."""

import struct

INT, UINT, FLOAT, DOUBLE = 1, 2, 3, 4
KINDS = {"Discrete": 1, "Box": 2, "Tuple": 3, "Dict": 4}


def varint(number):
    number &= 2**64 - 1
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def whole(field, number):
    return varint(field << 3) + varint(number) if number else b""


def single(field, number):
    return varint(field << 3 | 5) + struct.pack("<f", number) if number else b""


def block(field, data):
    return varint(field << 3 | 2) + varint(len(data)) + data if data else b""


def node(kind, suffix, body, name=""):
    url = f"type.googleapis.com/ns3opengym.{kind}{suffix}".encode()
    return (
        whole(1, KINDS[kind]) + block(2, block(1, url) + block(2, body)) + block(3, name.encode())
    )


def varints(numbers):
    return b"".join(map(varint, numbers))


def discrete_space(choices, name=""):
    return node("Discrete", "Space", whole(1, choices), name)


def box_space(low, high, element, shape, name=""):
    body = single(1, low) + single(2, high) + whole(3, element) + block(4, varints(shape))
    return node("Box", "Space", body, name)


def nested_space(kind, *parts, name=""):
    return node(kind, "Space", b"".join(block(1, part) for part in parts), name)


def discrete(choice, name=""):
    return node("Discrete", "DataContainer", whole(1, choice), name)


def box(element, shape, numbers, name=""):
    code = {FLOAT: "f", DOUBLE: "d"}.get(element)
    packed = struct.pack(f"<{len(numbers)}{code}", *numbers) if code else varints(numbers)
    body = whole(1, element) + block(2, varints(shape)) + block(2 + element, packed)
    return node("Box", "DataContainer", body, name)


def nested(kind, *parts, name=""):
    return node(kind, "DataContainer", b"".join(block(1, part) for part in parts), name)


def greeting(observation_space, action_space):
    return whole(1, 4242) + whole(2, 4241) + block(3, observation_space) + block(4, action_space)


def state(observation, reward=0.0, game_over=False, reason=0):
    ending = whole(3, game_over) + whole(4, reason)
    return block(1, observation) + single(2, reward) + ending + block(5, b"any \xff bytes")


def action(value, stop=False):
    return block(1, value) + whole(2, stop)
