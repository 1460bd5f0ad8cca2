"""Feeding an engine the runs that are not stored yet, and storing each as it ends."""

import json
import re
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, Future, wait
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from fewstep.core.errors import FewstepError
from fewstep.experiments.cells import Cell
from fewstep.experiments.engines import Engine, engine_for
from fewstep.experiments.progress import Tally, tally_shown
from fewstep.experiments.store import Store
from fewstep.experiments.trial import Batch, Record

_BATCH_SECONDS = 0.1  # Runs shorter than this travel together.
_POLL_SECONDS = 0.05
_NUMBER = re.compile(r"(?<=[ \[])-?\d[\d.e+-]*")


class Runner:
    def __init__(self, engine: Engine, store: Store, tally: Tally) -> None:
        self._engine, self._store, self.tally = engine, store, tally

    def records(
        self, cells: Sequence[Cell], seeds: Sequence[int], stage: str
    ) -> list[list[Record]]:
        """For each cell, the record of each seed."""
        distinct = {cell.key: cell for cell in cells}
        found = {key: self._store.find(key) for key in distinct}
        missing = [
            Batch(cell, [seed for seed in seeds if seed not in found[key]])
            for key, cell in distinct.items()
        ]
        left = sum(len(batch.seeds) for batch in missing)
        self.tally.begin(stage, left, reused=len(distinct) * len(seeds) - left)
        for finished in self._carry_out(_Queue(missing)):
            self._store.add(finished)
            for (cell, done), records in finished:
                found[cell.key].update(zip(done, records, strict=True))
                self.tally.add(records)
        return [[found[cell.key][seed] for seed in seeds] for cell in cells]

    def _carry_out(self, queue: "_Queue") -> Iterator[list[tuple[Batch, list[Record]]]]:
        running: dict[Future[list[Record]], Batch] = {}
        while queue or running:
            capacity = self._engine.capacity()
            while queue and len(running) < capacity:
                batch = queue.take()
                running[self._engine.submit(batch)] = batch
            done = wait(running, _POLL_SECONDS, FIRST_COMPLETED).done
            failed = [future for future in done if future.cancelled() or future.exception()]
            finished = [(running.pop(future), future.result()) for future in done - set(failed)]
            for batch, records in finished:
                queue.learn_pace(batch.cell, records)
            if finished:
                yield finished
            for future in failed:
                _raise_from(future, running[future])


def _raise_from(future: Future[Any], batch: Batch) -> None:
    try:
        future.result()
    except Exception as error:
        lost = isinstance(error, BrokenExecutor | CancelledError)
        if not (lost or type(error).__name__ == "KilledWorker"):
            raise
        raise FewstepError(
            f"A worker was lost while running {batch.cell}, perhaps for lack of memory. "
            "With an output folder, the finished runs are kept and the study can go on."
        ) from error


class _Queue:
    """One run of each composition goes first, so that workers compile different ones."""

    def __init__(self, missing: Sequence[Batch]) -> None:
        cells = [(cell, deque(seeds)) for cell, seeds in missing if seeds]
        firsts = {_NUMBER.sub("", _composition(cell)): (cell, seeds) for cell, seeds in cells}
        self._openers = deque(Batch(cell, [seeds.popleft()]) for cell, seeds in firsts.values())
        self._cells = deque(pair for pair in cells if pair[1])
        self._seconds: dict[str, float] = {}

    def __bool__(self) -> bool:
        return bool(self._openers or self._cells)

    def take(self) -> Batch:
        if self._openers:
            return self._openers.popleft()
        cell, seeds = self._cells.popleft()
        fitting = int(_BATCH_SECONDS / self._seconds.get(cell.key, _BATCH_SECONDS))
        batch = Batch(cell, [seeds.popleft() for _ in range(max(1, min(fitting, len(seeds))))])
        if seeds:
            self._cells.append((cell, seeds))
        return batch

    def learn_pace(self, cell: Cell, records: Sequence[Record]) -> None:
        spent = sum(record.training_seconds + record.testing_seconds for record in records)
        self._seconds[cell.key] = max(spent / len(records), 1e-4)


def _composition(cell: Cell) -> str:
    return json.dumps(cell.description)


@contextmanager
def runner_for(
    cells: Sequence[Cell],
    folder: Path | None,
    *,
    workers: int | None,
    scheduler: Any,
    progress: bool,
    engine: str = "auto",
    fresh: bool = False,
) -> Iterator[Runner]:
    with (
        closing(Store(folder)) as store,
        engine_for(cells, engine, workers, scheduler) as started,
        tally_shown(progress) as tally,
    ):
        if fresh:
            store.forget()
        yield Runner(started, store, tally)
