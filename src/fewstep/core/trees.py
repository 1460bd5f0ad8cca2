"""Nests of NamedTuples and tuples of arrays as flat mappings, which a file can hold."""

import types
import typing
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from fewstep.core.arrays import Reals


def leaves(tree: Any, name: str) -> Iterator[tuple[str, Reals]]:
    """Each array under its path. A branch that is None has none."""
    if isinstance(tree, tuple):
        for key, branch in zip(getattr(tree, "_fields", range(len(tree))), tree, strict=True):
            yield from leaves(branch, f"{name}.{key}")
    elif tree is not None:
        yield name, np.asarray(tree)


def tree_of(kind: Any, name: str, arrays: Mapping[str, Reals]) -> Any:
    """The inverse of :func:`leaves`, given the tree's type.

    >>> tree_of(tuple[Reals, ...] | None, "x", dict(leaves((1, 2), "x")))
    (array(1), array(2))
    """

    def holds(path: str) -> bool:
        return path in arrays or any(key.startswith(f"{path}.") for key in arrays)

    if isinstance(kind, typing.TypeAliasType):
        kind = kind.__value__
    if isinstance(kind, types.UnionType):
        return tree_of(kind.__args__[0], name, arrays) if holds(name) else None
    if typing.get_origin(kind) is tuple:
        branches: list[Any] = []
        while holds(path := f"{name}.{len(branches)}"):
            branches.append(tree_of(kind.__args__[0], path, arrays))
        return tuple(branches)
    if hasattr(kind, "_fields"):
        hints = typing.get_type_hints(kind).items()
        return kind(*(tree_of(hint, f"{name}.{field}", arrays) for field, hint in hints))
    return arrays[name]
