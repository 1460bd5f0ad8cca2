"""Ctrl-C and other signals to stop: raising them as errors, but never in mid-update."""

import multiprocessing
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

STOP: ContextVar[threading.Event | None] = ContextVar("stop", default=None)
"""Only the main thread gets Ctrl-C. Setting this event interrupts the runs that see it."""

_NAMES = "SIGTERM SIGHUP SIGQUIT SIGUSR1 SIGUSR2 SIGALRM SIGXCPU SIGBREAK"
_FATAL = [getattr(signal, name) for name in _NAMES.split() if hasattr(signal, name)]
_deferred: list[list[int]] = []
"""For each block that defers interrupts, the signals that have come meanwhile."""
_ending: list[int] = []
"""The signal that is ending the process. More may follow, and must not disturb the saving."""


class Terminated(SystemExit):
    """A signal asked the process to end. Uncaught, this exits with 128 plus its number."""


def heed_stop() -> None:
    if (stop := STOP.get()) is not None and stop.is_set():
        raise KeyboardInterrupt
    if _ending:  # An environment may have swallowed the error.
        raise Terminated(128 + _ending[0])


@contextmanager
def signals_raised() -> Iterator[None]:
    """Raise ``Terminated`` for each signal that would otherwise kill the process on the spot."""
    # A worker is left alone, since its pool would catch the error and keep it alive.
    ours = _on_main_thread() and multiprocessing.parent_process() is None
    unhandled = [it for it in _FATAL if ours and signal.getsignal(it) is signal.SIG_DFL]
    try:
        for number in unhandled:
            signal.signal(number, _receive)
        yield
    finally:
        for number in unhandled:
            if signal.getsignal(number) is _receive:
                signal.signal(number, signal.SIG_DFL)
        if unhandled:
            _ending.clear()


@contextmanager
def interrupts_deferred() -> Iterator[None]:
    """Deliver a Ctrl-C, or one of those signals, only once the block is over."""
    if not _on_main_thread():
        yield
        return
    received: list[int] = []
    _deferred.append(received)
    if callable(on_ctrl_c := signal.getsignal(signal.SIGINT)):
        signal.signal(signal.SIGINT, _receive)
    try:
        yield
    finally:
        _deferred.pop()
        if callable(on_ctrl_c):
            signal.signal(signal.SIGINT, on_ctrl_c)
    for number in received[:1]:
        signal.raise_signal(number)


def _receive(number: int, frame: object) -> None:
    if _deferred:
        _deferred[-1].append(number)
    elif number == signal.SIGINT:
        raise KeyboardInterrupt
    elif not _ending:
        _ending.append(number)
        raise Terminated(128 + number)


def _on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
