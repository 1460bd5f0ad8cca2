"""What the past says about the next disturbance, and the grid on which a policy tabulates it."""

from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from fewstep.core.arrays import Floats, Ints

_WIDEST_SCORE = 2.5


@lru_cache(maxsize=8)
def normal_quantiles(parts: int) -> Floats:
    """Return the scores that cut the standard normal distribution into equal ``parts``."""
    return np.array([NormalDist().inv_cdf(part / parts) for part in range(1, parts)])


class Scores:
    """Maps one season's values to standard normal scores by rank, and back.

    Ranks make no assumption about skew, zeros or negative values.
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


def running_average(disturbances: Floats, memory: float, start: float) -> Floats:
    """Return u after each disturbance, where u <- u + (q - u) / memory.

    >>> running_average(np.array([4.0, 0.0]), memory=2, start=0)
    array([2., 1.])
    """
    averages, average = np.empty(len(disturbances)), start
    for step, disturbance in enumerate(disturbances.tolist()):
        averages[step] = average = average + (disturbance - average) / memory
    return averages


class Contexts(NamedTuple):
    """What is known at each of several steps."""

    season: Ints
    latest: Floats
    """The step's own q if that is observed, or else the one before."""
    average: Floats
    """The u before the step."""


@dataclass(frozen=True)
class ContextGrid:
    """The contexts at which a policy is tabulated. Row m describes the end of season m."""

    levels: Floats
    """Values of q, by season."""
    averages: Floats
    """Values of u, by season."""
    usual_averages: Floats
    """The u that usually goes with each of ``levels``."""
    memory: float

    def usual_average(self, season: int, disturbance: float) -> float:
        """Return the usual u at the end of ``season``, for when only its q is known."""
        return float(np.interp(disturbance, self.levels[season], self.usual_averages[season]))

    def axes(self, season: int, observed: bool) -> tuple[Floats, Floats]:
        """Return the nodes of the average and of the latest known q, as ``season`` starts."""
        return self.averages[season - 1], self.levels[season if observed else season - 1]

    def after(self, record: Floats, first_season: int) -> float:
        """Return u at the end of a record."""
        return float(self.along(np.append(record, np.nan), first_season, False).average[-1])

    def along(self, record: Floats, first_season: int, observed: bool) -> Contexts:
        """Return what is known at each step of a record, but for its first step."""
        first = self.usual_average(first_season, record[0])
        average = np.append(first, running_average(record[1:-1], self.memory, first))
        season = (first_season + np.arange(1, len(record))) % len(self.levels)
        return Contexts(season, record[1:] if observed else record[:-1], average)


class History:
    """A record of disturbances as pairs of a context and what came next, all in normal scores."""

    def __init__(self, record: Floats, first_season: int, seasons: int, memory: float) -> None:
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
            self.disturbance_scores.append(Scores(record[steps]))
            self.average_scores.append(Scores(average[steps]))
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
        usual = np.empty_like(q)
        for m in range(self.seasons):
            last, average = self.pairs((m + 1) % self.seasons)[0].T
            slope = last @ average / (last @ last + 1e-9)
            usual[m] = self.average_scores[m].value(slope * self.disturbance_scores[m].score(q[m]))
        return ContextGrid(q, u, usual, self.memory)
