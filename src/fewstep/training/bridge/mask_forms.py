"""Reading an action mask in any of its usual forms. Exports hold this code, so it is NumPy only."""

import functools
import math
from typing import Any

import numpy as np


def allowed_by(mask: Any, space: Any, levels: list[int]) -> Any:
    """A flag for each action. ``space`` is plain data, and ``levels`` counts each dimension's."""
    if mask is None:
        return np.ones(math.prod(levels), bool)
    if "keys" in space and hasattr(mask, "keys"):
        if set(mask) != set(space["keys"]):
            raise ValueError(f"it needs the keys {space['keys']}")
        return _allowed_by_part([mask[key] for key in space["keys"]], space["parts"], levels)
    if isinstance(mask, tuple | list) and not all(map(np.isscalar, mask)):
        rows, parts = _rows(mask), space.get("parts", ())
        by_dimension = [np.size(row) for row in rows] == levels
        if len(mask) == len(parts) and not (by_dimension and all(map(np.ndim, rows))):
            return _allowed_by_part(mask, parts, levels)
        if by_dimension:
            return _combined([np.ravel(row) != 0 for row in rows])
    flags = np.asarray(mask)
    if flags.dtype.kind not in "biuf":
        raise ValueError("it is not made of numbers")
    if space["space"] == "MultiBinary" and flags.size == len(levels):
        if flags.dtype == bool or not np.isin(flags, (0, 1, 2)).all():
            raise ValueError("each switch needs 0 (off), 1 (on) or 2 (either)")
        return _combined([[flag != 1, flag != 0] for flag in flags.ravel()])
    by_dimension = space["space"].startswith("Multi") and flags.shape != tuple(levels)
    if by_dimension and flags.size == sum(levels):
        return _combined(np.split(flags.ravel() != 0, np.cumsum(levels)[:-1]))
    if flags.size != math.prod(levels):
        raise ValueError(f"it needs {math.prod(levels)} entries")
    return flags.ravel() != 0


def _allowed_by_part(masks: Any, parts: Any, levels: list[int]) -> Any:
    ends = np.cumsum([0, *map(_dimensions, parts)])
    pieces = zip(masks, parts, ends, ends[1:], strict=False)
    return _combined([allowed_by(mask, part, levels[a:b]) for mask, part, a, b in pieces])


def _dimensions(space: Any) -> int:
    return sum(map(_dimensions, space["parts"])) if "parts" in space else np.size(space["low"])


def _rows(mask: Any) -> list[Any]:
    nested = isinstance(mask, tuple | list) and not all(map(np.isscalar, mask))
    return [row for item in mask for row in _rows(item)] if nested else [mask]


def _combined(rows: Any) -> Any:
    return np.ravel(functools.reduce(np.logical_and.outer, rows))
