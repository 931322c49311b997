import gzip
import re

import numpy as np
import pytest

from exod.errors import InputError
from exod.traces import read_column, table
from tests.traces.logs import CLEAN, COUNT, LINES, U, X, Y, assert_is_the_log, read

EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
BODY = CLEAN.partition("\n")[2]


def with_x(spell, separator=","):
    rows = (separator.join([str(t), spell(X[t]), f"{Y[t]}", f"{U[t]}"]) for t in range(COUNT))
    return "\n".join([separator.join("txyu"), *rows, ""])


def with_line(number, line):
    return "\n".join([*LINES[: number - 1], line, *LINES[number:], ""])


SAVED = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no final line end": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned with blanks": "# " + CLEAN.replace(",", "   "),
    "blank after the comma": CLEAN.replace(",", ", "),
    "decimal commas": EUROPEAN,
    "decimal commas and tabs": EUROPEAN.replace(";", "\t"),
    "quoted decimal commas": re.sub(r"[^;\n]+", r'"\g<0>"', EUROPEAN).replace(";", ","),
    "quoted, with blanks": re.sub(r"[^,\n]+", r' "\g<0>"', CLEAN),
    "title": "Heater run, 3 March\n\n" + CLEAN,
    "padded details": "sep=,\nRate,10,,\nRows,40,,\nGain,2,,\n,,,\n" + CLEAN,
    "groups and units": ",Sensors,,Input\nt,x,y,u\ns,Pa,-,V\n" + BODY,
    "units in names": "t (s),X [Pa],y (°C),u\n" + BODY,
    "Windows code page": ("t,x,y (°C),u\n" + BODY).encode("cp1252"),
    "capitals": "T, X ,Y,U\n" + BODY,
    "empty rows": CLEAN.replace("\n5,", "\n\n,,,\n   \n5,") + ",,,\n\n",
    "comment": CLEAN.replace("\n5,", "\n# valve, pump, fan, lamp, door checked\n5,"),
    "totals": CLEAN + "Total,1,2,3\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in the data": "t,x,y,u\n" + BODY.replace("\n", ",\n"),
    "inches in a remark": CLEAN.replace("\n", ',a 5" pipe\n'),
    "remark of two lines": CLEAN.replace("\n", ',"one,\nor ""two"""\n'),
    "exponents": with_x(lambda x: f"{x:.9E}"),
    "minus sign": CLEAN.replace("-", "−"),
    "thousands": with_x(lambda x: f'"{x:,.3f}"'),
    "thousands with blanks": with_x(lambda x: f"{x:,.3f}".replace(",", "\u00a0"), ";"),
    "thousands with points": with_x(lambda x: f"{x:,.3f}".translate({44: 46, 46: 44}), ";"),
    "newest first": "\n".join([LINES[0], *LINES[:0:-1], ""]),
}


@pytest.mark.parametrize("block", [1 << 22, 100])
@pytest.mark.parametrize("kind", SAVED)
def test_a_file_as_people_save_it_gives_the_clean_result(tmp_path, monkeypatch, kind, block):
    monkeypatch.setattr(table, "BLOCK_CHARACTERS", block)
    trace, rows = read(tmp_path / "log.csv", SAVED[kind])
    assert_is_the_log(rows)
    assert (trace.counts.rows, trace.counts.missing, trace.counts.gaps) == (COUNT, 0, 0)


def test_compressed(tmp_path):
    assert_is_the_log(read(tmp_path / "log.CSV.gz", gzip.compress(CLEAN.encode()))[1])


@pytest.mark.parametrize("title", ["", "My log\n"])
def test_without_a_header_columns_count_from_one(tmp_path, title):
    assert_is_the_log(read(tmp_path / "log.csv", title + BODY, obs="2,3", action="4")[1])


def test_pandas_numbers_are_a_header(tmp_path):
    assert_is_the_log(read(tmp_path / "log.csv", "0,1,2,3\n" + BODY, obs="1,2", action="3")[1])


@pytest.mark.parametrize("word", ["", "NaN", "n/a", "#DIV/0!", "-inf", "9.9e37", "-", "null"])
def test_a_missing_observation_is_a_missing_reading(tmp_path, word):
    trace, rows = read(tmp_path / "log.csv", with_line(10, f"8,{word},0.5,1"))
    assert trace.counts.missing == 1
    assert rows.row.tolist() == list(range(2, COUNT + 1))
    assert rows.row[np.isnan(rows.obs[:, 0])].tolist() == [10]


def test_logs_joined_end_to_end_do_not_join_up(tmp_path):
    trace, _ = read(tmp_path / "log.csv", CLEAN + CLEAN, time="none")
    assert trace.counts.transitions == 2 * (COUNT - 1)


@pytest.mark.parametrize("tail", ["40,12.5", "40,12.5,0.5,", "40,12.5,0.5,-", '40,1,2,"1'])
def test_a_cut_off_last_line_is_reported_and_left_out(tmp_path, tail):
    trace, rows = read(tmp_path / "log.csv", CLEAN + tail)
    assert_is_the_log(rows)
    assert trace.notes == ["The last line (row 42) is cut off, and was left out."]


def test_a_number_cut_short_is_noticed(tmp_path):
    text = "u,y,x\n" + "".join(f"{U[t]},{Y[t]},{X[t]:.3f}\n" for t in range(COUNT))
    trace, rows = read(tmp_path / "log.csv", text + "1,0.5,17")
    assert_is_the_log(rows)
    assert "cut off" in trace.notes[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (with_line(10, "8,about 3,0.5,1"), "row 10, column 'x': 'about 3' is not a number"),
        (with_line(2, "0,about 3,0.5,1"), "row 2, column 'x'"),
        ("Title\n\n" + with_line(10, "\n8,3 V,0.5,1"), "row 13, column 'x'"),
        (with_line(10, "8,3,5,0.5,1"), "row 10, column 5"),
        (with_line(10, '8,"3,5",0.5,1'), "row 10, column 'x': '3,5' is not a number with the"),
        (with_line(10, '8,"3.5,0.5,1'), "row 10: a quote is never closed"),
        ("x\ty\tu\n" + "1,234\t2\t3\n" * 9, "row 2, column 'x': the comma in '1,234' may mark"),
        ("t,x,x,u\n" + BODY, "could be any of the columns x#2, x#3"),
        ("t,x,z,u\n" + BODY, "no column 'y'; its columns are t, x, z, u"),
        ("x,y,u\n" + "1,,3\n" * 9, "no numbers in y"),
        (BODY, "no header, so its columns are called 1, 2, 3, 4"),
        ("t,x,y,u\n", "no rows of numbers"),
        ("", "is empty"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("1," * 600_000, "a line of more than"),
        ("1," * 20_000, "the limit is 10,000"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_what_is_wrong_or_ambiguous_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(tmp_path / "log.csv", text)


def test_the_decimal_option_settles_a_doubt(tmp_path):
    text = "x\ty\tu\n" + "1,234\t2\t3\n" * 9
    assert read(tmp_path / "log.tsv", text, decimal=",")[1].obs[0, 0] == 1.234
    assert read(tmp_path / "log.tsv", text, decimal=".")[1].obs[0, 0] == 1234


@pytest.mark.parametrize(
    "text",
    [
        "1.5\n2.5\n4.5\n",
        "wind\n1,5\n2,5\n4,5\n",
        "time;v\n0;1,5\n1;2,5\n2;4,5\n",
        "v\n1.5\n2.5\n4.5",
    ],
)
def test_a_lone_series_needs_no_name(tmp_path, text):
    (path := tmp_path / "wind.csv").write_text(text)
    assert read_column(path).tolist() == [1.5, 2.5, 4.5]


def test_a_spoilt_first_value_is_not_taken_for_a_unit(tmp_path):
    (path := tmp_path / "wind.csv").write_text("wind,\nabout 1.5,\n2.5,\n3.5,\n4.5,\n")
    with pytest.raises(InputError, match="row 2, column 'wind'"):
        read_column(path)


def test_a_series_keeps_its_timing_over_missing_values(tmp_path):
    (path := tmp_path / "wind.csv").write_text("t,ux,uy\n0,1,0\n1,,0\n2,5,0\n")
    np.testing.assert_array_equal(read_column(path, "UX"), [1, 3, 5])
    with pytest.raises(InputError, match="its columns are t, ux, uy"):
        read_column(path)
