"""Keeping every real transition, for a log."""

from typing import NamedTuple, Protocol

import numpy as np

from fewstep.core import limits
from fewstep.core.arrays import Floats, Ints, State, check_saved
from fewstep.core.jit import part
from fewstep.core.rows import empty_rows, write_row
from fewstep.core.task import Transition


class Recorder(Protocol):
    def record(self, step: Transition) -> None: ...

    def ready(self, t: int) -> bool: ...


@part
class NoRecord(NamedTuple):
    def record(self, step: Transition) -> None:
        pass

    def ready(self, t: int) -> bool:
        return True


@part(saved=["rows", "used"], grows=["rows"])
class Record(NamedTuple):
    rows: Floats
    used: Ints

    def record(self, step: Transition) -> None:
        write_row(self.rows[self.used[0]], step)
        self.used[0] += 1

    def ready(self, t: int) -> bool:
        return bool(self.used[0] < len(self.rows))

    def serviced(self, t: int) -> "Record":
        limits.refuse_past(limits.RECORDED_NUMBERS, self.rows.size, "numbers in a recording")
        return Record(np.concatenate([self.rows, np.zeros_like(self.rows)]), self.used)

    def check(self) -> None:
        check_saved(0 <= self.used[0] <= len(self.rows), "recording")


def new_record(like: State) -> Record:
    return Record(empty_rows(1024, like), np.zeros(1, np.int64))
