"""Angles that are observed as a cosine and a sine.

An imagined trajectory would drift off their circle, to states that cannot exist and that the model
has never seen, and a planner finds and exploits those. So it is put back on at every step.
"""

import itertools

import numpy as np

from fewstep.agents.batch.basis import SINGLE
from fewstep.agents.batch.regression import Reals

_SAMPLE, _DISTINCT, _TOLERANCE = 128, 12, 3e-3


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
        self._centres, self._radii = (np.array(v, SINGLE).reshape(-1, 2) for v in (centres, radii))

    def project(self, points: Reals) -> None:
        """Move the points onto the circles, in place."""
        for (i, j), (a, b), (width, height) in zip(
            self.pairs, self._centres, self._radii, strict=True
        ):
            x, y = points[:, i] - a, points[:, j] - b
            length = np.sqrt(np.square(x / width) + np.square(y / height) + 1e-12)
            points[:, i], points[:, j] = a + x / length, b + y / length
