import signal
import sys
import time
import weakref

import pytest

from fewstep.core.interrupts import interruptible


@pytest.mark.parametrize("work", [0, 200])
def test_a_ctrl_c_in_a_callback_stops_the_work_soon(work):
    hook, done = sys.unraisablehook, []

    def interrupted():
        thing = set()
        watcher = weakref.ref(thing, lambda _: signal.default_int_handler(signal.SIGINT, None))
        del thing, watcher
        done.extend(time.sleep(0.01) for _ in range(work))

    with pytest.raises(KeyboardInterrupt), interruptible():
        interrupted()
    assert len(done) < 100
    assert sys.unraisablehook is hook
    time.sleep(0.05)  # No second interrupt follows.
