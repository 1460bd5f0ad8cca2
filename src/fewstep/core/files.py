"""Writing files so that neither a failure nor a slip of the user's harms what was there."""

import os
import secrets
import stat
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple
lazy import fcntl

from fewstep.core.errors import DataError

PathLike = str | os.PathLike[str]


class FileKind(NamedTuple):
    """A kind of file that fewstep writes. Such a file replaces only another of its kind."""

    name: str
    """How a message calls it, such as "a fewstep run"."""
    recognises: Callable[[Path], object]
    """Whether an existing file is of this kind. A ``ValueError`` counts as no."""


def as_path(path: PathLike) -> Path:
    """A user's path, in which a leading ~ is the home folder, as it is in a shell."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib's raises on "~draft.csv")


def starts_with(path: Path, mark: bytes) -> bool:
    with path.open("rb") as file:
        return file.read(len(mark)) == mark


def check_writable(path: PathLike, kind: FileKind) -> None:
    """Raise now what writing ``path`` would raise after long work. Nothing is left behind."""
    with write_errors(path):
        target = _replaceable(path, kind)
        existing = next(folder for folder in target.parents if folder.exists())
        with tempfile.TemporaryDirectory(prefix=".", dir=existing) as scratch:
            trial = scratch / target.relative_to(existing)
            trial.parent.mkdir(parents=True, exist_ok=True)
            trial.write_bytes(b"\0")


@contextmanager
def atomic_writer(path: PathLike, kind: FileKind) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of ``path`` only once it is complete and on disk."""
    with write_errors(path):
        target = _replaceable(path, kind)
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{target.name[:40]}.{secrets.token_hex(4)}.part")
        try:
            with new_file(draft, successor_of=target) as file:
                yield file
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def write_text(path: PathLike, text: str, kind: FileKind) -> None:
    """Write ``text`` atomically, as UTF-8."""
    with atomic_writer(path, kind) as file:
        file.write(text.encode())


@contextmanager
def new_file(path: Path, successor_of: Path) -> Iterator[BinaryIO]:
    """Yield a new file, open to the same people as the one that it is to replace, and sync it."""
    old = successor_of.stat() if successor_of.exists() else None
    first_mode = old.st_mode & stat.S_IRWXU if old else 0o666
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, first_mode)) as file:
        if old:
            _copy_permissions(old, path)
        yield file
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Processes take turns at a file or a folder, where the system can lock one."""
    if sys.platform == "win32":
        yield
        return

    handle = os.open(path, os.O_RDONLY)
    try:
        with suppress(OSError):  # NFS locks only files that are open for writing.
            fcntl.flock(handle, fcntl.LOCK_EX)
        yield
    finally:
        os.close(handle)


@contextmanager
def write_errors(path: PathLike) -> Iterator[None]:
    """Report the system's errors as the reason that ``path`` cannot be written."""
    try:
        yield
    except OSError as error:
        raise DataError(f"Cannot write {path}: {error.strerror or error}.") from error


def _replaceable(path: PathLike, kind: FileKind) -> Path:
    """The file behind ``path``, provided that it is missing, empty or of this kind."""
    target = Path(os.path.realpath(as_path(path)))
    try:
        status = target.stat()
    except FileNotFoundError:
        return target
    if stat.S_ISDIR(status.st_mode):
        raise DataError(f"{path} is a folder; name a file to write.")
    if not os.access(target, os.W_OK):
        raise DataError(f"{path} is read-only, so it was left alone.")
    with suppress(ValueError, RecursionError):
        if stat.S_ISREG(status.st_mode) and (not status.st_size or kind.recognises(target)):
            return target
    raise DataError(f"{path} exists and is not {kind.name}, so it was left alone.")


def _copy_permissions(old: os.stat_result, path: Path) -> None:
    mode, new = stat.S_IMODE(old.st_mode), path.stat()
    if new.st_gid != old.st_gid:
        try:
            os.chown(path, -1, old.st_gid)
        except PermissionError:
            mode &= ~stat.S_IRWXG  # These rights were given to another group.
    with suppress(PermissionError):  # Only root gives files away, and FAT has no modes.
        if new.st_uid != old.st_uid:
            os.chown(path, old.st_uid, -1)
    with suppress(PermissionError):
        path.chmod(mode)
