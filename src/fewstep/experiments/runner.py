"""Feeding an engine the runs that are not stored yet, and storing each as it ends."""

from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from fewstep.core.errors import FewstepError, SettingError
from fewstep.experiments.cells import Cell
from fewstep.experiments.cluster import Cluster
from fewstep.experiments.engines import WHAT_IS_KEPT, Engine, local_engine
from fewstep.experiments.inputs import state_of
from fewstep.experiments.queue import Queue
from fewstep.experiments.store import Store
from fewstep.experiments.trial import Batch, Record
from fewstep.training.progress import Show, progress_shown

_POLL_SECONDS, _LOG_SECONDS = 0.05, 10.0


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
        self._confirmed = {""}  # The library's own code reads nothing.

    def records(
        self, cells: Sequence[Cell], seeds: Sequence[int], stage: str
    ) -> list[list[Record]]:
        """For each cell, the record of each seed."""
        distinct = {cell.key: cell for cell in cells}
        self.tally.stage = stage
        try:
            remade = self._confirm([*distinct.values()], seeds)
            found = {key: self._store.find(cell) for key, cell in distinct.items()}
            missing = [
                Batch(cell, [seed for seed in seeds if seed not in found[key]])
                for key, cell in distinct.items()
            ]
            left = remade + sum(len(batch.seeds) for batch in missing)
            self.tally.planned += left
            self.tally.reused += len(distinct) * len(seeds) - left
            self.tally.computed += remade
            self._count([])
            for batch, records in self._carry_out(Queue(missing, self._engine.workers)):
                self._store.add(batch, records)
                self._count(records)
                found[batch.cell.key].update(zip(batch.seeds, records, strict=True))
        finally:
            self._store.flush()
        return [[found[cell.key][seed] for seed in seeds] for cell in cells]

    def _confirm(self, cells: Sequence[Cell], seeds: Sequence[int]) -> int:
        """Discard the kept runs of the user's code unless they would come out the same today.

        The files that they read must be unchanged, and one of them is made again, to catch what
        no watch sees. Where that one differs it is kept as a new run, and those are counted.
        """
        codes = {cell.user_code for cell in cells} - self._confirmed
        if not codes:
            return 0
        self._confirmed |= codes
        stale = {
            code
            for code, name, state in self._store.inputs()
            if code in codes and state_of(name) != state
        }
        samples: dict[str, tuple[Batch, Record]] = {}
        for cell in cells:
            if cell.user_code in codes - stale and cell.user_code not in samples:
                kept = self._store.find(cell)
                for seed in [seed for seed in seeds if seed in kept][:1]:
                    samples[cell.user_code] = Batch(cell, [seed]), kept[seed]
        for code in codes - samples.keys():
            self._store.forget(code)
        remade = 0
        again = Queue([batch for batch, _ in samples.values()], self._engine.workers)
        for batch, (now,) in self._carry_out(again):
            then = samples[batch.cell.user_code][1]
            if not np.array_equal(now.curve, then.curve, equal_nan=True):
                self._store.forget(batch.cell.user_code)
                self._store.add(batch, [now])
                remade += 1
        self._store.flush()
        return remade

    def _count(self, records: Sequence[Record]) -> None:
        tally = self.tally
        tally.computed += len(records)
        tally.failed += sum(bool(record.failure) for record in records)
        if self._show is not None:
            self._show(tally.stage, tally.computed / max(tally.planned, 1), str(tally))

    def _carry_out(self, queue: Queue) -> Iterator[tuple[Batch, list[Record]]]:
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
                made = queue.settle(running.pop(future), records)
                if records:
                    yield made, records
            for future in failed:
                self._raise_from(future, running[future])

    def _raise_from(self, future: Future[Any], batch: Batch) -> None:
        try:
            future.result()
        except Exception as error:
            if (cause := self._engine.loss(error)) is None:
                raise
            raise FewstepError(f"While running {batch.cell}, {cause}. {WHAT_IS_KEPT}") from error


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
    def start_engine() -> Engine:
        if scheduler is None:
            return local_engine(cells, runs, engine, workers)
        if engine != "auto" or workers is not None:
            raise SettingError("A cluster has its own workers, so leave out workers and engine.")
        return Cluster(scheduler)

    with (
        closing(Store(folder)) as store,
        closing(start_engine()) as started,
        threadpool_limits(1),  # Sums in BLAS depend on how many threads share them.
        progress_shown(_LOG_SECONDS) if progress else nullcontext() as show,
    ):
        if fresh:
            store.forget()
        yield Runner(started, store, show)
