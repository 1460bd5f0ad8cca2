"""Ctrl-C: holding it back while a run's state is half updated, and passing it to other threads."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

STOP: ContextVar[threading.Event | None] = ContextVar("stop", default=None)
"""Only the main thread gets Ctrl-C. Setting this event interrupts the runs that see it."""


def heed_stop() -> None:
    if (stop := STOP.get()) is not None and stop.is_set():
        raise KeyboardInterrupt


@contextmanager
def interrupts_deferred() -> Iterator[None]:
    """Deliver a Ctrl-C only once the block is over."""
    on_main_thread = threading.current_thread() is threading.main_thread()
    if not (on_main_thread and callable(handler := signal.getsignal(signal.SIGINT))):
        yield
        return
    pressed: list[int] = []
    signal.signal(signal.SIGINT, lambda number, frame: pressed.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
    if pressed:
        handler(signal.SIGINT, None)
