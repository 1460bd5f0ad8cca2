"""The seasonal inflow model: a forecast, plus one of the record's residuals.

It is a periodic autoregression (Thomas and Fiering, 1962) in normal scores. Its residuals are
resampled from the years whose forecast was alike (after Lall and Sharma, 1996).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewstep.core.arrays import Floats
from fewstep.core.interpolation import interpolation
from fewstep.models.seasonal.context import ContextGrid
from fewstep.models.seasonal.forecast import Forecast, fit_forecasts
from fewstep.models.seasonal.history import History, normal_quantiles

_NORMAL = normal_quantiles(400)[::2]


@dataclass(frozen=True)
class SeasonalInflow:
    """A ``Model`` of the rows (m, u, q). ``agents.Replay`` explains the settings."""

    history: History
    ridge: float
    bandwidth: float
    prior: float
    spread: float

    @cached_property
    def forecasts(self) -> list[Forecast]:
        return fit_forecasts(self.history, self.ridge)

    def disturbance(self, state: Floats, rng: np.random.Generator) -> Floats:
        drawn = np.empty(len(state))
        for season in range(self.history.seasons):
            rows = state[:, 0] == season
            inflows, weights = self.scenarios(season, state[rows, 1], state[rows, 2])
            chosen = (weights.cumsum(axis=1)[:, :-1] < rng.random((len(inflows), 1))).sum(axis=1)
            drawn[rows] = inflows[np.arange(len(inflows)), chosen]
        return drawn

    def outcome(
        self, state: Floats, action: object, disturbance: Floats
    ) -> tuple[Floats, float, bool]:
        season, average = (state[:, 0] + 1) % self.history.seasons, state[:, 1]
        average = average + (disturbance - average) / self.history.memory
        return np.column_stack([season, average, disturbance]), 0.0, False

    def scenarios(self, season: int, average: Floats, last: Floats) -> tuple[Floats, Floats]:
        """Return the inflows that may come and their probabilities, in a row for each context."""
        forecast = self.forecasts[season]
        expected = self._expected_scores(season, average, last)[:, None]
        width = self.bandwidth * (forecast.fitted.std() + 1e-9)
        distance = ((expected - forecast.fitted) / width) ** 2 / 2
        kernel = np.exp(distance.min(axis=1, keepdims=True) - distance)
        kernel /= kernel.sum(axis=1, keepdims=True)
        record_weight = len(forecast.residuals) / (len(forecast.residuals) + self.prior)
        normal = np.full((len(expected), len(_NORMAL)), 1 / len(_NORMAL))
        residuals = np.append(forecast.residuals, forecast.residuals.std() * _NORMAL)
        inflows = self.history.disturbance_scores[season].value(expected + self.spread * residuals)
        return inflows, np.hstack([record_weight * kernel, (1 - record_weight) * normal])

    def median(self, season: int, average: Floats, last: Floats) -> Floats:
        """Return the forecast as an inflow, which is about as likely to be exceeded as not."""
        scores = self._expected_scores(season, average, last)
        return self.history.disturbance_scores[season].value(scores)

    def probabilities(self, grid: ContextGrid) -> Floats:
        """Return P[m, i, j, k], the probability of level k in season m after average i and level j.

        Each scenario is shared between the two levels around it, which keeps its mean.
        """
        tables, count = [], grid.levels.shape[1]
        for season, levels in enumerate(grid.levels):
            averages, lasts = grid.axes(season, observed=False)
            inflows, weights = self.scenarios(season, averages[:, None], lasts)
            shares = interpolation([levels], [inflows]).tocoo()
            cells = shares.row // inflows.shape[1] * count + shares.col
            masses = shares.data * weights.ravel()[shares.row]
            tables.append(np.bincount(cells, masses, len(inflows) * count))
        return np.reshape(tables, (len(tables), -1, count, count)).astype(float)

    def _expected_scores(self, season: int, average: Floats, last: Floats) -> Floats:
        contexts = self.history.context_scores(season - 1, last, average)
        return contexts @ self.forecasts[season].weights
