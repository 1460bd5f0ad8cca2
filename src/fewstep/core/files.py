"""Writing files so that a failure never harms what was there."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from fewstep.core.errors import DataError

PathLike = str | os.PathLike[str]


def as_path(path: PathLike) -> Path:
    """A user's path, in which a leading ~ is the home folder, as it is in a shell."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib's raises on "~draft.csv")


@contextmanager
def atomic_writer(path: PathLike) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of ``path`` only once it is complete and on disk."""
    target = as_path(path).resolve()
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}.part")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise DataError(f"Cannot write {path}: {error.strerror or error}.") from error


def write_text(path: PathLike, text: str) -> None:
    """Write ``text`` atomically, as UTF-8."""
    with atomic_writer(path) as file:
        file.write(text.encode())
