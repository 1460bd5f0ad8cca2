"""Distances between observations, in units of the log's own spread."""

import numpy as np

from fewstep.core.actions import nearest_among
from fewstep.core.arrays import Flags, Floats, Ints
from fewstep.core.log import thinned

_PIECE, _ASKED = 512, 1000
_REACH, _OVERSHOOT = 1.5, 0.03


class Neighbours:
    """Whitened, so that leaving a narrow band of operation counts as going far."""

    def __init__(self, points: Floats) -> None:
        self._middle, spread = points.mean(axis=0), points.std(axis=0)
        stretch = 1 / np.where(spread > 0, spread, np.inf)
        scaled = (points - self._middle) * stretch
        variances, axes = np.linalg.eigh(scaled.T @ scaled / len(points))
        self._whiten = stretch[:, None] * axes / np.sqrt(np.maximum(variances, 0.01))
        self._known = self._placed(points)

    def _placed(self, points: Floats) -> Floats:
        return np.asarray((points - self._middle) @ self._whiten, np.float32)

    def nearest(
        self, points: Floats, apart: tuple[Ints, Ints] | None = None
    ) -> tuple[Ints, Floats]:
        """Each point's nearest known one, and how far that is.

        ``apart`` gives the groups of the points and of the known ones. None is near its own group.
        """
        across, lengths = -2 * self._known.T, np.square(self._known).sum(axis=1)
        places, found = self._placed(points), np.zeros(len(points), np.int64)
        for first in range(0, len(points), _PIECE):
            piece = slice(first, first + _PIECE)
            gaps = places[piece] @ across
            gaps += lengths
            if apart is not None:
                gaps[apart[0][piece, None] == apart[1]] = np.inf
            found[piece] = gaps.argmin(axis=1)
        return found, np.linalg.norm(places - self._known[found], axis=1).astype(float)


class Region:
    """Where a log has been: about as near to its points as its own blocks are to each other."""

    def __init__(self, points: Floats, blocks: Ints, every: Floats) -> None:
        """``points`` are a sample of ``every`` point, whose range bounds the region."""
        self._neighbours, asked = Neighbours(points), thinned(np.arange(len(points)), _ASKED)
        _, gaps = self._neighbours.nearest(points[asked], (blocks[asked], blocks))
        self._reach = _REACH * np.quantile(gaps, 0.99) + 1e-6
        self._values = [np.unique(column) for column in points.T]
        self._slack = [np.median(np.diff(it)) / 2 if len(it) > 1 else 0 for it in self._values]
        margin = _OVERSHOOT * np.ptp(every, axis=0) + 1e-6 * np.abs(every).max(axis=0)
        self._low, self._high = every.min(axis=0) - margin, every.max(axis=0) + margin

    def outside(self, points: Floats) -> Flags:
        """Which of their numbers are past the logged range."""
        return np.asarray((points < self._low) | (points > self._high))

    def holds(self, points: Floats) -> Flags:
        # A model's readings fall between the values that a coarse sensor can show.
        shown = np.column_stack(list(map(nearest_among, self._values, points.T, strict=True)))
        shown = np.where(np.abs(shown - points) <= self._slack, shown, points)
        near = self._neighbours.nearest(shown)[1] <= self._reach
        return np.asarray(near & ~self.outside(points).any(axis=1))
