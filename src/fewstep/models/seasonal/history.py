"""A record of disturbances, in normal scores."""

from functools import lru_cache
from statistics import NormalDist

import numpy as np

from fewstep.core.arrays import Floats
from fewstep.core.interpolation import interpolation
from fewstep.models.seasonal.context import WIDEST_SCORE, ContextGrid, running_average

_FARTHEST = 4.0


@lru_cache(maxsize=8)
def normal_quantiles(parts: int) -> Floats:
    """Return the scores that cut the standard normal distribution into equal ``parts``."""
    return np.array([NormalDist().inv_cdf(part / parts) for part in range(1, parts)])


class Scores:
    """Maps one season's values to standard normal scores by rank, and back.

    This is the normal quantile transform, which assumes nothing about skew, zeros or signs.
    """

    def __init__(self, sample: Floats) -> None:
        self._sorted = np.sort(sample[np.isfinite(sample)])
        by_half_rank = normal_quantiles(2 * len(self._sorted))
        self._scores = by_half_rank[::2]
        self._distinct, repeats = np.unique(self._sorted, return_counts=True)
        self._shared_scores = by_half_rank[2 * np.cumsum(repeats) - repeats - 1]

    def score(self, values: Floats) -> Floats:
        return np.asarray(np.interp(values, self._distinct, self._shared_scores))

    def value(self, scores: Floats) -> Floats:
        return np.asarray(np.interp(scores, self._scores, self._sorted))

    def levels(self, count: int) -> Floats:
        """Return ``count`` values that span the sample, evenly spaced in score."""
        widest = min(WIDEST_SCORE, self._scores[-1]) if count > 1 else 0.0
        return self.value(np.linspace(-widest, widest, count))


class ExtendedScores(Scores):
    """Ranks that go on below the record, by the same factor for each unit of score as within it.

    A sample with a value that is not positive is left as it is.
    """

    def __init__(self, sample: Floats) -> None:
        super().__init__(sample)
        least, middle, lowest = self._sorted[0], np.median(self._sorted), self._scores[0]
        if 0 < least < middle and lowest > -_FARTHEST:
            scores = np.linspace(-_FARTHEST, lowest, 5, endpoint=False)
            values = middle * (least / middle) ** (scores / lowest)
            self._sorted, self._distinct = (
                np.r_[values, self._sorted],
                np.r_[values, self._distinct],
            )
            self._scores = np.r_[scores, self._scores]
            self._shared_scores = np.r_[scores, self._shared_scores]


class History:
    """A record of disturbances as pairs of a context and what came next, all in normal scores."""

    def __init__(
        self,
        record: Floats,
        first_season: int,
        seasons: int,
        memory: float,
        scores: type[Scores] = Scores,
        revised: Floats | None = None,
    ) -> None:
        """``revised`` takes the place of u after each step, and is NaN where that is unknown."""
        self.seasons, self.memory = seasons, memory
        season = (first_season + np.arange(len(record))) % seasons
        known = np.isfinite(record)
        means = np.array([record[known & (season == m)].mean() for m in range(seasons)])
        average = running_average(np.where(known, record, means[season]), memory, means.mean())

        told = known if revised is None else known & np.isfinite(revised)
        used = average if revised is None else revised
        self.disturbance_scores: list[Scores] = []
        self.average_scores: list[Scores] = []
        self._contexts = np.full((len(record), 2), np.nan)
        for m in range(seasons):
            steps = known & (season == m)
            self.disturbance_scores.append(scores(record[steps]))
            self.average_scores.append(scores(average[steps]))
            self._contexts[steps] = self.context_scores(m, record[steps], used[steps])
        followed = told[:-1] & known[1:]
        self._before = [np.flatnonzero(followed & (season[1:] == m)) for m in range(seasons)]

    def context_scores(self, season: int, disturbance: Floats, average: Floats) -> Floats:
        """Return the scores of contexts at the end of ``season``, one row each."""
        q, u = np.broadcast_arrays(disturbance, average)
        scores = self.disturbance_scores[season].score(q), self.average_scores[season].score(u)
        return np.stack(scores, axis=-1).reshape(-1, 2)

    def pairs(self, season: int) -> tuple[Floats, Floats]:
        """Return each recorded context at the start of ``season``, and the q that followed."""
        before = self._before[season]
        return self._contexts[before], self._contexts[before + 1, 0]

    def moves(self, grid: ContextGrid) -> Floats:
        """Return P[m, i, k, j], the chance that a revised u goes from node i to j under level k.

        Its next score is a regression on its last one and on that of q, with a normal error.
        """
        tables, errors = [], normal_quantiles(30)[::2]
        for m, before in enumerate(self._before):
            rows = np.column_stack([self._contexts[before, 1], self._contexts[before + 1]])
            rows = rows[np.isfinite(rows[:, 2])]
            weights = np.linalg.lstsq(rows[:, :2], rows[:, 2])[0]
            last = self.average_scores[m - 1].score(grid.averages[m - 1])
            level = self.disturbance_scores[m].score(grid.levels[m])
            expected = weights[0] * last[:, None, None] + weights[1] * level[:, None]
            scores = expected + np.std(rows[:, 2] - rows[:, :2] @ weights) * errors
            shares = interpolation([grid.averages[m]], [self.average_scores[m].value(scores)])
            tables.append(shares.toarray().reshape(*scores.shape, -1).mean(axis=2))
        return np.array(tables)

    def grid(self, levels: int, averages: int) -> ContextGrid:
        """Return a grid of ``levels`` by ``averages`` contexts that spans the record."""
        q = np.array([scores.levels(levels) for scores in self.disturbance_scores])
        u = np.array([scores.levels(averages) for scores in self.average_scores])
        usual = np.array([self.usual_averages(m, q[m]) for m in range(self.seasons)])
        return ContextGrid(q, u, usual, self.memory)

    def usual_averages(self, season: int, disturbances: Floats) -> Floats:
        """Return the u that usually goes with each q, at the end of ``season``."""
        last, average = self.pairs((season + 1) % self.seasons)[0].T
        slope = last @ average / (last @ last + 1e-9)
        scores = self.disturbance_scores[season].score(disturbances)
        return self.average_scores[season].value(slope * scores)
