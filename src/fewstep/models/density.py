"""How densely the data cover the places that they have reached."""

from typing import NamedTuple

import numpy as np

from fewstep.core.arrays import Array, Floats, Reals
from fewstep.core.bulk import SINGLE
from fewstep.features.placed import metric_for, spread_out

_CELLS, _CANDIDATES = 128, 4096


class Visits(NamedTuple):
    """Counts of visits to cells that cover the data. It takes NumPy's arrays and JAX's alike."""

    metric: Array
    centres: Array
    sharpness: Array
    counts: Array

    def squared_gaps(self, points: Array) -> Array:
        places = points @ self.metric
        gaps = places @ (-2 * self.centres.T)
        gaps += (self.centres**2).sum(axis=1)
        gaps += (places**2).sum(axis=-1, keepdims=True)
        return gaps

    def bonus(self, points: Array) -> Array:
        """A count-based reward for exploring (Bellemare et al., 2016), from 0 to 1."""
        xp = points.__array_namespace__()
        nearness = xp.exp(xp.maximum(-self.sharpness * self.squared_gaps(points), -20))
        return 1 / xp.sqrt(1 + nearness @ self.counts)


class Density:
    def __init__(self, points: Reals, relevance: Reals, rng: np.random.Generator) -> None:
        sample = points[rng.permutation(len(points))[:_CANDIDATES]]
        metric = metric_for(relevance, sample).astype(SINGLE)
        places = sample @ metric
        picked, gaps = spread_out(places, _CELLS, np.ones(len(places), SINGLE))
        # Spare cells repeat earlier ones and stay empty, so that no shape depends on the data.
        centres, sharpness = places[np.resize(picked, _CELLS)], SINGLE(1 / (2 * gaps[-1]) ** 2)
        empty = Visits(metric, centres, sharpness, None)
        cells = empty.squared_gaps(points)[:, : len(picked)].argmin(axis=1)
        self.visits = empty._replace(counts=np.bincount(cells, minlength=_CELLS).astype(SINGLE))
        self.rarity: Floats = 1 / self.visits.counts[cells].astype(float)
        """For each row, one over the number of rows in its cell."""

    def novelty(self, points: Reals, weights: Reals | float = 1.0) -> Reals:
        """The bonus, made to average zero, so that it neither seeks nor shuns a termination."""
        novelty = weights * self.visits.bonus(points)
        return np.asarray(novelty / novelty.mean() - 1)
