"""The arrays in a nest of parts: listing them, and putting saved ones back.

A part is rebuilt from its settings, so only its arrays are saved. Compiled code may use integer
arrays as indices, so they must come back as they were built, unless the part has a ``check``
method that vets them.
"""

from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from fewstep.core.errors import DataError
from fewstep.core.jit import PARTS

T = TypeVar("T")


def arrays_of(node: Any, path: str) -> Iterator[tuple[str, NDArray[Any]]]:
    if isinstance(node, np.ndarray):
        yield path, node
    for name in _saved_fields(node):
        yield from arrays_of(getattr(node, name), f"{path}.{name}")


def restored(node: T, path: str, saved: Mapping[str, NDArray[Any]]) -> T:
    """``node`` with the saved arrays in it. Those that cannot grow are filled in place."""
    grown = {}
    for name in _saved_fields(node):
        field, where = getattr(node, name), f"{path}.{name}"
        if not isinstance(field, np.ndarray):
            grown[name] = restored(field, where, saved)
            continue
        array, skip = saved[where], int(name in PARTS[type(node)].grows)
        fits = (array.dtype, array.ndim) == (field.dtype, field.ndim)
        if not (fits and array.shape[skip:] == field.shape[skip:]):
            raise DataError(f"its {where} does not fit the agent")
        unchecked = field.dtype.kind in "iu" and not hasattr(node, "check")
        if unchecked and not np.array_equal(array, field):
            raise DataError(f"its {where} is not sound")
        if skip:
            grown[name] = np.ascontiguousarray(array)
        else:
            field[...] = array
    result: Any = node._replace(**grown) if grown else node  # type: ignore[attr-defined]
    if hasattr(result, "check"):
        result.check()
    return result  # type: ignore[no-any-return]


def _saved_fields(node: Any) -> list[str]:
    if type(node) not in PARTS:
        return []
    return [name for name in node._fields if name not in PARTS[type(node)].rebuilt]
