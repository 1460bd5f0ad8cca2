"""Where batches of runs are carried out: on threads, in processes, or both."""

import contextvars
import json
import os
import signal
import sys
import threading
import time
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from multiprocessing import Pipe
from typing import Any

import cloudpickle
import loky
import scipy.linalg  # noqa: F401  Its BLAS can be held to one thread only once it is loaded.
from threadpoolctl import threadpool_limits

from fewstep.core.descriptions import USER_CODE
from fewstep.core.errors import SettingError
from fewstep.core.interrupts import STOP
from fewstep.core.jit import is_interpreted
from fewstep.core.settings import one_of, whole
from fewstep.experiments.cells import Cell
from fewstep.experiments.sources import Source
from fewstep.experiments.trial import Batch, Record, run_batch

ENGINES = ("auto", "threads", "processes")
WHAT_IS_KEPT = "With an output folder, the finished runs are kept and the study can go on."
_MOST_WORKERS = 1024
_WORTH_PROCESSES = 0.3  # seconds: a study that is over sooner never starts any
_MANY_RUNS = 1_000  # These take longer than that, however short each is.
_FED_WHILE_WORKING = 4  # With more workers, this process needs its GIL to keep the others busy.


class Engine(ABC):
    workers: int
    """How many batches it can work on at once."""

    @abstractmethod
    def capacity(self) -> int:
        """How many batches it wants to hold just now."""

    @abstractmethod
    def submit(self, batch: Batch) -> Future[list[Record]]: ...

    @abstractmethod
    def close(self) -> None:
        """Stop at once, dropping whatever is under way."""

    def loss(self, error: Exception) -> str | None:
        """Why a batch was lost, if its ``error`` is the engine's and not the run's own."""
        died = isinstance(error, BrokenExecutor)
        return "a worker's process died, by a crash or for lack of memory" if died else None


def local_engine(cells: Sequence[Cell], runs: int, name: str, workers: int | None) -> Engine:
    """An engine that can make about that many ``runs`` of the likes of ``cells``."""
    one_of("engine", name, ENGINES)
    count = loky.cpu_count() if workers is None else whole("workers", workers, most=_MOST_WORKERS)
    if name == "processes":
        return Processes(count)
    if name == "threads" or count == 1 or is_interpreted() or any(map(_compiles_here, cells)):
        return Threads(count)
    sources = [*{cell.place.source for cell in cells if not cell.place.source.compiled}]
    return ThreadAndProcesses(count, sources, 0 if runs >= _MANY_RUNS else _WORTH_PROCESSES)


def _compiles_here(cell: Cell) -> bool:
    """The user's compiled parts are not cached, so each process would compile them anew."""
    own_environment = cell.place.source.compiled and bool(cell.user_code)
    return own_environment or USER_CODE in json.dumps(cell.description)


class Threads(Engine):
    def __init__(self, workers: int) -> None:
        self.workers, self._pool = workers, ThreadPoolExecutor(workers, "fewstep")
        self._stop = threading.Event()

    def capacity(self) -> int:
        return 2 * self.workers  # One in hand and one waiting, so that no worker is ever idle.

    def submit(self, batch: Batch) -> Future[list[Record]]:
        context = contextvars.copy_context()
        context.run(STOP.set, self._stop)
        return self._pool.submit(context.run, run_batch, batch)

    def close(self) -> None:
        self._stop.set()
        self._pool.shutdown(wait=False, cancel_futures=True)


class Processes(Engine):
    """Loky's processes, unlike the standard library's, never run the user's script again."""

    def __init__(self, workers: int) -> None:
        # Loky renews a worker that has grown, and warns of a leak. Compiling causes that.
        warnings.filterwarnings("ignore", "A worker (was restarted|stopped)", module="loky")
        self.workers, self._lifeline = workers, Pipe(duplex=False)
        self.pool = loky.ProcessPoolExecutor(
            workers, initializer=_become_worker, initargs=(self._lifeline[0],)
        )

    def capacity(self) -> int:
        return 2 * self.workers

    def submit(self, batch: Batch) -> Future[list[Record]]:
        return self.pool.submit(run_packed, packed(batch))  # type: ignore[no-any-return]

    def close(self) -> None:
        with self._lifeline[0], self._lifeline[1]:
            self.pool.shutdown(kill_workers=True)


class ThreadAndProcesses(Engine):
    """Starts at once on a thread, which processes join as soon as they are up.

    Threads alone would take turns at Gymnasium's steps, at compiling and at setting up short runs.
    """

    def __init__(self, workers: int, sources: Sequence[Source], delay: float) -> None:
        self.workers, self._sources, self._threads = workers, sources, Threads(workers)
        self._keeps_thread = workers <= _FED_WHILE_WORKING
        self._due = time.perf_counter() + delay
        self._processes: Processes | None = None
        self._opened: Future[int] = Future()
        self._on_thread: Future[list[Record]] | None = None
        self._start_if_due()

    def capacity(self) -> int:
        self._start_if_due()
        return 2 * self.workers - self._keeps_thread if self._opened.done() else 1

    def submit(self, batch: Batch) -> Future[list[Record]]:
        thread_is_free = self._keeps_thread and (self._on_thread is None or self._on_thread.done())
        processes_are_up = self._opened.done() and not self._opened.exception()
        if self._processes and processes_are_up and not thread_is_free:
            return self._processes.submit(batch)
        self._on_thread = self._threads.submit(batch)
        return self._on_thread

    def close(self) -> None:
        self._threads.close()
        if self._processes is not None:
            self._processes.close()

    def _start_if_due(self) -> None:
        if self._processes is None and time.perf_counter() >= self._due:
            self._processes = Processes(self.workers - self._keeps_thread)
            # This fails if the environments cannot travel, and the threads then do all the work.
            self._opened = self._processes.pool.submit(len, self._sources)


def packed(batch: Batch) -> bytes:
    return _sent(cloudpickle.dumps, batch)  # type: ignore[no-any-return]


def run_packed(pickled: bytes) -> list[Record]:
    """Run a batch that this study's own process has ``packed``."""
    return run_batch(_sent(cloudpickle.loads, pickled))


def _sent(convert: Callable[[Any], Any], batch: Any) -> Any:
    try:
        return convert(batch)
    except Exception as error:
        message = f"This study cannot be sent to another process ({error}). Use threads."
        raise SettingError(message) from error


def _become_worker(lifeline: Any) -> None:
    def die_with_parent() -> None:
        try:
            lifeline.recv_bytes()  # Nothing is ever sent: this ends when the parent does.
        except EOFError, OSError:
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.stdout = sys.stderr  # Standard output may be promised to --json.
    threadpool_limits(1)
    threading.Thread(target=die_with_parent, daemon=True).start()
