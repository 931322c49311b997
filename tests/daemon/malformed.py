"""Requests that must be refused, for the tests and the soak."""

import math

import msgpack

DEEP = b"\x91" * 900 + b"\x00"
WRONG = [
    math.nan,
    math.inf,
    -1e31,
    "x",
    "1.0",
    b"\x01",
    {},
    {"a": 1},
    [],
    [[[1.0]]],
    [None],
    [1] * 5,
]
WRONG += [msgpack.ExtType(5, b"x"), [1.0, math.nan], [1.0, "2"], [[1.0, 2.0], [3.0, 4.0]]]


def malformed(rng, stream):
    """For a running stream with two observed values and the actions -1, 0 and 1."""
    step = {"op": "step", "stream": stream, "next_obs": [0.5, 0.25], "reward": 1.0}
    opening = {"op": "open", "stream": f"{stream}-new", "obs_dim": 2, "actions": [0, 1]}
    step_key = rng.choice(["next_obs", "reward", "obs", "action", "terminated", "seq", "op"])
    open_key = rng.choice(["obs_dim", "actions", "mode", "seed"])
    whole = msgpack.packb(step)
    match rng.randrange(9):
        case 0:
            return rng.randbytes(rng.randrange(60))
        case 1:
            return whole[: rng.randrange(len(whole))]
        case 2:
            return whole + rng.randbytes(rng.randrange(1, 9))
        case 3:
            return rng.choice([b"\x91", b"\x81\xa1a"]) * rng.choice([600, 5000]) + b"\x00"
        case 4:
            return msgpack.packb(step | {step_key: "@"}).replace(b"\xa1@", DEEP)
        case 5:
            return msgpack.packb(step | {f"k{rng.random()}": 1})
        case 6:
            return msgpack.packb(opening | {open_key: rng.choice(WRONG[:9])})
    return msgpack.packb(step | {step_key: rng.choice(WRONG)})
