"""An environment's attributes: which of them are settings, and whether they have been edited."""

import dataclasses
import dis
import functools
import hashlib
import inspect
import pickle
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


def digest(value: Any) -> str:
    """Equal for equal data, in any process. What cannot be pickled counts by its type."""
    if isinstance(value, set | frozenset):
        value = sorted(map(digest, value))
    hasher = _Hasher()
    pickler = _DataPickler(hasher, protocol=4)
    pickler.fast = True  # Otherwise the bytes depend on which equal objects are identical.
    try:
        pickler.dump(list(value) if type(value) is tuple else value)  # JSON has no tuples.
    except (ValueError, RecursionError):  # It refers to itself.
        return type(value).__name__
    return hasher.sum.hexdigest()[:16]


class _Hasher:
    def __init__(self) -> None:
        self.sum = hashlib.sha256()

    def write(self, data: Any) -> None:
        self.sum.update(data)


class _DataPickler(pickle.Pickler):
    """Nothing ever loads what this writes."""

    def reducer_override(self, obj: Any) -> Any:
        if obj is str:
            return NotImplemented
        if isinstance(obj, type | FunctionType | ModuleType):
            return str, (getattr(obj, "__qualname__", obj.__name__),)
        if isinstance(obj, np.random.Generator | np.random.RandomState):
            return str, ()
        if isinstance(obj, gymnasium.Space):
            return str, (repr(obj),)
        if isinstance(obj, gymnasium.Env):
            return str, (settings_of(obj),)
        if dataclasses.is_dataclass(obj):  # Without what its properties have cached.
            return str, tuple(getattr(obj, field.name, None) for field in dataclasses.fields(obj))
        if type(obj).__module__.startswith("Box2D"):
            return str, tuple(repr(getattr(obj, name, None)) for name in _BOX2D_PHYSICS)
        try:
            reduced = obj.__reduce_ex__(4)
        except Exception:
            return str, (type(obj),)
        return (str, (reduced,)) if isinstance(reduced, str) else _as_data(*reduced)


def _as_data(maker: Any, arguments: Any, state: Any = None, *items: Any) -> Any:
    return str, (arguments, state, *(list(part or ()) for part in items[:2]))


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
