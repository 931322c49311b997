import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from exod.bridges.grid import action_grid
from exod.bridges.ns3.schema import decode, encode
from exod.bridges.ns3.values import read_action_space, read_observation, write_action
from exod.errors import InputError
from tests.bridges import ns3_wire as wire
from tests.bridges.ns3_wire import DOUBLE, FLOAT, INT, UINT


def observation(data):
    return read_observation(decode("State", wire.state(data)).observation)


def action_space(data):
    return read_action_space(decode("Greeting", wire.greeting(b"", data)).action_space)


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (wire.discrete(0), [0]),
        (wire.discrete(300), [300]),
        (wire.box(INT, [2], [-7, 2**31 - 1]), [-7, 2**31 - 1]),
        (wire.box(UINT, [2, 2], [0, 1, 200, 2**32 - 1]), [0, 1, 200, 2**32 - 1]),
        (wire.box(FLOAT, [2], [-0.5, 3.25]), [-0.5, 3.25]),
        (wire.box(DOUBLE, [1], [0.1]), [0.1]),
        (wire.nested("Tuple", wire.discrete(4), wire.box(FLOAT, [1], [1.5])), [4, 1.5]),
        (
            wire.nested(
                "Dict",
                wire.discrete(9, "queue"),
                wire.nested("Tuple", wire.discrete(1), wire.discrete(2), name="links"),
            ),
            [1, 2, 9],
        ),
    ],
)
def test_every_kind_of_observation_is_flattened(data, expected):
    assert observation(data) == expected


@pytest.mark.parametrize(
    ("space", "value", "expected"),
    [
        (wire.discrete_space(5), [0], wire.discrete(0)),
        (wire.discrete_space(200), [199], wire.discrete(199)),
        (wire.box_space(-1, 1, INT, [2]), [-1, 1], wire.box(INT, [2], [-1, 1])),
        (wire.box_space(0, 2**64, UINT, [1]), [2**32 - 1], wire.box(UINT, [1], [2**32 - 1])),
        (wire.box_space(-5, 5, FLOAT, [1, 2]), [-5, 2], wire.box(FLOAT, [1, 2], [-5, 2])),
        (wire.box_space(0, 1, DOUBLE, [1]), [0.1], wire.box(FLOAT, [1], [0.1])),
        (
            wire.nested_space("Tuple", wire.box_space(0, 2, UINT, [2]), wire.discrete_space(3)),
            [2, 0, 1],
            wire.nested("Tuple", wire.box(UINT, [2], [2, 0]), wire.discrete(1)),
        ),
        (
            wire.nested_space(
                "Dict",
                wire.discrete_space(3, "rate"),
                wire.nested_space("Tuple", wire.box_space(0, 1, FLOAT, [1]), name="gain"),
            ),
            [2, 0.5],
            wire.nested(
                "Dict",
                wire.discrete(2, "rate"),
                wire.nested("Tuple", wire.box(FLOAT, [1], [0.5]), name="gain"),
            ),
        ),
    ],
)
def test_every_kind_of_action_is_written_byte_for_byte(space, value, expected):
    space = action_space(space)
    assert (value if len(value) > 1 else value[0]) in action_grid(space.axes)
    assert encode("Action", action=write_action(space, iter(value))) == wire.action(expected)


def test_nesting_and_size_are_bounded():
    data = wire.discrete(1)
    for _ in range(17):
        data = wire.nested("Tuple", data)
    with pytest.raises(InputError, match="deep"):
        observation(data)
    with pytest.raises(InputError, match="at most"):
        action_space(wire.box_space(0, 1, FLOAT, [2**31, 2**31]))


@settings(derandomize=True, max_examples=200)
@given(st.integers(0, 120), st.binary(min_size=1, max_size=3))
def test_a_damaged_message_gives_numbers_or_a_clear_error(position, damage):
    data = wire.state(wire.nested("Tuple", wire.box(INT, [2], [1, -2]), wire.discrete(3)))
    damaged = data[:position] + damage + data[position + len(damage) :]
    try:
        numbers = read_observation(decode("State", damaged).observation)
    except InputError as error:
        assert "simulation" in str(error)
    else:
        assert all(isinstance(number, float) for number in numbers)
