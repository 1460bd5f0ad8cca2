"""Watching what the user's code reads during a run, through Python's audit events (PEP 578)."""

import functools
import hashlib
import os
import stat
import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from types import ModuleType
from typing import Any

UNWATCHED = ""
"""In place of a file's name: something was read whose state cannot be compared later."""
Inputs = frozenset[tuple[str, str]]
"""Names of files and folders, each with its state when it was read."""

_READS = {"open", "os.listdir", "os.scandir", "sqlite3.connect"}
_LEAVES = ("socket.", "subprocess.", "os.system", "os.posix_spawn", "os.fork", "_thread.start")
_WATCH: ContextVar[Watch | None] = ContextVar("watch", default=None)


class Watch:
    def __init__(self, named: Iterable[str]) -> None:
        self._named = {name: state_of(name) for name in named}
        self._read: set[tuple[str, str]] = set()

    def inputs(self) -> Inputs:
        found = self._read | self._named.items()
        if any(name == UNWATCHED for name, _ in found):  # Any module may have been imported late.
            files = (str(module.__file__) for module in users_modules().values())
            found |= {(file, state_of(file)) for file in files}
        return frozenset(found)

    def notice(self, event: str, args: tuple[Any, ...]) -> None:
        if event in _READS and not isinstance(args[0], int):
            name = str(Path(os.fsdecode(args[0] or ".")))
            if event == "open" and args[2] & (os.O_WRONLY | os.O_TRUNC):
                self._named.pop(name, None)  # A log that the environment writes is no input.
                return
            self._read.add((name, state := state_of(name)))
            if state != "device" and event != "sqlite3.connect":  # SQLite opens further files.
                return
        self._read.add((UNWATCHED, state_of(UNWATCHED)))


@contextmanager
def watching(named: Iterable[str]) -> Iterator[Watch]:
    """Note what this thread reads, beside the files that its code is known to name."""
    _listen()
    token = _WATCH.set(watch := Watch(named))
    try:
        yield watch
    finally:
        _WATCH.reset(token)


@functools.cache
def _listen() -> None:
    def hook(event: str, args: tuple[Any, ...]) -> None:
        if (watch := _WATCH.get()) is None or not (event in _READS or event.startswith(_LEAVES)):
            return
        token = _WATCH.set(None)  # Taking a file's state opens it too.
        try:
            if not (event == "open" and isinstance(args[0], int)) and not _is_housekeeping():
                watch.notice(event, args)
        finally:
            _WATCH.reset(token)

    sys.addaudithook(hook)


def _is_housekeeping() -> bool:
    """Whether the event comes from looking for a module, or from compiling."""
    frames = traceback.walk_stack(sys._getframe(2))
    callers = [str(frame.f_globals.get("__name__")) for frame, _ in frames]
    return callers[0].startswith("importlib") or "fewstep.core.jit.kernels" in callers


def state_of(name: str) -> str:
    """A digest of a file's content or of a folder's names, or else a word for what is there."""
    try:
        status = os.stat(name)  # noqa: PTH116 (to pathlib, an empty name is the current folder)
        if stat.S_ISDIR(status.st_mode):
            names = sorted(path.name for path in Path(name).iterdir())
            return hashlib.sha256(ascii(names).encode()).hexdigest()
        if not stat.S_ISREG(status.st_mode):
            return "device"
        return _content(name, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    except OSError, ValueError:
        return "missing"


@functools.lru_cache(maxsize=100_000)
def _content(name: str, *unchanged_while: int) -> str:
    with Path(name).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def users_modules() -> dict[str, ModuleType]:
    """The modules that are neither installed, nor Python's or fewstep's, nor the main script."""
    return {
        name: module
        for name, module in sys.modules.copy().items()
        if type(module) is ModuleType and _is_users(name, vars(module).get("__file__"))
        if module.__name__ == name
    }


@functools.cache
def _is_users(name: str, file: str | None) -> bool:
    theirs = name.partition(".")[0] in {"__main__", "fewstep", *sys.stdlib_module_names}
    return not (theirs or file is None or {"site-packages", "dist-packages"} & {*Path(file).parts})
