import itertools
import json
import os
import shutil
import stat
from pathlib import Path

import pytest

from fewstep.core.errors import DataError
from fewstep.reports import folder as folders
from fewstep.reports.folder import MANIFEST, check_folder, settle, write_folder

OLD = {"report.html": "old", "rule.json": "old rule", "same.csv": "1", "figures/a.svg": "old a"}
NEW = {"report.html": "new", "rule.json": "new rule", "same.csv": "1", "figures/b.svg": "new b"}


def write(folder, files, kind="study"):
    return write_folder(folder, kind, files.items())


def held(folder):
    names = (path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    return {name: (folder / name).read_text() for name in names if not name.startswith(".")}


def test_a_study_replaces_the_last_one_and_nothing_else(tmp_path):
    write(tmp_path, OLD)
    mine = {"notes.txt": "mine", "figures/mine.svg": "mine"}
    for name, text in mine.items():
        (tmp_path / name).write_text(text)
    assert held(write(tmp_path, NEW)) == NEW | mine
    assert [path.name for path in tmp_path.glob(".*")] == [MANIFEST]


@pytest.mark.parametrize("fault", [OSError(28, "No space left on device"), KeyboardInterrupt()])
@pytest.mark.parametrize(("owner", "call"), [(os, "fsync"), (Path, "replace")])
def test_a_failure_at_any_point_changes_nothing(tmp_path, monkeypatch, fault, owner, call):
    write(tmp_path, OLD)
    real = getattr(owner, call)
    for point in itertools.count():
        calls = itertools.count()

        def failing(*args, calls=calls, point=point):
            if next(calls) == point:
                raise fault
            return real(*args)

        monkeypatch.setattr(owner, call, failing)
        try:
            write(tmp_path, NEW)
            break
        except DataError, KeyboardInterrupt:
            assert held(tmp_path) == OLD
            assert [path.name for path in tmp_path.glob(".*")] == [MANIFEST]
    assert point > len(NEW)
    assert held(tmp_path) == NEW


def test_a_kill_at_any_point_mixes_nothing_and_is_undone(tmp_path, monkeypatch):
    """A copy of the folder, taken after each move, is what a kill at that moment would leave."""
    real, names = folders._move, itertools.count()

    def killed_during(work, folder):
        def move(*args):
            real(*args)
            left.append(shutil.copytree(folder, tmp_path / str(next(names))))

        left = []
        with monkeypatch.context() as patch:
            patch.setattr(folders, "_move", move)
            work(folder)
        return left

    *halfway, done = killed_during(lambda f: write(f, NEW), write(tmp_path / "out", OLD))
    assert len(halfway) == len(OLD) + len(NEW)
    for folder in halfway:
        assert held(folder).items() <= OLD.items() or held(folder).items() <= NEW.items()
        for killed_again in (*killed_during(settle, folder), folder):
            check_folder(killed_again, "study", OLD)
            assert held(killed_again) == OLD
    settle(done)
    assert held(done) == NEW


@pytest.mark.parametrize("earlier", [{}, {"rule.json": "old"}, OLD])
@pytest.mark.parametrize("text", ["mine", "old, and edited", ""])
def test_a_users_file_is_never_replaced_or_deleted(tmp_path, earlier, text):
    write(tmp_path, earlier)
    (tmp_path / "report.html").write_text(text)
    before = held(tmp_path)
    with pytest.raises(DataError, match=r"report\.html"):
        check_folder(tmp_path, "study", ["*.html"])
    with pytest.raises(DataError, match=r"report\.html"):
        write(tmp_path, NEW)
    assert held(tmp_path) == before
    assert held(write(tmp_path, {"a.csv": "1"})) == {"a.csv": "1", "report.html": text}


def test_another_commands_file_or_a_link_is_left_alone(tmp_path):
    write(tmp_path / "out", OLD)
    with pytest.raises(DataError, match=r"report\.html"):
        write(tmp_path / "out", NEW, "comparison")
    with pytest.raises(DataError, match="is a file"):
        check_folder(tmp_path / "out" / "rule.json", "study", [])
    try:
        (tmp_path / "report.html").symlink_to(tmp_path / "thesis.html")
    except OSError:
        pytest.skip("this user may not make links")
    with pytest.raises(DataError, match=r"report\.html"):
        write(tmp_path, NEW)


def test_a_folder_without_digests_loses_nothing(tmp_path):
    files = {"rule.json": '{"format": 1, "edited": true}', "report.html": "mine"}
    manifest = {"format": 1, "files": {"study": [*files, "never-written.csv"]}}
    for name, text in (files | {MANIFEST: json.dumps(manifest)}).items():
        (tmp_path / name).write_text(text)
    with pytest.raises(DataError, match=r"report\.html"):
        check_folder(tmp_path, "study", files)
    kept = {"report.html": "mine", "earlier-results/rule.json": files["rule.json"]}
    for rule in ("new", "newer"):
        assert held(write(tmp_path, {"rule.json": rule})) == kept | {"rule.json": rule}


@pytest.mark.skipif(os.name != "posix", reason="needs modes")
def test_a_private_result_stays_private(tmp_path):
    (write(tmp_path, OLD) / "rule.json").chmod(0o600)
    assert stat.S_IMODE((write(tmp_path, NEW) / "rule.json").stat().st_mode) == 0o600


def test_checking_finds_what_cannot_be_written_and_writes_nothing(tmp_path):
    check_folder(tmp_path / "new", "study", ["report.html", "figures/*.svg"])
    assert not list(tmp_path.iterdir())
    (tmp_path / "figures").write_text("mine")
    with pytest.raises(DataError, match="Cannot write"):
        check_folder(tmp_path, "study", ["figures/*.svg"])


@pytest.mark.parametrize(
    "text",
    ["", "[]", '{"format": 3, "files": {}}', '{"format": 1, "files": {"study": ["../a.csv"]}}'],
)
def test_a_damaged_manifest_is_a_clear_error(tmp_path, text):
    (tmp_path / MANIFEST).write_text(text)
    with pytest.raises(DataError, match="whose files"):
        check_folder(tmp_path, "study", [])
