"""What an engine is, and how a batch travels to one that runs it in another process."""

from abc import ABC, abstractmethod
from concurrent.futures import BrokenExecutor, Future

import cloudpickle

from fewstep.core.errors import SettingError
from fewstep.experiments.trial import Batch, Record, run_batch

WHAT_IS_KEPT = "With an output folder, the finished runs are kept and the study can go on."


class Engine(ABC):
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


def packed(batch: Batch) -> bytes:
    try:
        return cloudpickle.dumps(batch)  # type: ignore[no-any-return]
    except Exception as error:
        raise _stays_here(error) from error


def run_packed(parcel: bytes) -> list[Record]:
    """Run a batch that this study's own process has ``packed``."""
    try:
        batch = cloudpickle.loads(parcel)
    except Exception as error:
        raise _stays_here(error) from error
    return run_batch(batch)


def _stays_here(error: Exception) -> SettingError:
    return SettingError(f"This study cannot be sent to another process ({error}). Use threads.")
