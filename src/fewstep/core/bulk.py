"""How a refit does its bulk arithmetic: in single precision, by columns, on one thread."""

import functools
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
lazy from threadpoolctl import ThreadpoolController

from fewstep.core.arrays import Reals

SINGLE = np.float32


def product(left: Reals, right: Reals) -> Reals:
    """``left @ right``, laid out by columns.

    Batches have many rows and few columns, and NumPy is several times quicker along the long side.
    """
    transposed: Reals = right.T @ left.T
    return transposed.T


def draw_rows(table: Reals, count: int, rng: np.random.Generator) -> Reals:
    """Rows drawn with replacement, laid out by columns."""
    return table.T.take(rng.integers(len(table), size=count), axis=1).T


class _Threads:
    lock = threading.Lock()
    users = 0
    limit: Any = None


@functools.cache
def _pools() -> Any:

    return ThreadpoolController()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """More threads only slow matrices this small, and would make results depend on the machine.

    The limit is global to the process, so of runs on several threads the last one out lifts it.
    """
    with _Threads.lock:
        if _Threads.users == 0:
            _Threads.limit = _pools().limit(limits=1, user_api="blas")
        _Threads.users += 1
    try:
        yield
    finally:
        with _Threads.lock:
            _Threads.users -= 1
            if _Threads.users == 0:
                _Threads.limit.restore_original_limits()
