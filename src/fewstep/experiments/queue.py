"""Cutting a study's runs into batches."""

import json
import re
from collections import defaultdict, deque
from collections.abc import Sequence

from fewstep.experiments.cells import Cell
from fewstep.experiments.trial import BATCH_SECONDS, Batch, Record

WORTH_LANES = 2.0
"""Runs of one kind go together once they would take this many seconds alone, as compiling does."""

_STEP_SECONDS = {8: 2e-8, 4: 2e-7}  # roughly, by the number of lanes: a table's, and features'
_CHECKPOINT_SECONDS = 5e-5
_NUMBER = re.compile(r"(?<=[ \[])-?\d[\d.e+-]*")


class Queue:
    """One batch of each kind goes first, so that workers compile different things."""

    def __init__(self, missing: Sequence[Batch], workers: int) -> None:
        cells = [(cell, deque(seeds)) for cell, seeds, _ in missing if seeds]
        self._kinds = {cell.key: _kind(cell) for cell, _ in cells}
        self._seconds: dict[str, float] = {}
        runs, alone = sum(len(seeds) for _, seeds in cells), defaultdict[str, float](float)
        # An idle core loses more than lanes gain.
        able = [(cell, len(seeds)) for cell, seeds in cells if 1 < cell.lanes <= runs / workers]
        for cell, count in able:
            marks = cell.place.protocol.marks
            seconds = marks[-1] * _STEP_SECONDS[cell.lanes] + len(marks) * _CHECKPOINT_SECONDS
            alone[self._kinds[cell.key]] += count * seconds
        self._together = {c.key for c, _ in able if alone[self._kinds[c.key]] >= WORTH_LANES}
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
