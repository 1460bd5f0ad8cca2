"""Telling whether a stored run is still the run that a study asks for."""

import functools
import hashlib
import io
import json
import pickle
import platform
import secrets
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from importlib.metadata import version
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import fewstep
from fewstep.core.descriptions import to_description

_LIBRARIES = ("fewstep", "gymnasium", "numba", "numpy", "scipy")
_PACKAGE = Path(fewstep.__file__).parent
_NO_BEARING_ON_RUNS = {"cli", "logs", "reports", "reservoir", "tables"}


@functools.cache
def versions() -> dict[str, str]:
    """What made a result. ``source`` is a digest of fewstep's code, for copies being edited."""
    files = (path.relative_to(_PACKAGE) for path in _PACKAGE.rglob("*.py"))
    names = sorted(file.as_posix() for file in files if file.parts[0] not in _NO_BEARING_ON_RUNS)
    source = digest([(_PACKAGE / name).read_text(encoding="utf-8") for name in names])[:12]
    installed = {name: version(name) for name in _LIBRARIES}
    return {**installed, "python": platform.python_version(), "source": source}


def digest(data: Any) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()


def describe(value: Any) -> Any:
    """``value`` as JSON data, spelled as in a study file. Arrays and code become fingerprints.

    >>> describe(fewstep.schedules.Linear(1.0, 0.1, 500))
    {'kind': 'Linear', 'start': 1.0, 'end': 0.1, 'steps': 500}
    """
    return to_description(value, fingerprint)


def fingerprint(value: Any) -> str:
    """A digest of an object's data and of the user's code that it refers to.

    If it cannot be taken, the result matches nothing, so the object's runs are never reused.
    """
    content = io.BytesIO()
    try:
        _CodePickler(content, protocol=5).dump(value)
    except Exception:
        return secrets.token_hex(8)
    return hashlib.sha256(content.getvalue()).hexdigest()[:16]


class _CodePickler(pickle.Pickler):
    """Writes code out in place of its name. Nothing ever loads what this writes."""

    def persistent_id(self, obj: Any) -> list[str] | None:
        """A set's order differs from process to process."""
        return sorted(map(fingerprint, obj)) if type(obj) in (set, frozenset) else None

    def reducer_override(self, obj: Any) -> Any:
        contents = _contents(obj)
        # As a list's items they are written after the list is noted, so code may refer to itself.
        return NotImplemented if contents is None else (list, (), None, iter(contents))


def _contents(obj: Any) -> list[Any] | None:
    if obj is list:
        return None
    if isinstance(obj, ModuleType):
        return _release(obj.__name__) or _members(vars(obj))
    if isinstance(obj, type):
        if release := _release(obj.__module__):
            return [obj.__qualname__, *release]
        return [obj.__qualname__, obj.__bases__, *_members(vars(obj))]
    if isinstance(obj, FunctionType):
        closure = [cell.cell_contents for cell in obj.__closure__ or ()]
        if release := _release(obj.__globals__.get("__name__", "")):
            return [obj.__qualname__, *release, *closure]
        names = sorted(set(_names_in(obj.__code__)) & obj.__globals__.keys())
        used = [obj.__globals__[name] for name in names]
        return [obj.__code__, obj.__defaults__, obj.__kwdefaults__, *closure, *used]
    if isinstance(obj, CodeType):
        return [obj.co_code, obj.co_names, *obj.co_consts]
    if isinstance(obj, property):
        return [obj.fget, obj.fset]
    if isinstance(obj, functools.cached_property):
        return [obj.func]
    if isinstance(obj, staticmethod | classmethod | functools._lru_cache_wrapper):
        return [obj.__wrapped__]
    return _members(obj) if isinstance(obj, MappingProxyType) else None


def _members(namespace: Mapping[str, Any]) -> list[Any]:
    """Python's own bookkeeping is left out, but not methods such as ``__init__``."""
    return [
        (name, value)
        for name, value in namespace.items()
        if isinstance(value, FunctionType) or not name.startswith(("__", "_abc_"))
    ]


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _release(module: str) -> list[str] | None:
    """What identifies an installed module, or None if it is the user's own."""
    package = module.partition(".")[0]
    if package in sys.stdlib_module_names or package in _LIBRARIES:
        return [module]
    file = getattr(sys.modules.get(module), "__file__", None)
    folders = (sysconfig.get_path(name) for name in ("purelib", "platlib"))
    if module == "__main__" or file is None or not any(map(Path(file).is_relative_to, folders)):
        return None
    release = str(getattr(sys.modules[package], "__version__", ""))
    return [module, release, str(Path(file).stat().st_mtime_ns)]
