"""What an outside signal, such as a forecast or the snowpack, adds to the context (q, u).

In each season, the inflow of the coming cycle is regressed on the scores of q, u and the signal.
That prediction is expressed as the u which is as wet, so a policy needs no further dimension.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fewstep.core.arrays import Floats, Ints
from fewstep.least_squares import Ridge
from fewstep.models.seasonal.context import ContextGrid, node_scores, on_nodes
from fewstep.models.seasonal.history import Scores

FEWEST_YEARS = 10
_NODES = 21
_DECAY = 0.95
# Left-out errors fall by about (t² - 2) / years, so this asks for a t of about 2.5.
_EVIDENCE = 4.0


@dataclass(frozen=True, eq=False)
class Predictor:
    grid: ContextGrid
    nodes: Floats
    """Values of the signal, by season, evenly spaced in score."""
    usual: Floats
    """By season, the weights of q and u that give the signal's expected score."""
    weights: Floats
    """By season, the weights of q, u and the signal's surprise, which give a standard score."""
    skill: float
    """The share of the coming inflow's unexplained variance that it explains in years left out."""
    years: float

    @property
    def is_useful(self) -> bool:
        return self.skill > _EVIDENCE / self.years

    @classmethod
    def fit(cls, grid: ContextGrid, record: Floats, first_season: int, signals: Floats) -> Self:
        """``signals`` are known as each step of the record opens, or are NaN."""
        seasons, known = len(grid.levels), grid.along(record, first_season, observed=False)
        coming = np.convolve(record, _DECAY ** np.arange(seasons)[::-1], "valid")[1:]
        contexts = _scores(grid, *known)[: len(coming)]
        season, signal = known.season[: len(coming)], signals[1 : len(coming) + 1]
        nodes, usual, weights = (np.zeros((seasons, it)) for it in (_NODES, 2, 3))
        errors, weights[:, 1] = np.zeros(2), 1
        for m in range(seasons):
            rows = (season == m) & np.isfinite(signal)
            if rows.sum() < FEWEST_YEARS:
                continue
            nodes[m] = Scores(signal[rows]).levels(_NODES)
            score = node_scores(nodes, season[rows], signal[rows])
            usual[m] = Ridge(contexts[rows], 1.0).fit(score)
            surprise = (score - contexts[rows] @ usual[m]) * (np.ptp(nodes[m]) > 0)
            features = np.column_stack([contexts[rows], surprise])
            target = Scores(coming[rows]).score(coming[rows])
            for told, given in enumerate((features[:, :2], features)):
                regression = Ridge(given, 1.0)
                fitted = given @ (found := regression.fit(target))
                errors[told] += np.sum(((target - fitted) / (1 - regression.leverages(given))) ** 2)
            weights[m] = found / (fitted.std() or 1)
        skill = 1 - errors[1] / errors[0] if errors[0] else 0.0
        years = max(np.isfinite(signal).sum() / seasons, 1.0)
        return cls(grid, nodes, usual, weights, float(skill), float(years))

    def surprise(self, season: Ints, last: Floats, average: Floats, signal: Floats) -> Floats:
        """Return how far the signal's score lies from what q and u suggest, or 0 if it is NaN."""
        expected = np.sum(_scores(self.grid, season, last, average) * self.usual[season], axis=1)
        surprise = node_scores(self.nodes, season, signal) - expected
        return np.where(np.isfinite(signal) & (np.ptp(self.nodes, axis=1)[season] > 0), surprise, 0)

    def revised(self, season: Ints, last: Floats, average: Floats, signal: Floats) -> Floats:
        """Return the u that stands for all three, as ``season`` opens."""
        surprise = self.surprise(season, last, average, signal)
        features = np.column_stack([_scores(self.grid, season, last, average), surprise])
        return on_nodes(self.grid.averages, season - 1, (features * self.weights[season]).sum(1))

    def along(self, record: Floats, first_season: int, signals: Floats) -> Floats:
        """Return the revised u after each step of a record, or NaN without a signal."""
        revised = self.revised(*self.grid.along(record, first_season, False), signals[1:])
        return np.append(np.where(np.isfinite(signals[1:]), revised, np.nan), np.nan)


def _scores(grid: ContextGrid, season: Ints, last: Floats, average: Floats) -> Floats:
    pairs = (grid.levels, last), (grid.averages, average)
    return np.column_stack([node_scores(nodes, season - 1, it) for nodes, it in pairs])
