"""Folders of results, which change whole or not at all, and only in the files that fewstep wrote.

A manifest holds the digest of each file that fewstep wrote, so one that the user has edited or
replaced is the user's. A change first writes all its files to a hidden folder. It then moves every
old file out before it moves any new one in, so no moment shows two studies side by side. The
manifest moves last, and until it has, ``settle`` undoes the change.
"""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path, PurePath

from fewstep.core.errors import DataError
from fewstep.core.files import (
    FileKind,
    PathLike,
    as_path,
    check_writable,
    locked,
    new_file,
    write_errors,
)

MANIFEST, _CHANGE, _EARLIER = ".fewstep-output.json", ".fewstep-change", "earlier-results"
_FORMAT = 2
_RESULT = FileKind("a result", Path.is_file)
_FORMAT_1_RESULT = re.compile(
    rb'environment,agent,|month,storage,|date,method,|\{\s*"format": 1,|<svg |%PDF'
    rb"|<!doctype html>.*<footer>Made with fewstep [^<]*</footer>\s*</main>\s*</body>\s*</html>\Z",
    re.DOTALL,
)

Digests = Mapping[str, str | None]
"""By file name. Format 1 has no digests, and lists names that were never written."""


def check_folder(path: PathLike, kind: str, patterns: Iterable[str]) -> Path:
    """Raise now what writing files that match the glob ``patterns`` would raise after long work."""
    folder, patterns = as_path(path), list(patterns)
    settle(folder)
    with write_errors(path):
        found = [file for p in patterns for file in (folder / p).parent.glob(PurePath(p).name)]
        names = [file.relative_to(folder).as_posix() for file in found]
        _check(folder, kind, [*names, *(re.sub(r"[*?]", "_", pattern) for pattern in patterns)])
    return folder


def write_folder(path: PathLike, kind: str, files: Iterable[tuple[str, str | bytes]]) -> Path:
    """Put ``files``, as names and contents, in the place of all that ``kind`` wrote here before."""
    folder = as_path(path)
    _check(folder, kind, [])
    with write_errors(path):
        folder.mkdir(parents=True, exist_ok=True)
        with locked(folder):
            _settle(folder)
            try:
                (folder / _CHANGE).mkdir(mode=0o700)
                _change(folder, kind, files)
            finally:
                _settle(folder)
    return folder


def settle(folder: Path) -> None:
    """Bring back the last whole study, if a change was killed half way."""
    with write_errors(folder):
        if (folder / _CHANGE).exists():
            with locked(folder):
                _settle(folder)


def _change(folder: Path, kind: str, files: Iterable[tuple[str, str | bytes]]) -> None:
    new, old = folder / _CHANGE / "new", folder / _CHANGE / "old"

    def stage(name: str, content: str | bytes, successor_of: str) -> str:
        data = content.encode() if isinstance(content, str) else content
        (new / name).parent.mkdir(parents=True, exist_ok=True)
        with new_file(new / name, folder / successor_of) as file:
            file.write(data)
        return hashlib.sha256(data).hexdigest()

    owners = _read_manifest(folder)
    written = {name: stage(name, content, name) for name, content in files}
    outgoing = [name for name, digest in owners.get(kind, {}).items() if _is(folder / name, digest)]
    # Without a digest there is no telling whether a file was edited, so a copy is kept.
    copies = {
        f"{_EARLIER}/{name}": stage(f"{_EARLIER}/{name}", (folder / name).read_bytes(), name)
        for name in outgoing
        if owners[kind][name] is None
    }
    _check(folder, kind, [*written, *copies])
    owners |= {kind: written} | ({_EARLIER: copies} if copies else {})
    stage(MANIFEST, json.dumps({"format": _FORMAT, "files": owners}, indent=1), MANIFEST)
    old.mkdir()
    for name in outgoing:
        _move(name, folder, old)
    for name in (*written, *copies, MANIFEST):
        _move(name, new, folder)


def _settle(folder: Path) -> None:
    """This too may be killed at any point, and begun again."""
    new, old = folder / _CHANGE / "new", folder / _CHANGE / "old"
    if old.exists() and (new / MANIFEST).exists():
        before = _read_manifest(folder)
        for kind, digests in _read_manifest(new).items():
            if digests == before.get(kind):
                continue
            for name, digest in digests.items():
                if not (new / name).exists() and _is(folder / name, digest):
                    _move(name, folder, new)
        for file in [file for file in old.rglob("*") if file.is_file()]:
            if not os.path.lexists(folder / file.relative_to(old)):
                _move(file.relative_to(old), old, folder)
        (new / MANIFEST).unlink()
    with suppress(FileNotFoundError):
        shutil.rmtree(folder / _CHANGE)


def _move(name: PathLike, source: Path, target: Path) -> None:
    (target / name).parent.mkdir(parents=True, exist_ok=True)
    (source / name).replace(target / name)


def _check(folder: Path, kind: str, names: list[str]) -> None:
    if os.path.isfile(folder):  # noqa: PTH113 (pathlib's raises on a bad name)
        raise DataError(f"{folder} is a file, but the results need a folder.")
    check_writable(folder / MANIFEST, _RESULT)
    ours = _read_manifest(folder).get(kind, {})
    present = [name for name in dict.fromkeys(names) if os.path.lexists(folder / name)]
    if taken := [n for n in present if not (n in ours and _is(folder / n, ours[n]))]:
        raise DataError(
            f"{folder} already holds {', '.join(taken)}, which no {kind} wrote, or which was "
            "edited since. Nothing was overwritten: rename it, or choose another folder."
        )
    for name in names:
        check_writable(folder / name, _RESULT)


def _is(path: Path, digest: str | None) -> bool:
    """Whether the file is as fewstep wrote it. Fewstep makes no links."""
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        if digest is None:
            return bool(_FORMAT_1_RESULT.match(file.read()))
        return hashlib.file_digest(file, "sha256").hexdigest() == digest


def _read_manifest(folder: Path) -> dict[str, Digests]:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["format"] not in (1, _FORMAT):
            raise ValueError("unknown format")
        read = dict.fromkeys if manifest["format"] == 1 else dict
        owners: dict[str, Digests] = {k: read(names) for k, names in manifest["files"].items()}
        for name in (PurePath(name) for names in owners.values() for name in names):
            if name.anchor or ".." in name.parts:
                raise ValueError(f"{name} is outside the folder")
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise DataError(
            f"Cannot tell whose files are in {folder}, because {MANIFEST} cannot be read "
            f"({error}). Choose another folder."
        ) from error
    return owners
