"""Telling whether a stored run is still the run that a study asks for."""

import copyreg
import dis
import functools
import hashlib
import io
import json
import os
import platform
import secrets
import sys
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path, PurePath
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import cloudpickle
from gymnasium import Space

import fewstep
from fewstep.core.descriptions import to_description
from fewstep.experiments.inputs import UNWATCHED, users_modules

_LIBRARIES = ("fewstep", "gymnasium", "numba", "numpy", "scipy")
_PACKAGE = Path(fewstep.__file__).parent
_NO_BEARING_ON_RUNS = {"cli", "logs", "reports", "reservoir", "tables"}
_WATCHABLE = {*_LIBRARIES, "cloudpickle", *sys.stdlib_module_names} - {"ctypes", "_ctypes"}
_READS_VARIABLES = {"environ", "environb", "getenv", "expandvars"}
# Python raises no audit event when code asks whether a file is there, or for its size or its age.
_ASKS_ABOUT_FILES = {"exists", "lexists", "isfile", "is_file", "isdir", "is_dir", "access"}
_ASKS_ABOUT_FILES |= {"stat", "lstat", "getsize", "getmtime", "getctime", "islink", "is_symlink"}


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
    return to_description(value, lambda item: fingerprint(item).digest)


class Fingerprint(NamedTuple):
    digest: str
    """Of an object's data, the user's code that it refers to, and the variables that this names."""
    is_users: bool
    inputs: frozenset[str]
    """The files that it names, and ``UNWATCHED`` if it can read in ways that no watch sees."""


def fingerprint(value: Any) -> Fingerprint:
    """If ``value`` cannot be pickled, the result matches nothing, so its runs are never reused."""
    content, own = io.BytesIO(), users_modules()
    survey = _Survey(content)
    with ExitStack() as stack:
        for name in own.keys() - cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(own[name])
            stack.callback(cloudpickle.unregister_pickle_by_value, own[name])
        try:
            survey.dump(value)
        except Exception:
            return Fingerprint(secrets.token_hex(8), True, frozenset([UNWATCHED]))
    inputs = {str(Path(text)) for text in survey.texts if os.path.isfile(text)}  # noqa: PTH113
    inputs.discard(getattr(sys.modules["__main__"], "__file__", ""))  # It also holds the study.
    foreign = {name for name in survey.modules if name.partition(".")[0] not in _WATCHABLE}
    installed = [sys.modules.get(name) for name in foreign - own.keys() - {"__main__"}]
    inputs |= {file for module in installed if (file := getattr(module, "__file__", None))}
    if foreign and survey.texts & _READS_VARIABLES:
        content.write(
            ascii([(k, os.environ[k]) for k in sorted(survey.texts & {*os.environ})]).encode()
        )
        inputs.add(UNWATCHED)
    if foreign and (any(installed) or survey.imports or survey.texts & _ASKS_ABOUT_FILES):
        inputs.add(UNWATCHED)
    mark = hashlib.sha256(content.getvalue()).hexdigest()[:16]
    return Fingerprint(mark, bool(foreign or inputs), frozenset(inputs))


def _is_unseeded(space: Space[Any]) -> bool:
    """Merely stacking a space gives it a generator, with 128 bits of the system's entropy."""
    rng = getattr(space, "_np_random", None)
    seed = 2**128 if rng is None else getattr(rng.bit_generator.seed_seq, "entropy", 0)
    return isinstance(seed, int) and seed >= 2**64


class _Survey(cloudpickle.Pickler):  # type: ignore[misc]
    """Notes what cloudpickle meets, and leaves out what differs from process to process."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.texts: set[str] = set()
        self.modules: set[str] = set()
        self.imports = False

    def persistent_id(self, obj: Any) -> Any:
        if isinstance(obj, str | PurePath):
            if obj in cloudpickle.cloudpickle._DYNAMIC_CLASS_TRACKER_BY_ID:
                return 0
            self.texts.add(str(obj))
        elif isinstance(obj, ModuleType):
            self.modules.add(obj.__name__)
        elif isinstance(obj, type | FunctionType | BuiltinFunctionType):
            self.modules.add(obj.__module__ or "builtins")
            if isinstance(obj, type):  # Its first instance to be pickled would add to it.
                copyreg._slotnames(obj)  # type: ignore[attr-defined]
        elif isinstance(obj, Space) and _is_unseeded(obj):
            return type(obj), {k: v for k, v in vars(obj).items() if k != "_np_random"}
        elif isinstance(obj, CodeType):
            self.imports |= dis.opmap["IMPORT_NAME"] in obj.co_code[::2]
            return obj.co_code, obj.co_names, obj.co_consts
        elif type(obj).__name__ in ("_lru_cache_wrapper", "CPUDispatcher"):
            return (obj.__wrapped__,)  # The one is pickled by name, the other with a random id.
        elif type(obj) is dict and obj.keys() <= {"dispatcher", "_numba_type_"}:
            return 0  # A part's method gets these attributes once it is compiled.
        return sorted(obj, key=repr) if type(obj) in (set, frozenset) else None
