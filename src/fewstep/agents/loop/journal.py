"""The steps that a loop's learner keeps, and who was in charge of each."""

import numpy as np

from fewstep.core.arrays import Floats
from fewstep.core.log import Log

OURS, BASELINE, ANOTHER = range(3)
TIME, OPENS, CHARGE, REWARD, _NUMBERS = range(5)
_REFERENCE, _LATEST, _ROOM = 2000, 4000, 2200


class Journal:
    """A row holds the columns named above, and then y, y', the action and the dither in it."""

    def __init__(self, readings: int, actuators: int) -> None:
        self._cuts = np.cumsum([_NUMBERS, readings, readings, actuators])
        # Unlike np.zeros, this takes its memory now, and not in the middle of a step.
        self._rows = np.full((_REFERENCE + _LATEST + _ROOM, self._cuts[-1] + actuators), 0.0)
        self._used = 0

    @property
    def rows(self) -> Floats:
        return self._rows[: self._used]

    def has_room(self) -> bool:
        return self._used < len(self._rows)

    def add(self, row: tuple[float, ...]) -> None:
        if self.has_room():
            self._rows[self._used] = row
            self._used += 1

    def hold(self, rows: Floats) -> None:
        self._rows[: len(rows)], self._used = rows, len(rows)

    def thin(self) -> None:
        """Keep the latest steps, and earlier ones of the controller that is to be beaten."""
        old, latest = np.split(self.rows, [max(self._used - _LATEST, 0)])
        by_priority = np.argsort(np.array([2, 0, 1])[old[:, CHARGE].astype(int)], stable=True)
        self.hold(np.vstack([old[np.sort(by_priority[:_REFERENCE])], latest]))

    @property
    def dither(self) -> Floats:
        return self.rows[:, self._cuts[-1] :]

    def log(self) -> Log:
        rows = self.rows
        _, readings, successors, actions, _ = np.hsplit(rows, self._cuts)
        opens = (rows[:, OPENS] > 0) | (np.diff(rows[:, TIME], prepend=-2) > 1)
        return Log.of_steps(readings, actions, rows[:, REWARD], successors, opens)
