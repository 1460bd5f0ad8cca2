"""Reading any table of numbers, such as a log of transitions."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewstep.core.errors import DataError, LimitError, SettingError
from fewstep.tables.numbers import read_booleans, read_numbers
from fewstep.tables.reading import read_table


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "table.csv"

    def table(content, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, **options)

    return table


@given(
    values=st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=9),
    style=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", "|.", ",,", " ."]),
    quoting=st.sampled_from([0, 1]),
    title=st.sampled_from(["", "Rig 7, second run\n\n", "# exported 2024-01-31\n"]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_floats_come_back_bit_for_bit(table, values, style, quoting, title, line_end, encoding):
    frame = pd.DataFrame({"é": values, "half": 0.5, "done": [value > 0 for value in values]})
    text = frame.to_csv(
        sep=style[0], decimal=style[1], quoting=quoting, index=False, lineterminator="\n"
    )
    read = table((title + text).replace("\n", line_end).encode(encoding))
    assert read.names[:3] == ["é", "half", "done"]
    assert read_numbers(read, 0).tolist() == values
    assert read_booleans(read, 2).tolist() == frame["done"].tolist()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('k,x\n1,"1,234.5"\n2,"12,345"', [1234.5, 12345]),
        ('k,x\n1,"1,234"\n2,987', [1234, 987]),
        ('k,x\n1,"12,34,567"\n2,1', [1234567, 1]),
        ("k,x\n1,1.234\n2,987", [1.234, 987]),
        ("k;x\n1;1.234,5\n2;12.345", [1234.5, 12345]),
        ("k;x\n1,5;1,234\n2;12,345", [1.234, 12.345]),
        ("k;x\n1;1\u202f234,5\n2;\u22121,5E-1", [1234.5, -0.15]),
        ("k;x\n1;1'234.5\n2;\uff11\uff12", [1234.5, 12]),
        ("k x\n1 1,5\n2 2,25", [1.5, 2.25]),
        ("k,x\n1,\n2,n/a\n3,#DIV/0!\n4,+1", [np.nan, np.nan, np.nan, 1]),
        ("sep=;\nk;x;\n1;2;\n;;\n\n3;4;\nTotal;6;\n* a note", [2, 4]),
        ('k,x,note\n1,2,"two\nlines, ""quoted"""\n3,4,5" pipe', [2, 4]),
    ],
)
def test_numbers(table, text, expected):
    read = table(text)
    np.testing.assert_array_equal(read_numbers(read, read.column("X")), expected)


@pytest.mark.parametrize("spacer", [" ", "\xa0"])
@pytest.mark.parametrize("width", [1, 8])
@pytest.mark.parametrize(("low", "high"), [(1, 200), (100, 999), (300, 1500), (1000, 99_999)])
def test_a_space_that_groups_thousands_is_never_taken_for_a_gap(table, spacer, width, low, high):
    values = np.random.default_rng(0).integers(low, high, (8, 12))
    rows = [["year", *"ABCDEFGHIJKL"]]
    rows += [
        [1990 + at, *(f"{it:,}".replace(",", spacer) for it in row)]
        for at, row in enumerate(values)
    ]
    text = "\n".join(" ".join(f"{cell:>{width}}" for cell in row) for row in rows)
    if (spacer, width, high) == (" ", 1, 1500):  # 4 500 600 may be one number or two.
        with pytest.raises(DataError, match="group thousands"):
            table(text)
    else:
        read = table(text)
        np.testing.assert_array_equal([read_numbers(read, at) for at in range(1, 13)], values.T)


@pytest.mark.parametrize(
    "text",
    ["k;x\n1;1.234", "k;x\n1;1,234", "k\tx\n1\t1.234\n2\t987", "k\tx\n1\t1.234", "k x\n1 1.234"],
)
def test_a_mark_that_could_be_either(table, text):
    with pytest.raises(DataError, match=r"line 2, column 'x'.*--decimal"):
        read_numbers(table(text), 1)
    assert {read_numbers(table(text), 1, decimal=mark)[0] for mark in ".,"} == {1.234, 1234}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows"),
        ("a,b\n", "no rows"),
        ('a,b\n1,2\n3,"4\n5,6\n', "line 3: a quotation mark"),
        ('a,b,c\n1,2,3\n1,2,3\n"4\n5,6\n', "line 4: a quotation mark"),
        ("a,b\n1,2\n3,4,5\n", "line 3 has more cells"),
        ('a,b,c\n1,2,"x\ny"\n\n3,about 4,z\n5,6,z', "line 5, column 'b': 'about 4'"),
        ("a,b,c\n1,about 2,3\n4,5,6\n7,8,9", "line 2, column 'b'"),
        ("a,b\n1,about 2\n4,5\n7,8", "line 2, column 'b'"),
        ("a,b\n4,5\n7,8\n1,about 2", "line 4, column 'b'"),
        (b"PK\x03\x04 cut short", "as a spreadsheet"),
        (b"PAR1 cut short", "as Parquet"),
        (bytes(range(256)), "not a text file"),
    ],
)
def test_faults_are_named(table, content, message):
    with pytest.raises(DataError, match=message):
        read_numbers(table(content), 1)


def test_finding_columns(table):
    read = table(",Gauges,\nDay,Flow (m³/s),Flow_Max,x,x\n1,2,3,4,5")
    assert [read.column(it) for it in ("flow", "flow max", "Gauges", "#4")] == [1, 2, 1, 3]
    with pytest.raises(SettingError, match="'#4', '#5'"):
        read.column("x")


def test_parquet(table):
    read = table(pd.DataFrame({"x": [0.1, 1.234], "done": [True, False]}).to_parquet())
    assert read_numbers(read, 0).tolist() == [0.1, 1.234]
    assert read_booleans(read, 1).tolist() == [True, False]


def test_limits(table):
    with pytest.raises(LimitError, match="columns"):
        table("1," * 20_000)
    with pytest.raises(LimitError, match="limit"):
        table("1,2\n" * 100, max_bytes=100)


@pytest.mark.parametrize(
    ("odd_row", "lines"),
    [("7,8,z", 1), ("", 1), ("# paused", 1), ('7,8,"y\nz"', 2), ('7,8, "y,z"', 1), ("7,8", 1)],
)
def test_a_long_file_reads_like_a_short_one(table, odd_row, lines):
    half = '1,2,"a,b"\n' * 6000
    read = table(f"Title\nk,x,note\n{half}{odd_row}\n5,6,z\n{half}End of file\n")
    values = read_numbers(read, 1)
    assert values.sum() == 24_006 + 8 * odd_row.startswith("7")
    assert read.lines[values == 6].tolist() == [6003 + lines]
    assert read.lines[-1] == 12_003 + lines


def test_a_degree_sign_alone_is_western(table):
    assert table("k;T (°C)\n1;2\n3;4".encode("cp1252")).names == ["k", "T (°C)"]
