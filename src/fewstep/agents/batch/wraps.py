"""Angles that are observed wrapped, so that they jump from one end of their range to the other.

No smooth fit can follow that jump. The model predicts the change without it, and wraps the result.
"""

import numpy as np

from fewstep.agents.batch.bulk import Reals

_SPAN = 2.0  # of the frame, which for such an angle is very nearly one turn
_JUMP, _STRIDE = 0.75 * _SPAN, 0.3 * _SPAN


class Wraps:
    """The dimensions whose every change is either a short stride or nearly the whole range."""

    def __init__(self, changes: Reals) -> None:
        sizes = np.abs(changes)
        jumps, strides = sizes > _JUMP, (sizes > 0) & (sizes < _STRIDE)
        apart = (jumps | strides | (sizes == 0)).all(axis=0)
        # A level that is refilled or a clock that is reset jumps too, but only ever one way.
        both_ways = (changes > _JUMP).any(axis=0) & (changes < -_JUMP).any(axis=0)
        self.dimensions = np.flatnonzero(apart & both_ways & (strides.mean(axis=0) > 0.5))

    def wrap(self, values: Reals) -> Reals:
        """Bring those dimensions of points, or of changes, within half a turn of zero, in place."""
        for column in (values[:, d] for d in self.dimensions):
            column -= _SPAN * np.rint(column / _SPAN)
        return values
