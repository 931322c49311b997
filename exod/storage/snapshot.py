"""The file format of checkpoints and model files: a msgpack listing, raw arrays, a checksum."""

import struct
from math import prod
from pathlib import Path
from typing import Any
from zlib import crc32

import msgpack
import numpy as np

from exod.errors import InputError
from exod.numeric.saved import State
from exod.storage.files import replace

MAGIC = b"EXODSNAP"
VERSION = 1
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
    pieces = [HEADER.pack(MAGIC, VERSION, len(listing)), listing, *arrays]
    checksum = 0
    for piece in pieces:
        checksum = crc32(piece, checksum)
    replace(path, [*pieces, CHECKSUM.pack(checksum)], durable=durable)


def read_snapshot(path: Path) -> State:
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
    if version != VERSION:
        raise InputError(f"{path} has format {version}; this exod reads format {VERSION}")
    return length


def _array(arrays: memoryview, dtype: str, shape: list[int], offset: int) -> Any:
    if np.dtype(dtype).kind not in NUMERIC_KINDS:
        raise ValueError(f"an array holds {dtype}")
    return np.frombuffer(arrays, dtype, prod(shape), offset).reshape(shape).copy()
