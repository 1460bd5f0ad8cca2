"""Readings that hold still and now and then jump, as a set point does, outside a replay.

A least-squares model takes such jumps for outliers. Left out, they would take with them all the
cost of following them, and any policy would look far better than the log.
"""

from typing import Any

import numpy as np

from fewstep.core.arrays import Flags, Floats, Ints
from fewstep.core.log import HELD, thinned
from fewstep.core.model import Model
from fewstep.core.rows import Transitions
from fewstep.models.explaining import explains, fitted, standard

_JUMP = 0.15  # of the range
_ROWS, _NEAREST = 20_000, 3


class SetPoints:
    """A model in which they jump as often as in these steps, as they did from like values."""

    @staticmethod
    def among(steps: Transitions) -> Flags:
        """Small jumps may be those of a coarse sensor, but then the other columns foretell them."""
        steps = steps.take(thinned(np.flatnonzero(~steps.terminated), _ROWS))
        columns, found = standard(np.column_stack([steps.states, steps.actions])), []
        for at, change in enumerate((steps.successors - steps.states).T):
            if not 0 < np.count_nonzero(change) <= (1 - HELD) * len(change):
                found.append(False)
                continue
            both = np.hstack([np.delete(columns, at, axis=1), standard(change[:, None])])
            both -= fitted(columns[:, [at]], both)
            is_large = np.median(np.abs(change[change != 0])) > _JUMP * np.ptp(steps.states[:, at])
            found.append(is_large or not explains(both[:, :-1], both[:, -1], 0, 0))
        return np.array(found)

    def __init__(self, model: Model, steps: Transitions, held: Flags) -> None:
        self._model = model
        going = ~(steps.terminated | steps.truncated)
        self._columns, self._count = np.flatnonzero(held), max(int(going.sum()), 1)
        self._jumps = []
        for at in self._columns:
            jumps = going & (steps.successors[:, at] != steps.states[:, at])
            ends = np.array([steps.states[jumps, at], steps.successors[jumps, at]])
            self._jumps.append(ends[:, np.argsort(ends[0])])

    def disturbance(self, states: Floats, rng: np.random.Generator) -> tuple[Any, Floats]:
        """The inner model's, and where each set point will stand."""
        after = states[:, self._columns]
        for at, (starts, ends) in enumerate(self._jumps):
            jumping = np.flatnonzero(rng.random(len(states)) < len(starts) / self._count)
            present = after[jumping, at]
            slack = 1e-5 * np.abs(starts).max(initial=0)
            first, last = np.searchsorted(starts, [present - slack, present + slack])
            reach = np.where(last - first > 1, 0, _NEAREST)
            drawn = rng.integers(np.maximum(first - reach, 0), np.minimum(last + reach, len(ends)))
            after[jumping, at] = ends[drawn]
        return self._model.disturbance(states, rng), after

    def outcome(self, states: Floats, actions: Ints, disturbance: Any) -> tuple[Floats, Any, Any]:
        successors, rewards, termination = self._model.outcome(states, actions, disturbance[0])
        successors[:, self._columns] = disturbance[1]
        return successors, rewards, termination
