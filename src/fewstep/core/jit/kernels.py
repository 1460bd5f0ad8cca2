"""Entry points from Python into compiled code."""

import functools
import hashlib
import itertools
import re
import sys
import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import numpy as np

from fewstep.core.errors import SettingError
from fewstep.core.interrupts import interrupts_deferred
from fewstep.core.jit.cache import KernelCache
from fewstep.core.jit.parts import Fixed, Uncompiled, is_ours, safety_options
from fewstep.core.jit.pipelines import KERNEL, KERNEL_OF_SEPARATE_ARRAYS

_INTERPRETED = ContextVar("interpreted", default=bool(numba.config.DISABLE_JIT))
_COMPILING = threading.Lock()
_IMPORT = re.compile(r"^from (fewstep[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


@contextmanager
def interpreted() -> Iterator[None]:
    """Run kernels as plain Python, for a debugger or for cases too small to be worth compiling."""
    token = _INTERPRETED.set(True)
    try:
        yield
    finally:
        _INTERPRETED.reset(token)


def is_interpreted() -> bool:
    return _INTERPRETED.get()


class Kernel[**P, R]:
    """A function compiled once for each composition of parts that it is called with."""

    def __init__(
        self,
        function: Callable[P, R],
        *,
        release_gil: bool = True,
        hot: bool = False,
        pipeline: type = KERNEL,
    ) -> None:
        self._hot, self._pipeline = hot, pipeline
        self._options = {"nogil": release_gil, "no_cfunc_wrapper": True, **safety_options(function)}
        self._function: Any = function
        self._entries: dict[Hashable, Callable[P, R]] = {}
        functools.update_wrapper(self, function)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.entry(*args, **kwargs)(*args, **kwargs)

    def __reduce__(self) -> str:
        return str(self._function.__qualname__)

    def entry(self, *args: P.args, **kwargs: P.kwargs) -> Callable[P, R]:
        """The bare entry point. It is quick to call, and must get arguments of just these types."""
        if _INTERPRETED.get():
            return np.errstate(all="ignore")(self._function)  # type: ignore[no-any-return]
        shape = _shape_of(args)
        if shape not in self._entries:
            # Cut short, LLVM may keep a freed module, and then a later compilation crashes.
            with _COMPILING, interrupts_deferred():
                if shape not in self._entries:
                    self._entries[shape] = self._compile(args, shape)
        return self._entries[shape]

    def _compile(self, args: tuple[Any, ...], shape: Hashable) -> Any:
        function = self._function
        if any(isinstance(value, Uncompiled) for value in contents(args)):
            return np.errstate(all="ignore")(function)
        sources = [function, *(type(it) for it in contents(args) if hasattr(it, "_fields"))]
        cacheable = all(map(is_ours, sources))
        # Numba's cache sees only the file of the function itself. A clone that is named for every
        # file it draws on can be neither stale nor mistaken for another composition.
        clone = FunctionType(function.__code__, function.__globals__, function.__name__)
        apart = self._hot and cacheable and arrays_apart(args)
        if cacheable:
            digest = _digest({source.__module__ for source in sources}, repr((shape, apart)))
            clone.__qualname__ = f"{function.__name__}_{digest}"
        pipeline = KERNEL_OF_SEPARATE_ARRAYS if apart else self._pipeline
        dispatcher = numba.njit(pipeline_class=pipeline, **self._options)(clone)
        if cacheable:
            with suppress(RuntimeError):  # No folder is writable, so each process compiles.
                dispatcher._cache = KernelCache(clone)
        signature = tuple(numba.typeof(arg) for arg in args)
        try:
            entry = dispatcher.compile(signature)
        except OSError:
            entry = dispatcher.overloads[signature].entry_point  # Compiled, but the disk is full.
        except numba.core.errors.NumbaError as error:
            if cacheable:
                raise
            raise SettingError(f"Numba cannot compile one of your parts.\n{error}") from error
        _ALIVE.append(dispatcher)
        return entry


kernel = Kernel
_ALIVE: list[Any] = []  # An entry point's machine code belongs to its dispatcher.


class Entry[**P, R]:
    """A kernel's bare entry point, as ``call``. Its first arguments fix the types of all others.

    Machine code belongs to its process, so a copy or a pickle looks the entry point up again.
    """

    def __init__(self, kernel: Kernel[P, R]) -> None:
        self._kernel = kernel
        self.forget()

    def forget(self) -> None:
        """The next arguments may have other types."""
        self.call: Callable[P, R] = self._first_call
        self.prepared = False

    def prepare(self, *args: P.args, **kwargs: P.kwargs) -> None:
        """Compile now, or load from the cache, for arguments like these."""
        self.call, self.prepared = self._kernel.entry(*args, **kwargs), True

    def _first_call(self, *args: P.args, **kwargs: P.kwargs) -> R:
        self.prepare(*args, **kwargs)
        return self.call(*args, **kwargs)

    def __reduce__(self) -> Any:
        return Entry, (self._kernel,)


def hot_kernel[**P, R](function: Callable[P, R]) -> Kernel[P, R]:
    """A kernel that may keep its arrays in registers, which needs no two of them to overlap.

    That is checked once for each composition, so its parts must always be built the same way.
    """
    return Kernel(function, hot=True)


def brief_kernel[**P, R](function: Callable[P, R]) -> Kernel[P, R]:
    """A kernel so quick that handing the GIL to another thread would cost more than it does."""
    return Kernel(function, release_gil=False)


def _shape_of(value: Any) -> Hashable:
    """All that the machine code depends on. This is far quicker than Numba's own typing."""
    kind: Any = type(value)
    if kind is np.ndarray:
        flags = value.flags
        # An array with one row is in both orders, and has the same code as any in C order.
        order = "C" if flags.c_contiguous else flags.f_contiguous
        return value.dtype.str, value.ndim, order, flags.writeable
    if isinstance(value, tuple):
        return kind, *map(_shape_of, value)
    if kind is Fixed:
        return int(value)
    return float if kind is np.float64 else kind


def contents(value: Any) -> Iterator[Any]:
    yield value
    if isinstance(value, tuple):
        for field in value:
            yield from contents(field)


def arrays_apart(args: tuple[Any, ...]) -> bool:
    arrays = [value for value in contents(args) if isinstance(value, np.ndarray)]
    return not any(np.may_share_memory(*pair) for pair in itertools.combinations(arrays, 2))


def _digest(modules: set[str], salt: str) -> str:
    """A digest of these modules and of all that they import from the package."""
    found: dict[str, bytes] = {}
    while modules:
        name = modules.pop()
        found[name], imported = _read_module(name)
        modules |= imported - found.keys()
    return hashlib.sha256(repr((salt, sorted(found.items()))).encode()).hexdigest()[:24]


@functools.cache
def _read_module(name: str) -> tuple[bytes, frozenset[str]]:
    source = Path(str(sys.modules[name].__file__)).read_text(encoding="utf-8")
    imported: set[str] = set()
    for module, names in _IMPORT.findall(source):
        imported |= {module, *(f"{module}.{name}" for name in re.findall(r"\w+", names))}
    loaded = frozenset(name for name in imported if name in sys.modules)
    return hashlib.sha256(source.encode()).digest(), loaded
