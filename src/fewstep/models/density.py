"""How densely the data cover the places that they have reached."""

import numpy as np

from fewstep.core.arrays import Floats, Reals
from fewstep.core.bulk import SINGLE
from fewstep.features.placed import metric_for, spread_out

_CELLS, _CANDIDATES = 128, 4096


class Density:
    """Counts of visits to cells that cover the data, smoothed into a count for any point."""

    def __init__(self, points: Reals, relevance: Reals, rng: np.random.Generator) -> None:
        sample = points[rng.permutation(len(points))[:_CANDIDATES]]
        self._metric = metric_for(relevance, sample).astype(SINGLE)
        places = sample @ self._metric
        picked, gaps = spread_out(places, _CELLS, np.ones(len(places), SINGLE))
        self._centres, self._sharpness = places[picked], SINGLE(1 / (2 * gaps[-1]) ** 2)
        cells = self._squared_gaps(points).argmin(axis=1)
        self._counts = np.bincount(cells, minlength=len(picked)).astype(SINGLE)
        self.rarity: Floats = 1 / self._counts[cells].astype(float)
        """For each row, one over the number of rows in its cell."""

    def _squared_gaps(self, points: Reals) -> Reals:
        places = points @ self._metric
        gaps: Reals = places @ (-2 * self._centres.T)
        gaps += np.square(self._centres).sum(axis=1)
        gaps += np.square(places).sum(axis=1)[:, None]
        return gaps

    def novelty(self, points: Reals, weights: Reals | float = 1.0) -> Reals:
        """A count-based reward for exploring (Bellemare et al., 2016).

        It averages zero, and so neither seeks nor shuns a termination.
        """
        exponents = np.maximum(-self._sharpness * self._squared_gaps(points), -20)
        novelty = weights / np.sqrt(1 + np.exp(exponents, out=exponents) @ self._counts)
        return np.asarray(novelty / novelty.mean() - 1)
