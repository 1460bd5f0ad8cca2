"""Angles that are observed as a cosine and a sine.

The cosine and the sine of a turning body change in a way that is hard to fit, and an imagined
trajectory would drift off their circle, to states that cannot exist. The angle itself changes
almost linearly, so the model predicts that.
"""

import itertools

import numpy as np

from fewstep.agents.batch.bulk import SINGLE, Reals

_SAMPLE, _TOLERANCE = 128, 3e-3
_DISTINCT = 12  # A dimension with fewer values could lie on an ellipse by accident.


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
