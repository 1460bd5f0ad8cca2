"""Turning a user's file into bytes or text."""

lazy from charset_normalizer import from_bytes

from fewstep.core.errors import DataError, LimitError
from fewstep.core.files import PathLike, as_path

MAX_FILE_BYTES = 1_000_000_000
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]


def read_bytes(path: PathLike, *, max_bytes: int = MAX_FILE_BYTES) -> bytes:
    """Return the content of a file, refusing one past ``max_bytes`` before reading it."""
    file = as_path(path)
    try:
        if file.is_dir():
            raise DataError(f"{path} is a folder, not a file.")
        if file.stat().st_size <= max_bytes:
            with file.open("rb") as stream:
                content = stream.read(file.stat().st_size or max_bytes + 1)  # A pipe has no size.
            if len(content) <= max_bytes:
                return content
    except FileNotFoundError:
        raise DataError(f"There is no file {path}.") from None
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror or error}.") from error
    raise LimitError(f"{path} is larger than the limit of {max_bytes / 1e6:,g} MB.")


def as_utf8(content: bytes, name: str) -> bytes:
    """Return UTF-8, UTF-16 or Windows-1252 as UTF-8, with every line ending in a newline."""
    if not content.isascii() or b"\0" in content[:1000]:
        # A table has too few words to judge by, so none is sampled: the first valid encoding wins.
        found = from_bytes(
            content, steps=1, chunk_size=0, cp_isolation=_ENCODINGS, preemptive_behaviour=False
        )
        content = str(found.best()).encode()
    if b"\0" in content[:1000]:
        raise DataError(f"{name} is not a text file. Save it as UTF-8 text.")
    return content.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in content else content


def read_text(path: PathLike, *, max_bytes: int = MAX_FILE_BYTES) -> str:
    """Return the text of a file, as :func:`as_utf8` gives it."""
    return as_utf8(read_bytes(path, max_bytes=max_bytes), str(path)).decode()
