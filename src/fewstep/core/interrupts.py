"""Ctrl-C and other signals to stop. Each becomes an error, never lost and never in mid-update."""

import _thread
import multiprocessing
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

STOP: ContextVar[threading.Event | None] = ContextVar("stop", default=None)
"""Only the main thread gets Ctrl-C. Setting this event interrupts the runs that see it."""

_NAMES = "SIGTERM SIGHUP SIGQUIT SIGUSR1 SIGUSR2 SIGALRM SIGXCPU SIGBREAK"
_FATAL = [getattr(signal, name) for name in _NAMES.split() if hasattr(signal, name)]
_RETRY_SECONDS = 0.02  # By then the callback that dropped a Ctrl-C has returned.
_deferred: list[list[int]] = []
"""For each block that defers interrupts, the signals that have come meanwhile."""
_ending: list[int] = []
"""The signal that is ending the process. More may follow, and must not disturb the saving."""


class Terminated(SystemExit):
    """A signal asked the process to end. Uncaught, this exits with 128 plus its number."""


def raise_if_interrupted() -> None:
    if (stop := STOP.get()) is not None and stop.is_set():
        raise KeyboardInterrupt
    if _ending:  # An environment may have swallowed the error.
        raise Terminated(128 + _ending[0])


def signals_raised() -> AbstractContextManager[None]:
    """Raise ``Terminated`` for each signal that would otherwise kill the process on the spot."""
    # A worker is left alone, since its pool would catch the error and keep it alive.
    ours = on_main_thread() and multiprocessing.parent_process() is None
    return _raising() if ours else nullcontext()


@contextmanager
def _raising() -> Iterator[None]:
    unhandled = [number for number in _FATAL if signal.getsignal(number) is signal.SIG_DFL]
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


def interrupts_deferred() -> AbstractContextManager[None]:
    """Deliver a Ctrl-C, or one of those signals, only once the block is over."""
    return _deferring() if on_main_thread() else nullcontext()


@contextmanager
def _deferring() -> Iterator[None]:
    _deferred.append([])
    if callable(on_ctrl_c := signal.getsignal(signal.SIGINT)):
        signal.signal(signal.SIGINT, _receive)
    try:
        yield
    finally:
        received = _deferred.pop()
        if callable(on_ctrl_c):
            signal.signal(signal.SIGINT, on_ctrl_c)
    if received:
        signal.raise_signal(received[0])


@contextmanager
def interruptible() -> Iterator[None]:
    """Raise again any Ctrl-C, or other order to exit, that Python drops inside the block.

    Python raises it in whichever Python code runs next. If that is a callback with no caller to
    raise to, it is printed and dropped. Matplotlib's weak references call thousands.
    """
    if not on_main_thread():
        yield
        return
    lost: list[BaseException] = []
    retry = threading.Timer(_RETRY_SECONDS, _thread.interrupt_main)

    def keep(dropped: sys.UnraisableHookArgs) -> None:
        if dropped.exc_value is None or isinstance(dropped.exc_value, Exception):
            usual(dropped)
            return
        lost.append(dropped.exc_value)
        if isinstance(dropped.exc_value, KeyboardInterrupt) and retry.ident is None:
            retry.start()

    usual, sys.unraisablehook = sys.unraisablehook, keep
    try:
        yield
    finally:
        sys.unraisablehook = usual
        retry.cancel()
        if lost:
            raise lost[0] from None


def _receive(number: int, frame: object) -> None:
    if _deferred:
        _deferred[-1].append(number)
    elif number == signal.SIGINT:
        raise KeyboardInterrupt
    elif not _ending:
        _ending.append(number)
        raise Terminated(128 + number)


def on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
