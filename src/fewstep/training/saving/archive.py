"""The run file: a zip of one JSON header and NumPy arrays, none of them pickled."""

import json
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewstep.core import limits
from fewstep.core.errors import DataError
from fewstep.core.files import FileKind, PathLike, as_path, atomic_writer
from fewstep.training.saving.migrations import MIGRATIONS

FORMAT, VERSION = "fewstep run", 2
_HEADER = "fewstep.json"
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, MemoryError)


def write_archive(path: PathLike, header: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
    with (
        atomic_writer(path, RUN_FILE) as file,
        zipfile.ZipFile(file, "w", compresslevel=1) as archive,
    ):
        archive.writestr(_HEADER, json.dumps({"format": FORMAT, "version": VERSION, **header}))
        for name, array in arrays.items():
            # Learned floats hardly compress, and trying is slow. Zeros and small numbers do.
            packs = array.dtype.kind != "f" or np.count_nonzero(array) < array.size / 2
            archive.compression = zipfile.ZIP_DEFLATED if packs else zipfile.ZIP_STORED
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def read_archive(path: PathLike) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    try:
        if not (_starts_like_a_run(file := as_path(path)) or zipfile.is_zipfile(file)):
            raise DataError(f"{path} is not a fewstep run.")
        with zipfile.ZipFile(file) as archive:
            size = sum(member.file_size for member in archive.infolist())
            limits.refuse_past(limits.SAVED_BYTES, size, "bytes to load a run")
            has_header = _HEADER in archive.namelist() or _starts_like_a_run(file)
            header: Any = json.loads(archive.read(_HEADER)) if has_header else None
            _check_version(path, header)
            names = (name for name in archive.namelist() if name.endswith(".npy"))
            arrays = {name.removesuffix(".npy"): _read_array(archive, name) for name in names}
        for version in range(header.pop("version"), VERSION):
            MIGRATIONS[version](header, arrays)
        return header, arrays
    except DataError:
        raise
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (*_DAMAGE, LookupError, TypeError) as error:
        raise DataError(f"{path} is cut short or damaged ({error}).") from error


def _read_array(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    with archive.open(name) as member:
        array: NDArray[Any] = np.lib.format.read_array(member, allow_pickle=False)
        if member.read(1):  # Reading to the end is also what verifies the checksum.
            raise ValueError(f"{name} is too long")
    return array


def _check_version(path: PathLike, header: Any) -> None:
    if not (isinstance(header, dict) and header.get("format") == FORMAT):
        raise DataError(f"{path} is not a fewstep run.")
    if header.get("version") not in (*MIGRATIONS, VERSION):
        raise DataError(
            f"{path} has format version {header.get('version')}, and this fewstep reads up to "
            f"{VERSION}. It was saved by a newer release: upgrade fewstep."
        )


def _starts_like_a_run(path: Path) -> bool:
    """True even of a run that was cut short, whose zip directory is gone."""
    with path.open("rb") as file:
        start = file.read(30 + len(_HEADER))
    return start.startswith(b"PK") and start.endswith(_HEADER.encode())


RUN_FILE = FileKind("a fewstep run", _starts_like_a_run)
