"""Cutting a study's runs into batches."""

import json
import re
from collections import Counter, deque
from collections.abc import Sequence

from fewstep.experiments.cells import Cell
from fewstep.experiments.trial import BATCH_SECONDS, Batch, Record

WORTH_LANES = {8: 10**8, 4: 10**7}
"""By the number of lanes, the steps that take some two seconds without. Compiling takes as long."""

_NUMBER = re.compile(r"(?<=[ \[])-?\d[\d.e+-]*")


class Queue:
    """One batch of each kind goes first, so that workers compile different things."""

    def __init__(self, missing: Sequence[Batch], workers: int) -> None:
        cells = [(cell, deque(seeds)) for cell, seeds, _ in missing if seeds]
        self._kinds = {cell.key: _kind(cell) for cell, _ in cells}
        self._seconds: dict[str, float] = {}
        runs, steps = sum(len(seeds) for _, seeds in cells), Counter[str]()
        for cell, seeds in cells:
            steps[self._kinds[cell.key]] += len(seeds) * cell.place.protocol.marks[-1]
        self._together = {
            cell.key
            for cell, _ in cells
            if cell.lanes > 1
            and runs >= cell.lanes * workers  # An idle core loses more than lanes gain.
            and steps[self._kinds[cell.key]] >= WORTH_LANES[cell.lanes]
        }
        firsts = {self._kinds[cell.key]: (cell, seeds) for cell, seeds in cells}
        self._openers = deque(self._cut(*pair) for pair in firsts.values())
        self._cells = deque(pair for pair in cells if pair[1])

    def __bool__(self) -> bool:
        return bool(self._openers or self._cells)

    def take(self) -> Batch:
        if self._openers:
            return self._openers.popleft()
        cell, seeds = self._cells[0]
        batch = self._cut(cell, seeds)
        if not seeds:
            self._cells.popleft()
        return batch

    def settle(self, batch: Batch, records: Sequence[Record]) -> Batch:
        """Note how long such runs take, take back any not made, and return the part that was."""
        if records:
            spent = sum(record.training_seconds + record.testing_seconds for record in records)
            self._seconds[self._kinds[batch.cell.key]] = max(spent / len(records), 1e-4)
        else:
            self._together.discard(batch.cell.key)
        if left := batch.seeds[len(records) :]:
            self._cells.appendleft((batch.cell, deque(left)))
        return Batch(batch.cell, batch.seeds[: len(records)])

    def _cut(self, cell: Cell, seeds: deque[int]) -> Batch:
        fitting = int(BATCH_SECONDS / self._seconds.get(self._kinds[cell.key], BATCH_SECONDS))
        # Lanes that are half empty gain nothing.
        together = cell.key in self._together and 2 * len(seeds) > cell.lanes
        unit = cell.lanes if together else 1
        count = min(max(1, min(fitting, len(seeds)) // unit) * unit, len(seeds))
        return Batch(cell, [seeds.popleft() for _ in range(count)], together)


def _kind(cell: Cell) -> str:
    """Cells that differ only in numbers share their compiled code."""
    return _NUMBER.sub("", json.dumps(cell.description))
