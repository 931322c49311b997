import struct
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from exod.errors import InputError
from exod.storage.records import framed, payloads
from exod.storage.snapshot import Damaged, read_snapshot, write_snapshot


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.binary(min_size=1), max_size=5), st.integers(0, 99), st.binary(max_size=20))
def test_the_reader_gives_the_whole_records_before_any_damage(records, place, junk):
    data = b"".join(map(framed, records))
    damaged = data[:place] + junk + data[place + len(junk) + 1 :]
    read = [payload for payload, _ in payloads(damaged)]
    ends = np.cumsum([8 + len(record) for record in records])
    assert read == records[: len(read)] and len(read) >= np.count_nonzero(ends <= place)


def test_a_snapshot_keeps_types_and_notices_every_damaged_byte(tmp_path):
    arrays = [np.arange(6.0).reshape(2, 3).T, np.zeros((0, 4), np.uint8), np.array(True)]
    path = tmp_path / "snapshot"
    write_snapshot(path, {"arrays": arrays, "plain": [None, 2**63, 0.1, "é"]})
    state, whole = read_snapshot(path), path.read_bytes()
    assert state["plain"] == [None, 2**63, 0.1, "é"]
    for read, written in zip(state["arrays"], arrays, strict=True):
        np.testing.assert_array_equal(read, written, strict=True)
    for place in range(len(whole)):
        for rest in (b"", bytes([whole[place] ^ 1]) + whole[place + 1 :]):
            path.write_bytes(whole[:place] + rest)
            with pytest.raises(Damaged):
                read_snapshot(path)


def test_a_later_format_is_named_and_not_taken_for_damage(tmp_path):
    body = b"EXODSNAP" + struct.pack("<IQ", 99, 1) + b"\x80"
    (tmp_path / "later").write_bytes(body + struct.pack("<I", zlib.crc32(body)))
    with pytest.raises(InputError, match="format 99") as raised:
        read_snapshot(tmp_path / "later")
    assert not isinstance(raised.value, Damaged)
