"""Readings that hold still and now and then jump, as a set point does.

A least-squares model takes such jumps for outliers. Left out, they would take with them all the
cost of following them, and any policy would look far better than the log.
"""

from typing import Any

import numpy as np

from fewstep.core.arrays import Flags, Floats, Ints
from fewstep.core.model import Model
from fewstep.core.rows import Transitions

_HELD = 0.85  # of the steps
_JUMP = 0.15  # of the range. Smaller changes are those of a coarse sensor.
_DRAWS = 4


class SetPoints:
    """A model in which they jump as often as in these steps, to the values that they took there."""

    @staticmethod
    def among(steps: Transitions) -> Flags:
        changes = np.abs(steps.successors - steps.states)[~steps.terminated].T
        return np.array(
            [
                np.count_nonzero(own) <= (1 - _HELD) * len(own)
                and own.any()
                and np.median(own[own > 0]) > _JUMP * span
                for own, span in zip(changes, np.ptp(steps.states, axis=0), strict=True)
            ]
        )

    def __init__(self, model: Model, steps: Transitions, held: Flags) -> None:
        self._model = model
        going = ~(steps.terminated | steps.truncated)
        self._columns, self._count = np.flatnonzero(held), max(int(going.sum()), 1)
        self._jumps = []
        for at in self._columns:
            jumps = going & (steps.successors[:, at] != steps.states[:, at])
            self._jumps.append(np.append(steps.states[jumps, at], steps.successors[jumps, at]))

    def disturbance(self, states: Floats, rng: np.random.Generator) -> tuple[Any, Floats]:
        """The inner model's, and where each set point will stand."""
        before = states[:, self._columns]
        after = before.copy()
        for at, values in enumerate(self._jumps):
            jumping = np.flatnonzero(rng.random(len(states)) < len(values) / 2 / self._count)
            for _ in range(_DRAWS):  # A draw of the present value is no jump.
                after[jumping, at] = rng.choice(values, len(jumping))
                jumping = jumping[after[jumping, at] == before[jumping, at]]
        return self._model.disturbance(states, rng), after

    def outcome(self, states: Floats, actions: Ints, disturbance: Any) -> tuple[Floats, Any, Any]:
        successors, rewards, termination = self._model.outcome(states, actions, disturbance[0])
        successors[:, self._columns] = disturbance[1]
        return successors, rewards, termination
