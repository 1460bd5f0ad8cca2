import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

import fewstep as fs
from fewstep.envs.grid_map import parse_map


@pytest.mark.parametrize(
    "text",
    [
        "s . #\r\n\r\n. c g\r\n",
        '"S";".";"#";\n".";"C";"G";\n;;;\n',
        "The east wing,,\n\tS\t.\t#\n\t.\tC\tG",
        "sep=,\nS, ., #\n., C, G",
        "# Maze no. 3\nS.#\n.CG",
    ],
)
def test_a_map_as_people_save_it_is_the_same_map(text):
    assert [row.tobytes() for row in parse_map(text)] == [b"S.#", b".CG"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("S,,#\n#,,G", "Line 1 of the map has an empty cell"),
        ("ooo\nS.#\n..G", "Line 1 of the map has 'O'"),
        (".x..\nS.#\n..G", "Line 1 of the map has 'X'"),
        ("S.\n..G", "Line 2 of the map has 3 cells, not 2"),
    ],
)
def test_a_doubtful_row_is_never_dropped(text, message):
    with pytest.raises(fs.DataError, match=message):
        parse_map(text)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_reads_the_same_in_any_encoding(encoding, tmp_path):
    (tmp_path / "map.txt").write_bytes("S.#\r\n..G\r\n".encode(encoding))
    assert fs.envs.Grid.from_file(tmp_path / "map.txt").cells.tobytes() == b"S.#..G"


@given(st.text('SG.#C.. ,;\t"\n\nxé', max_size=20))
def test_any_text_is_a_map_or_a_clear_error(text):
    with contextlib.suppress(fs.FewstepError):
        assert fs.envs.Grid(map=text).tables.checked().start.sum() == 1
