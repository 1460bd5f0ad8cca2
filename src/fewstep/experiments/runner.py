"""Feeding an engine the runs that are not stored yet, and storing each as it ends."""

import json
import re
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, Future, wait
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fewstep.core.errors import FewstepError
from fewstep.experiments.cells import Cell
from fewstep.experiments.engines import Engine, engine_for
from fewstep.experiments.store import Store
from fewstep.experiments.trial import BATCH_SECONDS, Batch, Record
from fewstep.training.progress import Show, progress_shown

_POLL_SECONDS, _LOG_SECONDS = 0.05, 10.0
_NUMBER = re.compile(r"(?<=[ \[])-?\d[\d.e+-]*")


@dataclass
class Tally:
    stage: str = ""
    planned: int = 0
    computed: int = 0
    reused: int = 0
    failed: int = 0

    def __str__(self) -> str:
        notes = {"kept from before": self.reused, "diverged": self.failed}
        extras = "".join(f", {count:,} {note}" for note, count in notes.items() if count)
        return f"{self.computed:,} of {self.planned:,} runs{extras}"


class Runner:
    def __init__(self, engine: Engine, store: Store, show: Show | None) -> None:
        self._engine, self._store, self._show, self.tally = engine, store, show, Tally()

    def records(
        self, cells: Sequence[Cell], seeds: Sequence[int], stage: str
    ) -> list[list[Record]]:
        """For each cell, the record of each seed."""
        distinct = {cell.key: cell for cell in cells}
        found = {key: self._store.find(cell) for key, cell in distinct.items()}
        missing = [
            Batch(cell, [seed for seed in seeds if seed not in found[key]])
            for key, cell in distinct.items()
        ]
        left = sum(len(batch.seeds) for batch in missing)
        self.tally.stage = stage
        self.tally.planned += left
        self.tally.reused += len(distinct) * len(seeds) - left
        self._count([])
        try:
            for batch, records in self._carry_out(_Queue(missing)):
                found[batch.cell.key].update(zip(batch.seeds, records, strict=True))
        finally:
            self._store.flush()
        return [[found[cell.key][seed] for seed in seeds] for cell in cells]

    def _count(self, records: Sequence[Record]) -> None:
        tally = self.tally
        tally.computed += len(records)
        tally.failed += sum(bool(record.failure) for record in records)
        if self._show is not None:
            self._show(tally.stage, tally.computed / max(tally.planned, 1), str(tally))

    def _carry_out(self, queue: "_Queue") -> Iterator[tuple[Batch, list[Record]]]:
        running: dict[Future[list[Record]], Batch] = {}
        while queue or running:
            capacity = self._engine.capacity()
            while queue and len(running) < capacity:
                batch = queue.take()
                running[self._engine.submit(batch)] = batch
            self._store.flush(if_due=True)
            done = wait(running, _POLL_SECONDS, FIRST_COMPLETED).done
            failed = {future for future in done if future.cancelled() or future.exception()}
            for future in done - failed:
                records = future.result()
                batch = queue.settle(running.pop(future), records)
                self._store.add(batch, records)
                self._count(records)
                yield batch, records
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
    """One run of each kind goes first, so that workers compile different things."""

    def __init__(self, missing: Sequence[Batch]) -> None:
        cells = [(cell, deque(seeds)) for cell, seeds in missing if seeds]
        self._kinds = {cell.key: _kind(cell) for cell, _ in cells}
        firsts = {self._kinds[cell.key]: (cell, seeds) for cell, seeds in cells}
        self._openers = deque(Batch(cell, [seeds.popleft()]) for cell, seeds in firsts.values())
        self._cells = deque(pair for pair in cells if pair[1])
        self._seconds: dict[str, float] = {}

    def __bool__(self) -> bool:
        return bool(self._openers or self._cells)

    def take(self) -> Batch:
        if self._openers:
            return self._openers.popleft()
        cell, seeds = self._cells[0]
        fitting = int(BATCH_SECONDS / self._seconds.get(self._kinds[cell.key], BATCH_SECONDS))
        batch = Batch(cell, [seeds.popleft() for _ in range(max(1, min(fitting, len(seeds))))])
        if not seeds:
            self._cells.popleft()
        return batch

    def settle(self, batch: Batch, records: Sequence[Record]) -> Batch:
        """Note how long such runs take, take back any not made, and return the part that was."""
        spent = sum(record.training_seconds + record.testing_seconds for record in records)
        self._seconds[self._kinds[batch.cell.key]] = max(spent / len(records), 1e-4)
        if left := batch.seeds[len(records) :]:
            self._cells.appendleft((batch.cell, deque(left)))
        return Batch(batch.cell, batch.seeds[: len(records)])


def _kind(cell: Cell) -> str:
    """Cells that differ only in numbers share their compiled code."""
    return _NUMBER.sub("", json.dumps(cell.description))


@contextmanager
def runner_for(
    cells: Sequence[Cell],
    runs: int,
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
        engine_for(cells, runs, engine, workers, scheduler) as started,
        progress_shown(_LOG_SECONDS) if progress else nullcontext() as show,
    ):
        if fresh:
            store.forget()
        yield Runner(started, store, show)
