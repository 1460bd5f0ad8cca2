"""Making sure that Ctrl-C stops the work.

Python raises ``KeyboardInterrupt`` in whichever Python code runs next. If that is a callback with
no caller to raise to, the exception is printed and dropped. LLVM calls one at the end of every
compilation, and Matplotlib's weak references call thousands.
"""

import _thread
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_DELAY = 0.02  # seconds, by when the callback has returned


@contextmanager
def interruptible() -> Iterator[None]:
    """Raise again any Ctrl-C, or other order to exit, that Python drops inside the block."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    lost: list[BaseException] = []
    retry = threading.Timer(_DELAY, _thread.interrupt_main)

    def keep(dropped: "sys.UnraisableHookArgs") -> None:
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
