"""ns3-gym's nested spaces and values as exod's flat vectors, and back."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from exod.bridges.ns3.schema import ELEMENT_FIELDS, TYPE_PREFIX, Kind, decode, encode
from exod.errors import InputError
from exod.plant.grid import Axis

FLOATS, DOUBLES = 3, 4
MAX_DEPTH = 16
MAX_ACTION_SIZE = 1024
# The wire's integers have 32 bits, whatever range the simulation declares.
INTEGER_RANGES = {1: (-(2**31), 2**31 - 1), 2: (0, 2**32 - 1)}


@dataclass(frozen=True)
class ActionSpace:
    kind: Kind
    name: bytes
    axes: list[Axis]
    element: int = 0
    shape: list[int] = field(default_factory=list)
    parts: list[ActionSpace] = field(default_factory=list)


def unpack(node: Any, suffix: str, depth: int) -> tuple[Kind, Any]:
    if depth > MAX_DEPTH:
        raise InputError(f"the simulation nests spaces more than {MAX_DEPTH} deep")
    if node.kind not in list(Kind):
        raise InputError("the simulation left out a space or a value, or sent an unknown kind")
    kind = Kind(node.kind)
    return kind, decode(kind.name + suffix, node.payload.value)


def read_observation(node: Any, depth: int = 0) -> list[float]:
    """Follows the value and not the declared space, from which simulations often stray."""
    kind, value = unpack(node, "DataContainer", depth)
    if kind is Kind.Discrete:
        return [float(value.choice)]
    if kind is Kind.Box:
        return [float(x) for name in ELEMENT_FIELDS.values() for x in getattr(value, name)]
    parts = sorted(value.parts, key=lambda part: part.name) if kind is Kind.Dict else value.parts
    return [x for part in parts for x in read_observation(part, depth + 1)]


def read_action_space(node: Any, depth: int = 0) -> ActionSpace:
    kind, space = unpack(node, "Space", depth)
    if kind is Kind.Discrete:
        return ActionSpace(kind, node.name, [Axis(0, space.choices - 1, choice=True)])
    if kind is Kind.Box:
        return ActionSpace(kind, node.name, box_axes(space), space.element, list(space.shape))
    parts = [read_action_space(part, depth + 1) for part in space.parts]
    return ActionSpace(kind, node.name, [axis for part in parts for axis in part.axes], parts=parts)


def box_axes(box: Any) -> list[Axis]:
    size = math.prod(box.shape)
    if box.element not in ELEMENT_FIELDS or size > MAX_ACTION_SIZE:
        raise InputError(
            f"an action box needs a known element type and at most {MAX_ACTION_SIZE} elements"
        )
    least, most = INTEGER_RANGES.get(box.element, (-math.inf, math.inf))
    return [Axis(max(box.low, least), min(box.high, most), box.element in INTEGER_RANGES)] * size


def bounded_axes(space: ActionSpace, bounds: Sequence[tuple[float, float]]) -> list[Axis]:
    """With `bounds` in place of the boxes' own: one pair for all their elements, or one each."""
    axes, in_boxes = list(space.axes), [p for p, axis in enumerate(space.axes) if not axis.choice]
    if bounds and (not in_boxes or len(bounds) not in (1, len(in_boxes))):
        raise InputError(
            f"--bounds has {len(bounds)} ranges, and the action's boxes {len(in_boxes)} elements"
        )
    if not bounds and any(axes[place].low == axes[place].high == 0 for place in in_boxes):
        raise InputError(
            "an action box ranges from 0 to 0, which is how ns3-gym sends bounds that differ by "
            "element; give them with --bounds LOW:HIGH,LOW:HIGH,..."
        )
    for place, (low, high) in zip(in_boxes, itertools.cycle(bounds)):
        axes[place] = Axis(low, high, axes[place].whole)
    return axes


def write_action(space: ActionSpace, numbers: Iterator[float]) -> dict[str, Any]:
    """The fields of the node that carries the next of `numbers` in the form of `space`."""
    fields: dict[str, Any]
    if space.kind is Kind.Discrete:
        fields = {"choice": round(next(numbers))}
    elif space.kind is Kind.Box:
        elements = [round(x) if a.whole else x for a, x in zip(space.axes, numbers, strict=False)]
        # ns3-gym's own agent answers doubles with floats, so simulations expect those.
        element = FLOATS if space.element == DOUBLES else space.element
        fields = {"element": element, "shape": space.shape, ELEMENT_FIELDS[element]: elements}
    else:
        fields = {"parts": [write_action(part, numbers) for part in space.parts]}
    container = f"{space.kind.name}DataContainer"
    payload = {"type_url": TYPE_PREFIX + container, "value": encode(container, **fields)}
    return {"kind": space.kind.value, "payload": payload, "name": space.name}
