"""The file format of checkpoints and model files: a msgpack listing, raw arrays, a checksum."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from pathlib import Path
from typing import Any
from zlib import crc32

import msgpack
import numpy as np

from exod.config.formats import FORMAT
from exod.errors import InputError
from exod.numeric.saved import State
from exod.storage.files import replace
from exod.storage.migrations import upgraded

MAGIC = b"EXODSNAP"
HEADER = struct.Struct("<8sIQ")  # magic, version, length of the listing
CHECKSUM = struct.Struct("<I")
ARRAY = 1  # the msgpack extension that stands for an array: [dtype, shape, offset]
NUMERIC_KINDS = "biuf"


class Damaged(InputError):
    """The bytes are not those that were written."""


def write_snapshot(path: Path, state: State, *, durable: bool = True) -> None:
    arrays: list[Any] = []
    offset = 0

    def refer_to(array: Any) -> Any:
        nonlocal offset
        if isinstance(array, np.generic):
            return array.item()
        reference = msgpack.packb([array.dtype.str, array.shape, offset])
        arrays.append(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
        offset += array.nbytes
        return msgpack.ExtType(ARRAY, reference)

    listing = msgpack.packb(state, default=refer_to)
    pieces = [HEADER.pack(MAGIC, FORMAT, len(listing)), listing, *arrays]
    checksum = 0
    for piece in pieces:
        checksum = crc32(piece, checksum)
    replace(path, [*pieces, CHECKSUM.pack(checksum)], durable=durable)


def read_snapshot(path: Path, notes: list[str] | None = None) -> State:
    """What was written, in the present format. `notes` gains whatever had to be upgraded."""
    stored = as_written(path)
    with naming_file(path):
        return upgraded(stored, notes)


@contextmanager
def naming_file(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path} holds no sound model: {error}") from None


def as_written(path: Path) -> State:
    data = memoryview(path.read_bytes())
    end = HEADER.size + _listing_length(data, path)
    arrays = data[end : -CHECKSUM.size]
    try:
        return msgpack.unpackb(
            data[HEADER.size : end],
            ext_hook=lambda _, reference: _array(arrays, *msgpack.unpackb(reference)),
            strict_map_key=False,
        )
    except (ValueError, TypeError, OverflowError) as error:
        raise Damaged(f"{path} is damaged: {error}") from None


def _listing_length(data: memoryview, path: Path) -> int:
    if len(data) < HEADER.size + CHECKSUM.size or data[: len(MAGIC)] != MAGIC:
        raise Damaged(f"{path} is not an exod model file")
    if CHECKSUM.pack(crc32(data[: -CHECKSUM.size])) != data[-CHECKSUM.size :]:
        raise Damaged(f"{path} is damaged: its checksum is wrong")
    _, version, length = HEADER.unpack_from(data)
    if not 1 <= version <= FORMAT:
        raise InputError(f"{path} has format {version}; this exod reads formats up to {FORMAT}")
    return length


def _array(arrays: memoryview, dtype: str, shape: list[int], offset: int) -> Any:
    if np.dtype(dtype).kind not in NUMERIC_KINDS:
        raise ValueError(f"an array holds {dtype}")
    return np.frombuffer(arrays, dtype, prod(shape), offset).reshape(shape).copy()
