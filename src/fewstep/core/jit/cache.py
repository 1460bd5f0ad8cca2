"""Numba's cache on disk, made quick to load and safe against damaged files."""

import hashlib
import pickle
from pathlib import Path
from types import FunctionType
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile


class KernelCache(FunctionCache):  # type: ignore[misc]
    def __init__(self, function: FunctionType) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self._cache_path, self._impl.filename_base, stamp)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Load without first importing all of Numba's compiler, a third of a warm start."""
        return self._load_overload(signature, context)


class _CheckedFiles(IndexDataCacheFile):  # type: ignore[misc]
    """A damaged file counts as missing, so its kernel is compiled and saved again.

    Damaged machine code may well unpickle and then crash, so every file ends with its checksum.
    """

    def _dump(self, obj: Any) -> bytes:
        content: bytes = super()._dump(obj)
        return content + hashlib.sha256(content).digest()

    def _save_index(self, overloads: Any) -> None:
        with self._open_for_write(self._index_path) as file:
            file.write(self._dump((self._version, self._source_stamp, overloads)))

    def _load_index(self) -> Any:
        content = _checked(self._index_path)
        index = content and pickle.loads(content)
        return index[2] if index and index[:2] == (self._version, self._source_stamp) else {}

    def _load_data(self, name: str) -> Any:
        content = _checked(self._data_path(name))
        return content and pickle.loads(content)


def _checked(path: str) -> bytes | None:
    try:
        stored = Path(path).read_bytes()
    except OSError:
        return None
    content, checksum = stored[:-32], stored[-32:]
    return content if hashlib.sha256(content).digest() == checksum else None
