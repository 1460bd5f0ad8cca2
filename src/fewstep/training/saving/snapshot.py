"""The arrays in a nest of parts: listing them by the names that the parts declare, and putting
saved ones back.

A part is rebuilt from its settings, so only its arrays are saved. Compiled code may use integer
arrays as indices, so they must come back as they were built, unless the part has a ``check``
method that vets them.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewstep.core.errors import DataError
from fewstep.core.jit import PARTS, Uncompiled


def arrays_of(node: Any, name: str = "") -> Iterator[tuple[str, NDArray[Any]]]:
    if isinstance(node, np.ndarray):
        yield name, node
    elif isinstance(node, Uncompiled):
        yield from node.arrays(name)
    for field, inner in _saved_fields(node, name):
        yield from arrays_of(getattr(node, field), inner)


def restored[T](node: T, name: str, saved: Mapping[str, NDArray[Any]]) -> T:
    """``node`` with the saved arrays in it. Those that cannot grow are filled in place."""
    if isinstance(node, Uncompiled):
        node.restore(name, saved)
    grown = {}
    for field, inner in _saved_fields(node, name):
        built = getattr(node, field)
        if not isinstance(built, np.ndarray):
            grown[field] = restored(built, inner, saved)
            continue
        array, skip = saved[inner], int(field in PARTS[type(node)].grows)
        fits = (array.dtype, array.ndim) == (built.dtype, built.ndim)
        if not (fits and array.shape[skip:] == built.shape[skip:]):
            raise DataError(f"its {inner} does not fit the agent")
        unchecked = built.dtype.kind in "iu" and not hasattr(node, "check")
        if unchecked and not np.array_equal(array, built):
            raise DataError(f"its {inner} is not sound")
        if skip:
            grown[field] = np.ascontiguousarray(array)
        else:
            built[...] = array
    result: Any = node._replace(**grown) if grown else node  # type: ignore[attr-defined]
    if hasattr(result, "check"):
        result.check()
    return result  # type: ignore[no-any-return]


def _saved_fields(node: Any, name: str) -> list[tuple[str, str]]:
    saved = PARTS[type(node)].saved if type(node) in PARTS else {}
    return [(field, f"{name}.{own}".strip(".")) for field, own in saved.items()]
