"""The inflow at many sites: each site's own seasonal forecast, with errors that come together."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Self

import numpy as np

from fewstep.core.arrays import Flags, Floats
from fewstep.models.seasonal.context import running_average
from fewstep.models.seasonal.forecast import (
    RIDGES,
    Forecast,
    fit_forecasts,
    held_out_error,
)
from fewstep.models.seasonal.history import History, LogNormalScores

# On split records, a longer memory forecast the other half worse than it did its own.
_MEMORIES = (3.0, 6.0)


@dataclass(frozen=True, eq=False)
class SiteInflows:
    """A ``Model`` of the rows (m, *u, *q), which have a u and a q for each site.

    Each site's normal score is forecast as for one site, but on a log-normal scale where that fits.
    The errors are jointly normal, with the covariance that the record's errors had in that season,
    so droughts are as widespread as they were. A disturbance and its opposite are equally likely.
    """

    record: Floats
    """Consecutive steps (rows) at each site."""
    first_season: int
    seasons: int
    memory: float
    ridge: float
    spread: float = 1.0
    """Widens the errors."""

    @classmethod
    def fit(
        cls,
        record: Floats,
        first_season: int,
        seasons: int,
        memory: float | None = None,
        ridge: float | None = None,
        spread: float = 1.0,
    ) -> Self:
        """Choose the memory and the ridge, unless given, that best forecast steps left out."""
        errors, sizes = {}, record.std(axis=0)
        for kept in _MEMORIES if memory is None else (memory,):
            histories = cls(record, first_season, seasons, kept, ridge=0)._histories
            for shrunk in RIDGES if ridge is None else (ridge,):
                errors[kept, shrunk] = sizes @ [held_out_error(it, shrunk) for it in histories]
        return cls(record, first_season, seasons, *min(errors, key=errors.__getitem__), spread)

    @property
    def sites(self) -> int:
        return int(self.record.shape[1])

    def disturbance(self, state: Floats, rng: np.random.Generator) -> Floats:
        """A normal mix of the recorded errors has their covariance, however many the sites."""
        drawn = np.empty((len(state), self.sites))
        for season, rows in _by_season(state):
            errors = self._errors[season]
            drawn[rows] = rng.standard_normal((rows.sum(), len(errors))) @ errors
        return self.spread * drawn

    def outcome(
        self, state: Floats, action: object, disturbance: Floats
    ) -> tuple[Floats, float, bool]:
        return self.after(state, self._coming(state, disturbance[:, :, None])[:, :, 0]), 0.0, False

    def median(self, state: Floats) -> Floats:
        return self.quantiles(state, np.zeros(1))[:, :, 0]

    def quantiles(self, state: Floats, errors: Floats) -> Floats:
        """Return the next inflow by row, site and error, which is in standard deviations."""
        sizes = self.spread * np.array([np.linalg.norm(it, axis=0) for it in self._errors])
        return self._coming(state, sizes[state[:, 0].astype(int), :, None] * errors)

    def after(self, state: Floats, inflow: Floats) -> Floats:
        average = self.averages(state) + (inflow - self.averages(state)) / self.memory
        return np.column_stack([(state[:, 0] + 1) % self.seasons, average, inflow])

    def averages(self, state: Floats) -> Floats:
        return state[:, 1 : 1 + self.sites]

    def inflows(self, state: Floats) -> Floats:
        """Return the inflows that led to each state."""
        return state[:, 1 + self.sites :]

    def scores(self, state: Floats) -> Floats:
        """Return the normal scores of q and u, by row and site."""
        scores = np.empty((len(state), self.sites, 2))
        inflow, average = self.inflows(state), self.averages(state)
        for (season, rows), site in product(_by_season(state), range(self.sites)):
            context = inflow[rows, site], average[rows, site]
            scores[rows, site] = self._histories[site].context_scores(season - 1, *context)
        return scores

    def along(self, record: Floats, first_season: int) -> Floats:
        """Return the state after each step of a record. The first u is the usual one."""
        averages = np.empty_like(record)
        for site, (history, inflow) in enumerate(zip(self._histories, record.T, strict=True)):
            averages[0, site] = first = history.usual_averages(first_season, inflow[:1])[0]
            averages[1:, site] = running_average(inflow[1:], self.memory, first)
        following = (first_season + 1 + np.arange(len(record))) % self.seasons
        return np.column_stack([following, averages, record])

    def _coming(self, state: Floats, errors: Floats) -> Floats:
        scores, inflow = self.scores(state), np.empty_like(errors)
        for (season, rows), site in product(_by_season(state), range(self.sites)):
            expected = scores[rows, site] @ self._forecasts[site][season].weights
            scale = self._histories[site].disturbance_scores[season]
            inflow[rows, site] = scale.value(expected[:, None] + errors[rows, site])
        return inflow

    @cached_property
    def _histories(self) -> list[History]:
        timing = self.first_season, self.seasons, self.memory
        return [History(site, *timing, LogNormalScores) for site in self.record.T]

    @cached_property
    def _forecasts(self) -> list[list[Forecast]]:
        return [fit_forecasts(history, self.ridge) for history in self._histories]

    @cached_property
    def _errors(self) -> list[Floats]:
        """For each season, a matrix R for which R'R is the covariance of the sites' errors."""
        by_season = zip(*self._forecasts, strict=True)
        errors = [np.column_stack([it.residuals for it in sites]) for sites in by_season]
        return [np.linalg.qr((it - it.mean(axis=0)) / len(it) ** 0.5).R for it in errors]


def _by_season(state: Floats) -> Iterator[tuple[int, Flags]]:
    for season in np.unique(state[:, 0]):
        yield int(season), state[:, 0] == season
