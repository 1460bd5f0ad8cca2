"""Ctrl-C: holding it back while a run's state is half updated, and passing it to other threads."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

STOP: ContextVar[threading.Event | None] = ContextVar("stop", default=None)
"""Only the main thread gets Ctrl-C. Setting this event interrupts the runs that see it."""


def heed_stop() -> None:
    if (stop := STOP.get()) is not None and stop.is_set():
        raise KeyboardInterrupt


def interrupts_deferred() -> AbstractContextManager[None]:
    """Deliver a Ctrl-C only once the block is over."""
    on_main_thread = threading.current_thread() is threading.main_thread()
    if on_main_thread and callable(handler := signal.getsignal(signal.SIGINT)):
        return _deferring(handler)
    return nullcontext()


@contextmanager
def _deferring(handler: Callable[[int, None], object]) -> Iterator[None]:
    pressed: list[int] = []
    signal.signal(signal.SIGINT, lambda number, frame: pressed.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)  # type: ignore[arg-type]
    if pressed:
        handler(signal.SIGINT, None)
