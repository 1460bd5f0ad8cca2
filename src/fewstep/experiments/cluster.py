"""Running batches on a Dask cluster, which also runs again whatever a lost worker held."""

import functools
import math
import time
import warnings
from collections.abc import Iterator, Mapping
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager, suppress
from typing import Any

from threadpoolctl import threadpool_limits

from fewstep.core.errors import FewstepError, SettingError
from fewstep.experiments.engines import WHAT_IS_KEPT, Engine, packed, run_packed
from fewstep.experiments.fingerprints import versions
from fewstep.experiments.trial import Batch, Record

_RECOUNT = 1.0  # seconds between counts of the workers, which may come and go
_PATIENCE = 10.0  # seconds to wait for the scheduler to answer
_WORKER_WAIT = 20.0  # seconds to wait for a worker, unless the cluster has asked for one


class Cluster(Engine):
    """``scheduler`` is an address, or a ``distributed.Client``, which is then left open."""

    def __init__(self, scheduler: Any) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise SettingError("A cluster needs Dask: pip install 'fewstep[cluster]'.") from None
        self._ours = not isinstance(scheduler, Client)
        self._client: Any = scheduler
        try:
            if self._ours:
                self._client = Client(scheduler, timeout=_PATIENCE, set_as_default=False)  # type: ignore[no-untyped-call]
        except (OSError, ValueError, TypeError) as error:
            raise SettingError(f"Cannot reach a Dask scheduler at {scheduler}: {error}") from error
        self._executor = self._client.get_executor(pure=False)
        self._address = self._client.scheduler.address if self._client.scheduler else scheduler
        self._lost = False
        self._threads, self._counted, self._last_with_workers = 0, -math.inf, time.monotonic()
        self.workers = max(self._count_threads(), 1)

    def capacity(self) -> int:
        if time.monotonic() - self._counted > _RECOUNT:
            self._threads, self._counted = self._count_threads(), time.monotonic()
            self._check_workers()
        return 2 * max(self._threads, 1)

    def submit(self, batch: Batch) -> Future[list[Record]]:
        pickled = packed(batch)
        with self._connected():
            return self._executor.submit(_run_remotely, pickled, versions())  # type: ignore[no-any-return]

    def loss(self, error: Exception) -> str | None:
        self._count_threads()  # A lost scheduler cancels every batch.
        if type(error).__name__ == "KilledWorker":
            return "every worker that took it died, perhaps for lack of memory"
        return "the cluster cancelled the run" if isinstance(error, CancelledError) else None

    def close(self) -> None:
        with suppress(OSError):  # A scheduler that has gone cannot be told.
            if self._ours:
                self._client.close(timeout=_RECOUNT)
            elif not self._lost:
                self._executor.shutdown(wait=False)

    def _check_workers(self) -> None:
        if not self._threads:
            warnings.warn(f"The Dask scheduler at {self._address} has no workers.", stacklevel=1)
        # A batch system's queue may hold the workers that a cluster has asked for, for hours.
        if self._threads or getattr(self._client.cluster, "plan", None):
            self._last_with_workers = self._counted
        elif self._counted - self._last_with_workers > _WORKER_WAIT:
            raise FewstepError(
                f"The Dask scheduler at {self._address} has had no workers for {_WORKER_WAIT:g} "
                f"seconds. Start some with `dask worker {self._address}`. {WHAT_IS_KEPT}"
            )

    def _count_threads(self) -> int:
        with self._connected():
            return sum(self._client.nthreads(callback_timeout=_PATIENCE).values())

    @contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            if self._client.status != "running":
                raise ConnectionError(self._client.status)
            yield
        except Exception as error:
            self._lost = True
            raise FewstepError(
                f"The connection to the Dask scheduler at {self._address} was lost. {WHAT_IS_KEPT}"
            ) from error


def _run_remotely(pickled: bytes, expected: Mapping[str, str]) -> list[Record]:
    for name, own in versions().items():
        if own != expected[name] and name != "python":
            raise SettingError(
                f"A worker has {name} {own}, but this machine has {expected[name]}, so their "
                "results cannot be mixed. Install the same versions everywhere."
            )
    _hold_blas_to_one_thread()
    return run_packed(pickled)


@functools.cache
def _hold_blas_to_one_thread() -> None:
    threadpool_limits(1)
