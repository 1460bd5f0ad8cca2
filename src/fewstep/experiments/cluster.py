"""Running batches on a Dask cluster, which also runs again whatever a lost worker held."""

import functools
import time
from collections.abc import Mapping
from concurrent.futures import Future
from typing import Any

from threadpoolctl import threadpool_limits

from fewstep.core.errors import SettingError
from fewstep.experiments.engines import packed, run_packed
from fewstep.experiments.fingerprints import versions
from fewstep.experiments.trial import Batch, Record

_RECOUNT = 1.0  # seconds between counts of the workers, which may come and go


class Cluster:
    """``scheduler`` is an address, or a ``distributed.Client``, which is then left open."""

    def __init__(self, scheduler: Any) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise SettingError("A cluster needs Dask: pip install 'fewstep[cluster]'.") from None
        self._ours = not isinstance(scheduler, Client)
        try:
            self._client: Any = Client(scheduler, set_as_default=False) if self._ours else scheduler  # type: ignore[no-untyped-call]
        except (OSError, ValueError, TypeError) as error:
            raise SettingError(f"Cannot reach a Dask scheduler at {scheduler}: {error}") from error
        self._executor = self._client.get_executor(pure=False)
        self._threads, self._counted = 1, -_RECOUNT

    def capacity(self) -> int:
        if time.monotonic() - self._counted > _RECOUNT:
            self._threads, self._counted = sum(self._client.nthreads().values()), time.monotonic()
        return 2 * max(self._threads, 1)

    def submit(self, batch: Batch) -> Future[list[Record]]:
        return self._executor.submit(_run_remotely, packed(batch), versions())  # type: ignore[no-any-return]

    def close(self) -> None:
        self._executor.shutdown(wait=False)
        if self._ours:
            self._client.close()


def _run_remotely(parcel: bytes, expected: Mapping[str, str]) -> list[Record]:
    for name, own in versions().items():
        if own != expected[name] and name != "python":
            raise SettingError(
                f"A worker has {name} {own}, but this machine has {expected[name]}, so their "
                "results cannot be mixed. Install the same versions everywhere."
            )
    _hold_blas_to_one_thread()
    return run_packed(parcel)


@functools.cache
def _hold_blas_to_one_thread() -> None:
    threadpool_limits(1)
