"""A second environment that is just like the first, edits included, or a refusal.

``copy.deepcopy`` and ``pickle`` alone will not do. A class such as Gymnasium's ``EzPickle`` is
rebuilt from its constructor's arguments, which undoes every later edit.
"""

import copy
import inspect
from collections.abc import Iterator
from typing import Any

import gymnasium

from fewstep.core.errors import TaskError
from fewstep.training.bridge.attributes import digest, settings_of
from fewstep.training.bridge.sources import Env


class CopyError(TaskError):
    """An environment cannot be copied faithfully."""


def faithful_copy[T](env: T) -> T:
    try:
        return copy.deepcopy(_Packed(env))  # type: ignore[return-value]
    except Exception as error:
        raise CopyError(f"The environment cannot be copied ({error}).") from error


class Copier:
    """Call it for a ``faithful_copy``. It also stays faithful when pickled to another process."""

    def __init__(self, env: Any) -> None:
        self._env = env

    def __call__(self) -> Any:
        return faithful_copy(self._env)

    def __reduce__(self) -> Any:
        return Copier, (_Packed(self._env),)


class _Packed:
    """Copying or unpickling this gives the environment, with what a rebuilding would lose."""

    def __init__(self, env: Any) -> None:
        self._env = env

    def __reduce__(self) -> Any:
        parts = dict(_environments_in(self._env, set()))
        for part in parts.values():
            for name, value in vars(part).items():
                if _is_tied(value, parts):
                    raise ValueError(f"its function {name} would go on using the original")
        rebuilt = [part for part in parts.values() if _rebuilds_itself(part)]
        return _unpack, (self._env, [(part, *_carried(part, parts)) for part in rebuilt])


def _unpack[T](env: T, rebuilt: list[tuple[Env, dict[str, Any], dict[str, str]]]) -> T:
    for part, attributes, left_behind in rebuilt:
        for name, expected in left_behind.items():
            if digest(vars(part).get(name)) != expected:
                raise ValueError(f"the copy would have another {name}")
        vars(part).update(attributes)
    return env


def _carried(part: Env, parts: dict[int, Env]) -> tuple[dict[str, Any], dict[str, str]]:
    """The attributes that can be copied, and digests of the settings that cannot."""
    attributes, left_behind, settings = {}, {}, settings_of(part)
    for name, value in vars(part).items():
        try:
            # A SWIG object, as in Box2D, fails more quietly by its pointer than by itself.
            copy.deepcopy((getattr(value, "this", None), value), dict(parts))
            attributes[name] = value
        except Exception:
            if name in settings:
                left_behind[name] = digest(value)
    return attributes, left_behind


def _environments_in(value: Any, seen: set[int]) -> Iterator[tuple[int, Env]]:
    """Its layers, and any environment that one of them holds."""
    if isinstance(value, gymnasium.Env) and id(value) not in seen:
        seen.add(id(value))
        yield id(value), value
        for member in vars(value).values():
            yield from _environments_in(member, seen)


def _rebuilds_itself(part: Env) -> bool:
    hooks = ("__setstate__", "__deepcopy__", "__reduce__", "__reduce_ex__")
    return any(hook in vars(base) for base in type(part).__mro__[:-1] for hook in hooks)


def _is_tied(value: Any, parts: dict[int, Env]) -> bool:
    """Whether ``value`` is a function that refers to one of ``parts``. No copy redirects that."""
    if not inspect.isfunction(value):
        return False
    enclosed = [cell.cell_contents for cell in value.__closure__ or ()]
    named = [value.__globals__.get(name) for name in value.__code__.co_names]
    used = [*enclosed, *named, *(value.__defaults__ or ())]
    return any(id(it.__self__ if inspect.ismethod(it) else it) in parts for it in used)
