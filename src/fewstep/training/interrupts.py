"""Holding Ctrl-C back for the moment in which a run's state is half updated."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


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
