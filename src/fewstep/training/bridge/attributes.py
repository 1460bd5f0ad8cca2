"""An environment's attributes: which of them are settings, and whether they have been edited."""

import dataclasses
import dis
import functools
import hashlib
import inspect
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import gymnasium
import numpy as np

from fewstep.training.bridge.sources import Env

_INCIDENTAL = ("spec", "metadata", "render_mode", "mujoco_renderer", "fullpath")
_BOX2D_PHYSICS = ("gravity", "friction", "density", "restitution", "x", "y")


def settings_of(env: Env) -> dict[str, Any]:
    """The attributes of one layer, without the state that its own methods assign as it runs."""
    kind: type = type(env)
    state = _assigned_while_running(kind)
    return {
        name: value
        for name, value in vars(env).items()
        if not (name in state or name in _INCIDENTAL or name.startswith(("_np_", "_ezpickle")))
    }


def digests_of(env: Env) -> dict[str, str]:
    return {name: digest(value) for name, value in settings_of(env).items()}


def constants_of(env: Env) -> dict[str, str]:
    """Digests of the numbers that a simulator of Gymnasium's keeps in its class or its module."""
    kind: type = type(env)
    if not kind.__module__.startswith("gymnasium.envs."):
        return {}
    shared = {**vars(inspect.getmodule(kind)), **vars(kind)}
    return {
        name: digest(value)
        for name, value in shared.items()
        if isinstance(value, int | float | list | tuple) and not name.startswith("_")
        if name not in vars(env) and name not in _assigned_while_running(kind)
    }


def digest(value: Any) -> str:
    """Equal for equal data, in any process. Code counts by its name, and a handle by its type."""
    try:
        return hashlib.sha256(ascii(_as_data(value)).encode()).hexdigest()[:16]
    except RecursionError, ValueError:  # It refers to itself, or is too long a number to spell.
        return type(value).__name__


def _as_data(value: Any) -> Any:
    """What pickle would keep of ``value``, less all that differs from process to process."""
    if value is None or type(value) in (bool, int, float, str):
        return value
    if type(value) in (list, tuple, dict):  # A tuple in an option comes back from JSON as a list.
        return [*map(_as_data, value.items() if type(value) is dict else value)]
    if isinstance(value, bytes):
        return hashlib.sha256(value).hexdigest()
    if isinstance(value, set | frozenset):
        return sorted(map(digest, value))
    if isinstance(value, type | FunctionType | ModuleType):
        return getattr(value, "__qualname__", value.__name__)
    if isinstance(value, np.random.Generator | np.random.RandomState):
        return None
    if isinstance(value, gymnasium.Space):
        return repr(value)
    if isinstance(value, gymnasium.Env):
        return _as_data(settings_of(value))
    if dataclasses.is_dataclass(value):  # Without what its properties have cached.
        return _as_data([getattr(value, field.name, None) for field in dataclasses.fields(value)])
    if type(value).__module__.startswith("Box2D"):
        return [repr(getattr(value, name, None)) for name in _BOX2D_PHYSICS]
    try:
        reduced = value.__reduce_ex__(4)
    except RecursionError:
        raise
    except Exception:
        return type(value).__qualname__
    if isinstance(reduced, str):
        return reduced
    return _as_data([*reduced[1:3], *(list(items or ()) for items in reduced[3:5])])


@functools.cache
def _assigned_while_running(kind: type) -> set[str]:
    assigned: set[str] = set()
    reached, waiting = {"__init__"}, {"reset", "step", "render", "close"}
    while waiting:
        reached.add(name := waiting.pop())
        for code in _definitions(kind, name):
            steps = dis.get_instructions(code)
            assigned |= {step.argval for step in steps if step.opname == "STORE_ATTR"}
            waiting |= set(code.co_names) - reached
    return assigned


def _definitions(kind: type, name: str) -> Iterator[CodeType]:
    for base in kind.__mro__:
        member = vars(base).get(name)
        method = member.fset if isinstance(member, property) else member
        if isinstance(method, FunctionType):
            yield getattr(inspect.unwrap(method), "__code__", method.__code__)
