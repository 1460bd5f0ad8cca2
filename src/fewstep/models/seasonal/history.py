"""A record of disturbances, in normal scores."""

from functools import lru_cache
from statistics import NormalDist

import numpy as np

from fewstep.core.arrays import Floats
from fewstep.models.seasonal.context import ContextGrid, running_average

_WIDEST_SCORE, _FARTHEST = 2.5, 4.0
# As shares of a sample's mean. The shift keeps a trickle from ruling the logarithms.
_SHIFT, _MISFIT = 0.02, 0.1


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
        widest = min(_WIDEST_SCORE, self._scores[-1]) if count > 1 else 0.0
        return self.value(np.linspace(-widest, widest, count))


class LogNormalScores(Scores):
    """Scores by a log-normal distribution, which is smoother than ranks and goes beyond the record.

    Ranks remain for a sample that it does not suit: one with a value that is not positive, or
    whose mean it would miss.
    """

    def __init__(self, sample: Floats) -> None:
        super().__init__(sample)
        mean, self._suits = self._sorted.mean(), False
        if 0 < self._sorted[0] < self._sorted[-1]:
            self._shift = _SHIFT * mean
            logs = np.log(self._sorted + self._shift)
            self._centre, self._width = logs.mean(), logs.std()
            fitted = np.exp(self._centre + self._width**2 / 2) - self._shift
            self._suits = bool(self._width > 1e-9 and abs(fitted / mean - 1) < _MISFIT)

    def score(self, values: Floats) -> Floats:
        if not self._suits:
            return super().score(values)
        logs = np.log(np.maximum(values, 0) + self._shift)
        return np.asarray(np.clip((logs - self._centre) / self._width, -_FARTHEST, _FARTHEST))

    def value(self, scores: Floats) -> Floats:
        if not self._suits:
            return super().value(scores)
        logs = self._centre + self._width * np.clip(scores, -_FARTHEST, _FARTHEST)
        return np.asarray(np.maximum(np.exp(logs) - self._shift, self._sorted[0] / 2))


class History:
    """A record of disturbances as pairs of a context and what came next, all in normal scores."""

    def __init__(
        self,
        record: Floats,
        first_season: int,
        seasons: int,
        memory: float,
        scores: type[Scores] = Scores,
    ) -> None:
        self.seasons, self.memory = seasons, memory
        season = (first_season + np.arange(len(record))) % seasons
        known = np.isfinite(record)
        means = np.array([record[known & (season == m)].mean() for m in range(seasons)])
        average = running_average(np.where(known, record, means[season]), memory, means.mean())

        self.disturbance_scores: list[Scores] = []
        self.average_scores: list[Scores] = []
        self._contexts = np.full((len(record), 2), np.nan)
        for m in range(seasons):
            steps = known & (season == m)
            self.disturbance_scores.append(scores(record[steps]))
            self.average_scores.append(scores(average[steps]))
            self._contexts[steps] = self.context_scores(m, record[steps], average[steps])
        followed = known[:-1] & known[1:]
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
