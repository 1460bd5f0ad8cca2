"""Any composite of Gymnasium's spaces as a flat list of numbers, and back."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from fewstep.core import limits
from fewstep.core.arrays import Flags, Floats
from fewstep.core.errors import TaskError
from fewstep.core.task import NO_BOUND

Space = spaces.Space[Any]


@dataclass(frozen=True)
class Spaces:
    """An environment known only by its spaces, such as a rig that your own loop steps."""

    observation_space: Space
    action_space: Space


class Bounds(NamedTuple):
    low: Floats
    high: Floats
    whole: Flags


def bounds_of(space: Space) -> Bounds:
    """The range of each number in the flat list, and whether it is a whole number."""
    parts = list(leaves(space))
    size = sum(int(np.prod(leaf.shape or ())) for leaf in parts)
    remedy = "fewstep learns from measurements, not from images."
    limits.refuse_past(limits.OBSERVATION_DIMENSIONS, size, "dimensions in a space", remedy)
    if size == 0:
        raise TaskError(f"The space {space} is empty.")
    low, high, whole = zip(*map(_leaf_bounds, parts), strict=True)
    return Bounds(*(np.concatenate([np.ravel(a) for a in part]) for part in (low, high, whole)))


def aligned(env: Any, learned_on: Spaces) -> Spaces:
    """The spaces of ``env``, with the keys of each Dict in the order that a run learned them.

    Other keys are refused, and so are bounds that differ by more than a float32's rounding.
    """
    found = []
    for name in ("observation_space", "action_space"):
        own, other = getattr(learned_on, name), getattr(env, name)
        found.append(ordered := _ordered(other, own))
        mine, its = (np.clip(bounds_of(space), -NO_BOUND, NO_BOUND) for space in (own, ordered))
        alike = keys_of(own) == keys_of(ordered) and mine.shape == its.shape
        if not (alike and np.allclose(mine, its, rtol=1e-7, atol=0)):
            raise TaskError(f"This run learned on {own}, but the environment has {other}.")
    return Spaces(*found)


def keys_of(space: Space) -> list[str]:
    """The keys of every Dict in ``space``, in order."""
    if isinstance(space, spaces.Dict):
        return [name for key, inner in space.items() for name in (str(key), *keys_of(inner))]
    parts = space.spaces if isinstance(space, spaces.Tuple) else ()
    return [name for inner in parts for name in keys_of(inner)]


def _ordered(space: Space, like: Space) -> Space:
    match space, like:
        case spaces.Dict() as own, spaces.Dict() as other if set(own) == set(other):
            return spaces.Dict([(key, _ordered(own[key], other[key])) for key in other])
        case spaces.Tuple() as parts, spaces.Tuple() as others if len(parts) == len(others):
            return spaces.Tuple(map(_ordered, parts.spaces, others.spaces, strict=True))
    return space


def check_action_bounds(space: Space) -> None:
    low, high, _ = bounds_of(space)
    if max(-low.min(), high.max()) >= NO_BOUND:
        raise TaskError(
            f"Actions need bounds, and {space} has none in some dimension. A bound such as "
            "±3.4e38 counts as none. Give the range that the actuator really has."
        )


def leaves(space: Space) -> Iterator[Space]:
    if isinstance(space, spaces.Tuple | spaces.Dict):
        for inner in space.spaces.values() if isinstance(space, spaces.Dict) else space.spaces:
            yield from leaves(inner)
    elif isinstance(
        space, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary | spaces.Box
    ):
        yield space
    else:
        raise TaskError(
            f"Cannot learn on {space!r}. Use Discrete, MultiDiscrete, MultiBinary, Box, or a "
            "Tuple or Dict of them."
        )


def _leaf_bounds(leaf: Any) -> tuple[Floats, Floats, Flags]:
    if isinstance(leaf, spaces.Box):
        low, high = leaf.low.astype(float), leaf.high.astype(float)
        return low, high, np.full(leaf.shape, leaf.dtype.kind != "f")
    if isinstance(leaf, spaces.MultiBinary):
        return np.zeros(leaf.shape), np.ones(leaf.shape), np.ones(leaf.shape, bool)
    low = np.asarray(leaf.start, float)
    levels = leaf.n if isinstance(leaf, spaces.Discrete) else leaf.nvec
    return low, low + levels - 1, np.ones(low.shape, bool)


def flatten(space: Space, value: Any) -> list[Any]:
    if isinstance(space, spaces.Discrete):
        return [value]
    if isinstance(space, spaces.Tuple):
        pairs = zip(space.spaces, value, strict=True)
        return [number for inner, item in pairs for number in flatten(inner, item)]
    if isinstance(space, spaces.Dict):
        return [number for key, inner in space.items() for number in flatten(inner, value[key])]
    return list(np.asarray(value).ravel().tolist())


def unflatten(space: Space, numbers: Iterator[float]) -> Any:
    if isinstance(space, spaces.Discrete):
        return round(next(numbers))
    if isinstance(space, spaces.Tuple):
        return tuple(unflatten(inner, numbers) for inner in space.spaces)
    if isinstance(space, spaces.Dict):
        return {key: unflatten(inner, numbers) for key, inner in space.items()}
    shape = space.shape or ()
    values = np.fromiter(numbers, float, int(np.prod(shape))).reshape(shape)
    return (values if np.dtype(space.dtype).kind == "f" else values.round()).astype(space.dtype)


def describe(space: Space) -> dict[str, Any]:
    """A space as plain data."""
    if isinstance(space, spaces.Tuple):
        return {"space": "Tuple", "parts": [describe(inner) for inner in space.spaces]}
    if isinstance(space, spaces.Dict):
        return {"space": "Dict", "keys": list(space), "parts": list(map(describe, space.values()))}
    low, high, _ = _leaf_bounds(space)
    kind = next(kind for kind in _LEAVES if isinstance(space, getattr(spaces, kind)))
    return {"space": kind, "low": low.tolist(), "high": high.tolist(), "dtype": str(space.dtype)}


def from_described(data: Mapping[str, Any]) -> Space:
    if data["space"] == "Tuple":
        return spaces.Tuple(map(from_described, data["parts"]))
    if data["space"] == "Dict":
        return spaces.Dict(list(zip(data["keys"], map(from_described, data["parts"]), strict=True)))
    low, high, dtype = np.array(data["low"]), np.array(data["high"]), np.dtype(data["dtype"])
    return _LEAVES[data["space"]](low, high, dtype)  # type: ignore[no-any-return]


def _box(low: Floats, high: Floats, dtype: Any) -> Space:
    if dtype.kind in "iu":  # A float cannot hold the largest int64, and rounds past it.
        low, high = (np.clip(bound, -(2.0**62), 2.0**62) for bound in (low, high))
    return spaces.Box(low.astype(dtype), high.astype(dtype), low.shape, dtype)


_LEAVES: dict[str, Any] = {
    "Box": _box,
    "Discrete": lambda low, high, dtype: spaces.Discrete(int(high - low + 1), start=int(low)),
    "MultiDiscrete": lambda low, high, dtype: spaces.MultiDiscrete(
        high - low + 1, dtype, start=low
    ),
    "MultiBinary": lambda low, high, dtype: spaces.MultiBinary(
        len(low) if low.ndim == 1 else low.shape
    ),
}
