"""The steps that a run keeps, in the order that they happened."""

from typing import NamedTuple

import numpy as np

from fewstep.core import limits
from fewstep.core.admissible import Admissible
from fewstep.core.arrays import Action, Flags, Floats, Ints, Reals, check_saved
from fewstep.core.jit import part
from fewstep.core.rows import Transitions, empty_rows, transitions_of, write_row
from fewstep.core.task import Task, Transition

EPISODE, STEP, IMAGINED = range(3)
_USED = 2  # in the cursor, which has no use for the third label
_MASKED_UP_TO = 256  # levels; with more, masks bind the real choices but are not kept


@part(saved=["rows", "labels", "forbidden", "cursor"], grows=["rows", "labels", "forbidden"])
class Buffer(NamedTuple):
    """A real row is labelled with its episode and its step in it, even once others are dropped.

    An imagined row has the labels of the real step that told about it.
    """

    action: Action  # an example
    rows: Floats
    labels: Ints
    forbidden: Flags  # the mask in the successor
    cursor: Ints  # the episode, its next step, and the rows used

    def begin(self) -> None:
        self.cursor[EPISODE] += self.cursor[STEP] > 0
        self.cursor[STEP] = 0

    def add(self, step: Transition, admissible: Admissible, imagined: bool) -> None:
        row = self.cursor[_USED]
        self.cursor[STEP] += not imagined
        if row < len(self.rows):
            write_row(self.rows[row], step)
            labels = self.labels[row]
            labels[EPISODE], labels[STEP] = self.cursor[EPISODE], self.cursor[STEP] - 1
            labels[IMAGINED] = imagined
            for level in range(self.forbidden.shape[1]):
                self.forbidden[row, level] = not admissible.allows(step.successor, level)
            self.cursor[_USED] += 1

    def size(self) -> int:
        return int(self.cursor[_USED])

    def room(self) -> int:
        return len(self.rows) - self.size()

    def ready(self, t: int) -> bool:
        return self.room() > 0

    # The rest is for Python only.

    def serviced(self, t: int) -> Buffer:
        limits.refuse_past(limits.RECORDED_NUMBERS, self.rows.size, "numbers in a recording")
        return self.keeping(slice(None), room=max(len(self.rows), 1024))

    def filled(self) -> tuple[Transitions, Ints, Flags]:
        """The transitions, their labels and their masks."""
        used = slice(self.size())
        return transitions_of(self.rows[used], self.action), self.labels[used], self.forbidden[used]

    def keeping(self, chosen: Reals | slice, room: int = 0) -> Buffer:
        """The ``chosen`` rows, and ``room`` for more."""
        arrays: tuple[Reals, ...] = self.rows, self.labels, self.forbidden
        kept = [array[: self.size()][chosen] for array in arrays]
        rows, labels, forbidden = (np.pad(array, ((0, room), (0, 0))) for array in kept)
        cursor = np.array([*self.cursor[:_USED], len(kept[0])])
        return Buffer(self.action, rows, labels, forbidden, cursor)

    def extended(self, steps: Transitions) -> Buffer:
        """With real ``steps`` added. They are consecutive, apart from where an episode ends."""
        starts = np.append(True, (steps.terminated | steps.truncated)[:-1])
        new, longer = slice(self.size(), None), self.keeping(slice(None), room=len(starts))
        longer.begin()
        longer.rows[new], longer.labels[new] = steps.rows(), labels_from(starts)
        longer.labels[new, EPISODE] += longer.cursor[EPISODE]
        longer.cursor[:] = longer.labels[-1, EPISODE] + 1, 0, len(longer.rows)
        return longer

    def check(self) -> None:
        same = len(self.rows) == len(self.labels) == len(self.forbidden)
        check_saved(same and 0 <= self.size() <= len(self.rows), "buffer")


def labels_from(starts: Flags) -> Ints:
    """The labels of consecutive real steps, given those that start an episode."""
    rows = np.arange(len(starts))
    steps = rows - np.maximum.accumulate(np.where(starts, rows, 0))
    return np.column_stack([np.cumsum(starts) - starts[:1], steps, np.zeros_like(rows)])


def empty_buffer(task: Task, *, masks: bool) -> Buffer:
    action, width = task.action_space.example, task.actions * masks
    forbidden = np.zeros((0, width if width <= _MASKED_UP_TO else 0), bool)
    rows, labels = empty_rows(0, task.observations.example, action), np.zeros((0, 3), np.int64)
    return Buffer(action, rows, labels, forbidden, np.zeros(3, np.int64))
