"""How every figure is timed, ours and the peers' alike."""

import math
import os
import time


def pin_to_one_core():
    """Where the system cannot do this, CPU time still counts every thread."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def best_of(repeats, work, patience=math.inf):
    """The least CPU seconds that ``work()`` took, and its last result.

    It is not repeated once ``patience`` seconds have gone.
    """
    times = []
    while len(times) < repeats and sum(times) < patience:
        started = time.process_time()
        result = work()
        times.append(time.process_time() - started)
    return min(times), result
