"""The numbers that a wrapper keeps, wherever it keeps them: as JSON text, and put back."""

import json
from collections import deque
from collections.abc import Iterator, Mapping
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any

import gymnasium
import numpy as np

from fewstep.core.errors import TaskError

Numbers = dict[str, str]
"""JSON text for each path, such as ``obs_rms.mean``."""

_SEQUENCES = {kind.__name__: kind for kind in (list, tuple, deque, set)}
_NOT_ITS_OWN = (gymnasium.Env, gymnasium.Space, ModuleType, type)
_BOOKKEEPING = ("_saved_kwargs", "_cached_spec", "_metadata")


def numbers_in(holder: Any, seen: tuple[Any, ...] = ()) -> Iterator[tuple[str, str]]:
    for name, value in _members(holder).items():
        if name in _BOOKKEEPING or isinstance(value, _NOT_ITS_OWN):
            continue
        try:
            yield name, json.dumps(_plain(value))
        except TypeError, RecursionError:
            if not any(value is outer for outer in seen):
                inner = numbers_in(value, (*seen, holder))
                yield from ((f"{name}.{path}", text) for path, text in inner)


def put_back(wrapper: Any, numbers: Mapping[str, str]) -> None:
    for path, text in numbers.items():
        holder, (*route, name) = wrapper, path.split(".")
        try:
            for step in route:
                holder = _members(holder)[step]
            members, value = _members(holder), _value(json.loads(text))
            if isinstance(old := members.get(name), list | deque | dict | set):
                old.clear()  # In place, which keeps a deque's length and a dict's default.
                (old.extend if isinstance(old, list | deque) else old.update)(value)
            elif isinstance(holder, CellType):
                holder.cell_contents = value
            else:
                members[name] = value
        except (LookupError, TypeError, ValueError) as error:
            raise TaskError(f"{type(wrapper).__name__} cannot take back its {path}.") from error


def _members(holder: Any) -> dict[str, Any]:
    """Only data is reached this way, never a module or a class, since paths come from files."""
    if isinstance(holder, FunctionType):
        return dict(zip(holder.__code__.co_freevars, holder.__closure__ or (), strict=True))
    if isinstance(holder, CellType):
        return {"value": holder.cell_contents}
    if isinstance(holder, MethodType):
        return {"self": holder.__self__}
    if isinstance(holder, dict):
        return holder if all(isinstance(key, str) and "." not in key for key in holder) else {}
    if isinstance(holder, list | tuple):
        return {str(place): item for place, item in enumerate(holder)}
    return {} if isinstance(holder, ModuleType | type) else getattr(holder, "__dict__", {})


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf":
        return {"array": value.tolist(), "dtype": value.dtype.name}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, dict):
        return {"dict": [[_plain(key), _plain(item)] for key, item in value.items()]}
    if type(value) in _SEQUENCES.values():
        return {type(value).__name__: [_plain(item) for item in value]}
    raise TypeError


def _value(data: Any) -> Any:
    match data:
        case {"array": numbers, "dtype": dtype}:
            return np.array(numbers, dtype)[()]
        case {"dict": pairs}:
            return {_value(key): _value(item) for key, item in pairs}
        case dict():
            ((kind, items),) = data.items()
            return _SEQUENCES[kind](map(_value, items))
    return data
