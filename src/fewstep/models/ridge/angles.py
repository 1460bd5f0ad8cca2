"""Angles, which no smooth fit can follow as they are observed.

The cosine and the sine of a turning body change in a way that is hard to fit, and a rollout would
drift off their circle, to states that cannot exist. A wrapped angle jumps from one end of its range
to the other. In both cases the angle itself changes almost linearly, so the model predicts that.
"""

import itertools

import numpy as np

from fewstep.core.arrays import Reals
from fewstep.core.bulk import SINGLE

_SAMPLE, _TOLERANCE = 128, 3e-3
_DISTINCT = 12  # A dimension with fewer values could lie on an ellipse by accident.
_SPAN = 2.0  # of the frame, which for such an angle is very nearly one turn
_JUMP, _STRIDE = 0.75 * _SPAN, 0.3 * _SPAN


class Circles:
    """The pairs of dimensions whose points all lie on one upright ellipse."""

    def __init__(self, points: Reals) -> None:
        sample = points[:: max(1, len(points) // _SAMPLE)].astype(float).T
        varied = [d for d, values in enumerate(sample) if len(np.unique(values)) >= _DISTINCT]
        found: list[tuple[int, int]] = []
        centres, radii = [], []
        for i, j in itertools.combinations(varied, 2):
            x, y = sample[i], sample[j]
            terms = np.array([x * x, y * y, x, y, np.ones(len(x))])
            misfit, conics = np.linalg.eigh(terms @ terms.T / len(x))
            squares, lines, constant = conics[:2, 0], conics[2:4, 0], conics[4, 0]
            only = misfit[0] < _TOLERANCE**2 < misfit[1] / 25
            if only and squares.prod() > 0 and not {i, j} & set(itertools.chain(*found)):
                centre = -lines / (2 * squares)
                found.append((i, j))
                centres.append(centre)
                radii.append(np.sqrt((squares @ centre**2 - constant) / squares))
        self.pairs = np.array(found, np.int64).reshape(-1, 2)
        self._centres, self._radii = (
            np.array(values, SINGLE).reshape(-1, 2).T[:, :, None] for values in (centres, radii)
        )

    def changes(self, points: Reals, successors: Reals) -> Reals:
        """The differences. The first of each pair holds the turn instead, and the second zero."""
        changes: Reals = successors - points
        (x, y), (u, v) = self._offsets(points), self._offsets(successors)
        changes.T[self.pairs[:, 0]] = np.arctan2(x * v - y * u, x * u + y * v)
        changes.T[self.pairs[:, 1]] = 0
        return changes

    def moved(self, points: Reals, changes: Reals) -> Reals:
        """The inverse of :meth:`changes`."""
        successors: Reals = points + changes
        if len(self.pairs):
            (x, y), turns = self._offsets(points), changes.T[self.pairs[:, 0]]
            cos, sin = np.cos(turns), np.sin(turns)
            turned = np.array([x * cos - y * sin, x * sin + y * cos]) / np.sqrt(
                x * x + y * y + 1e-12
            )
            successors.T[self.pairs.T] = self._centres + self._radii * turned
        return successors

    def _offsets(self, points: Reals) -> Reals:
        """The cosines and the sines, by pair and point."""
        return np.asarray((points.T[self.pairs.T] - self._centres) / self._radii)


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
