"""Text, TOML and written CSV."""

import csv
import io

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewstep.core.errors import DataError
from fewstep.tables.text import read_text
from fewstep.tables.toml import read_toml
from fewstep.tables.writing import csv_text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["Río Año", "m³/s", "Durchfluß °C", "x", "€ – Š", "ÿþ"])
def test_toml_in_any_encoding(tmp_path, name, encoding):
    (tmp_path / "a.toml").write_bytes(f'name = "{name}"\r\n'.encode(encoding))
    assert read_toml(tmp_path / "a.toml") == {"name": name}


@pytest.mark.parametrize("text", ["", "S.█\n..G", "░░▓→·\n█×█", "#.#\n~{~}..<>^^"])
def test_utf8_is_never_taken_for_another_encoding(tmp_path, text):
    (tmp_path / "map").write_bytes(text.encode())
    assert read_text(tmp_path / "map") == text


def test_files_that_cannot_be_read(tmp_path):
    (tmp_path / "bad").write_text("a = 1\nb = ")
    for name, message in {"none": "no file", "": "a folder", "bad": "not valid TOML"}.items():
        with pytest.raises(DataError, match=message):
            read_toml(tmp_path / name)


@given(st.text('=+-@\t\r\n ,"a1', min_size=1), st.sampled_from([object, "string", "category"]))
def test_no_written_cell_is_a_formula(text, dtype):
    frame = pd.DataFrame({text: pd.Series([text, None], dtype=dtype), "n": [-1.5, -2]})
    rows = list(csv.reader(io.StringIO(csv_text(frame))))
    assert [row[1] for row in rows] == ["n", "-1.5", "-2.0"]
    for cell in (rows[0][0], rows[1][0]):
        assert not cell.lstrip().startswith(tuple("=+-@")) or cell[1:].isdigit()


def test_written_numbers_are_exact():
    frame = pd.DataFrame({"x": [0.1 + 0.2, -1e-300], "mixed": [-3, "=A1"]})
    expected = "x,mixed\n0.30000000000000004,-3\n-1e-300,'=A1\n"
    assert csv_text(frame) == expected
    assert frame["mixed"][1] == "=A1"
