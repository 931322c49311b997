import json

import numpy as np
import polars as pl
import pytest

from exod.errors import InputError
from exod.traces import table
from tests.traces.logs import COUNT, U, X, Y, assert_is_the_log, read

OBS = np.column_stack([X, Y])
VECTORS = {"obs": None, "action": None}  # found by their names
RECORDS = [{"obs": o, "action": u} for o, u in zip(OBS.tolist(), U.tolist(), strict=True)]
JSON_LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(table.Table, "chunk_rows", lambda *_: 3)
    monkeypatch.setattr(table, "BLOCK_CHARACTERS", 300)


@pytest.mark.parametrize("obs", [OBS, OBS.tolist()])
def test_parquet_with_a_vector_column(tmp_path, obs):
    pl.DataFrame({"obs": obs, "action": U}).write_parquet(path := tmp_path / "a[1].parquet")
    assert_is_the_log(read(path, **VECTORS)[1])


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("obs", [OBS, np.asfortranarray(OBS), OBS.astype(">f8")])
@pytest.mark.parametrize("actions", [U, U[:-1].astype(np.int8), U[:-1, None]])
def test_npz(tmp_path, save, obs, actions):
    save(path := tmp_path / "log.npz", observations=obs, actions=actions, seed=3, info=[{}], a=[1])
    assert_is_the_log(read(path, **VECTORS)[1])


def test_npz_arrays_must_be_equally_long(tmp_path):
    np.savez(path := tmp_path / "log.npz", obs=OBS, action=U[:9])
    with pytest.raises(InputError, match="'obs_0' has 40 rows, but 'action' has 9"):
        read(path, **VECTORS)


@pytest.mark.parametrize(
    "text",
    [
        JSON_LINES,
        JSON_LINES.rstrip(),
        "\ufeff" + JSON_LINES.replace("\n", "\r\n\r\n"),
        JSON_LINES.replace('"action": 1.0', '"action": "1"'),
        JSON_LINES.replace('"action": 1.0', '"action": 1, "note": {"loss": NaN}'),
        JSON_LINES.replace("}\n", ', "note": 1}\n', 1).replace("0}\n", '0, "note": [{}]}\n', 1),
        "[\n" + JSON_LINES.replace("\n", ",\n") + "]\n",
    ],
    ids=range(7),
)
def test_json_lines(tmp_path, text):
    assert_is_the_log(read(tmp_path / "log.jsonl", text, **VECTORS)[1])


def test_nested_json_keys_are_joined_with_a_point(tmp_path):
    rows = ({"plant": {"x": X[t], "y": Y[t]}, "u": U[t]} for t in range(COUNT))
    text = "".join(json.dumps(row) + "\n" for row in rows)
    assert_is_the_log(read(tmp_path / "log.jsonl", text, obs="plant.*")[1])


def test_a_cut_off_json_line_is_reported(tmp_path):
    trace, rows = read(tmp_path / "log.jsonl", JSON_LINES + '{"obs": [1.', **VECTORS)
    assert_is_the_log(rows)
    assert "row 41" in trace.notes[0]


@pytest.mark.parametrize("line", ['{"obs": [1.', "[1, 2]", '{"a":' * 50_000], ids=range(3))
def test_a_bad_json_line_is_named(tmp_path, line):
    with pytest.raises(InputError, match="row 41"):
        read(tmp_path / "log.jsonl", f"{JSON_LINES}{line}\n{JSON_LINES}", **VECTORS)


@pytest.mark.parametrize("name", ["log.parquet", "log.npz", "log.csv.gz", "log.xlsx", "log.jsonl"])
def test_a_file_that_is_not_what_its_name_says(tmp_path, name):
    with pytest.raises(InputError):
        read(tmp_path / name, "x,y,u\n1,2,3\n")
