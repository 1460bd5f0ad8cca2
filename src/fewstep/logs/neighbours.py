"""Distances between observations, in units of the log's own spread."""

import numpy as np

from fewstep.core.arrays import Floats, Ints

_PIECE = 512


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


def thinned(rows: Ints, most: int) -> Ints:
    """At most this many of ``rows``, always the same ones."""
    if len(rows) <= most:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
