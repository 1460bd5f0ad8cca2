"""Readings that hold still and now and then jump, as a set point does.

A least-squares model takes such jumps for outliers. Left out, they would take with them all the
cost of following them, and any policy would look far better than the log.
"""

import numpy as np

from fewstep.core.arrays import Flags, Floats
from fewstep.core.rows import Columns

_HELD = 0.85  # of the steps
_JUMP = 0.15  # of the range. Smaller changes are those of a coarse sensor.
_DRAWS = 4


class SetPoints:
    """They jump as often as they did in these steps, to the values that they jumped to there."""

    @staticmethod
    def among(steps: Columns) -> Flags:
        changes = np.abs(steps.successors - steps.states)[~steps.terminated].T
        return np.array(
            [
                np.count_nonzero(own) <= (1 - _HELD) * len(own)
                and own.any()
                and np.median(own[own > 0]) > _JUMP * span
                for own, span in zip(changes, np.ptp(steps.states, axis=0), strict=True)
            ]
        )

    def __init__(self, steps: Columns, held: Flags) -> None:
        going = ~(steps.terminated | steps.truncated)
        self._columns, self._count = np.flatnonzero(held), max(np.count_nonzero(going), 1)
        self._jumps = []
        for at in self._columns:
            jumps = going & (steps.successors[:, at] != steps.states[:, at])
            self._jumps.append(np.append(steps.states[jumps, at], steps.successors[jumps, at]))

    def moved(self, states: Floats, successors: Floats, rng: np.random.Generator) -> Floats:
        """The ``successors``, with the set points put right in place."""
        for at, values in zip(self._columns, self._jumps, strict=True):
            successors[:, at] = states[:, at]
            jumping = np.flatnonzero(rng.random(len(states)) < len(values) / 2 / self._count)
            for _ in range(_DRAWS):  # A draw of the present value is no jump.
                successors[jumping, at] = rng.choice(values, len(jumping))
                jumping = jumping[successors[jumping, at] == states[jumping, at]]
        return successors
