"""The transitions that a learner keeps."""

from typing import NamedTuple

import numpy as np

from fewstep.agents.batch.bulk import Reals
from fewstep.agents.batch.experience import Experience
from fewstep.core.admissible import Admissible
from fewstep.core.arrays import Flags, Floats, Ints, State, check_saved
from fewstep.core.jit import part
from fewstep.core.rows import columns_of, empty_rows, write_row
from fewstep.core.task import Transition

KEPT = 2**15
"""Rows that a refit works on. Past this many, those in crowded places are thinned."""
_MASKED_UP_TO = 256  # actions; with more, masks bind the real choices but not the imagined ones


@part(saved=["rows", "opening", "forbidden", "used"], grows=["rows", "opening", "forbidden"])
class Memory(NamedTuple):
    rows: Floats
    opening: Flags  # whether the row began an episode
    forbidden: Flags  # the mask in the successor
    used: Ints

    def add(self, step: Transition, opening: bool, admissible: Admissible) -> None:
        row = self.used[0]
        if row < len(self.rows):
            write_row(self.rows[row], step)
            self.opening[row] = opening
            for action in range(self.forbidden.shape[1]):
                self.forbidden[row, action] = not admissible.allows(step.successor, action)
            self.used[0] += 1

    def room(self) -> int:
        return int(len(self.rows) - self.used[0])

    def filled(self) -> tuple[Floats, Flags, Flags]:
        count = self.used[0]
        return self.rows[:count], self.opening[:count], self.forbidden[:count]

    def keeping(self, chosen: Ints | slice, room: int = 0) -> "Memory":
        """Python only: the ``chosen`` rows, and ``room`` for more."""
        return memory_of(*(array[chosen] for array in self.filled()), room=room)

    def thinned(self, rng: np.random.Generator) -> "Memory":
        """Python only: at most ``KEPT`` rows, chosen by place so that outcomes keep their odds."""
        if self.used[0] <= KEPT:
            return self
        return self.keeping(np.sort(Experience(self, rng).evenly(KEPT, rng)))

    def with_log(self, rows: Floats, rng: np.random.Generator) -> "Memory":
        """Python only: with consecutive transitions added."""
        columns, memory = columns_of(rows), self.keeping(slice(None))
        opening = np.concatenate([[True], (columns.terminated | columns.truncated)[:-1]])
        for first in range(0, len(rows), KEPT):
            piece = slice(first, first + KEPT)
            unmasked = np.zeros((len(rows[piece]), self.forbidden.shape[1]), bool)
            pairs = zip(memory[:3], (rows[piece], opening[piece], unmasked), strict=True)
            memory = memory_of(*map(np.concatenate, pairs)).thinned(rng)
        return memory

    def check(self) -> None:
        same = len(self.rows) == len(self.opening) == len(self.forbidden)
        check_saved(same and 0 <= self.used[0] <= len(self.rows), "memory")


def memory_of(*columns: Reals, room: int = 0) -> Memory:
    rows, opening, forbidden = (
        np.concatenate([column, np.zeros((room, *column.shape[1:]), column.dtype)])
        for column in columns
    )
    return Memory(rows, opening, forbidden, np.array([len(columns[0])]))


def empty_memory(like: State, actions: int) -> Memory:
    masks = np.zeros((0, actions if actions <= _MASKED_UP_TO else 0), bool)
    return memory_of(empty_rows(0, like), np.zeros(0, bool), masks)
