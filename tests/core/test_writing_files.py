import os
import stat

import pytest

from fewstep.core.errors import DataError
from fewstep.core.files import FileKind, atomic_writer, check_writable, starts_with, write_text

NOTE = FileKind("a note", lambda path: starts_with(path, b"note"))
posix = pytest.mark.skipif(os.name != "posix", reason="needs modes, links and pipes")


@pytest.mark.parametrize("write", [check_writable, lambda path, kind: write_text(path, "", kind)])
def test_only_a_file_of_the_same_kind_is_replaced(tmp_path, write):
    for name, text in {"thesis": "mine", "earlier": "note 1", "empty": ""}.items():
        (tmp_path / name).write_text(text)
    for name, cause in {"thesis": "not a note", "": "is a folder", "thesis/a": "Cannot"}.items():
        with pytest.raises(DataError, match=cause):
            write(tmp_path / name, NOTE)
    write(tmp_path / "earlier", NOTE), write(tmp_path / "empty", NOTE)
    assert (tmp_path / "thesis").read_text() == "mine"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["earlier", "empty", "thesis"]


def test_a_check_tries_the_whole_path_and_leaves_nothing(tmp_path):
    check_writable(tmp_path / "new" / "deep" / ("a" * 250), NOTE)
    with pytest.raises(DataError, match="Cannot write"):
        check_writable(tmp_path / "new" / ("a" * 300), NOTE)
    assert not list(tmp_path.iterdir())
    write_text(tmp_path / ("a" * 250), "note", NOTE)


@posix
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o666, 0o755])
def test_a_rewritten_file_and_its_draft_keep_the_mode(tmp_path, mode):
    write_text(path := tmp_path / "a", "note 1", NOTE)
    path.chmod(mode)
    with atomic_writer(path, NOTE) as file:
        assert stat.S_IMODE(os.fstat(file.fileno()).st_mode) == mode
        file.write(b"note 2")
    assert (stat.S_IMODE(path.stat().st_mode), path.read_text()) == (mode, "note 2")


@posix
def test_a_pipe_or_a_link_to_a_users_file_is_left_alone(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "thesis").write_text("mine")
    (tmp_path / "link").symlink_to("thesis")
    for name in ("pipe", "link"):
        with pytest.raises(DataError, match="left alone"):
            write_text(tmp_path / name, "note", NOTE)
