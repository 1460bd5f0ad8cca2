"""The inflow at many sites: each site's own seasonal forecast, with errors that come together."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from fewstep.core.arrays import Flags, Floats
from fewstep.models.seasonal.context import running_average
from fewstep.models.seasonal.forecast import Forecast, fit_forecasts
from fewstep.models.seasonal.history import ExtendedScores, History

SCORES = 3
# A record is too short to tell how far its river wanders, so these hold for all. They were chosen
# on split records: the climate's memory in cycles, the share of it that lasts, and its range.
_CLIMATE_CYCLES, _LASTING, _CLIMATE_RANGE = 10, 0.6, 0.2


@dataclass(frozen=True, eq=False)
class SiteInflows:
    """A ``Model`` of the rows (m, *u, *q, *scores), which have a u and a q for each site.

    Each site's normal score is forecast as for one site, but it may pass the driest on record.
    Rivers have wet and dry decades (Hurst, 1951), so the forecast does not return to the record's
    mean. It returns to a share of the site's *climate*, which is a slow running mean of its scores.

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

    @property
    def sites(self) -> int:
        return int(self.record.shape[1])

    def disturbance(self, state: Floats, rng: np.random.Generator) -> Floats:
        """A normal mix of the recorded errors has their covariance, however many the sites."""
        drawn = np.empty((len(state), self.sites))
        for season, rows in _by_season(state[:, 0]):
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
        scores, climate = self._context_scores(state[:, 0], average, inflow), self._climate(state)
        climate = climate + (scores[:, :, 0] - climate) / self._climate_memory
        return self._rows(state[:, 0], average, inflow, scores, climate)

    def averages(self, state: Floats) -> Floats:
        return state[:, 1 : 1 + self.sites]

    def inflows(self, state: Floats) -> Floats:
        """Return the inflows that led to each state."""
        return state[:, 1 + self.sites : 1 + 2 * self.sites]

    def scores(self, state: Floats) -> Floats:
        """Return the normal scores of q and u, and the climate, by row and site."""
        return state[:, 1 + 2 * self.sites :].reshape(len(state), self.sites, SCORES)

    def along(self, record: Floats, first_season: int, average: Floats | None = None) -> Floats:
        """Return the state after each step of a record.

        The first u is ``average``, or else the usual one. The climate goes on from where the
        model's own record left it.
        """
        seasons, averages, scores = self._contexts(record, first_season, average)
        sites = zip(scores[:, :, 0].T, self._last_climate, strict=True)
        climate = [running_average(site, self._climate_memory, start) for site, start in sites]
        return self._rows(seasons, averages, record, scores, np.transpose(climate))

    def starts(self, count: int, rng: np.random.Generator) -> Floats:
        """Return recorded states at the start of a cycle, in climates beyond the record's."""
        recorded = self.along(self.record, self.first_season)
        states = np.asarray(rng.choice(recorded[recorded[:, 0] == 0], count))
        # The sites' climates go together as their errors do.
        errors = np.vstack(self._errors)
        shifts = rng.standard_normal((count, len(errors))) @ errors
        self._climate(states)[:] += _CLIMATE_RANGE * shifts / shifts.std(axis=0).clip(1e-9)
        return states

    def _climate(self, state: Floats) -> Floats:
        return state[:, 2 * self.sites + SCORES :: SCORES]

    def _rows(
        self, seasons: Floats, average: Floats, inflow: Floats, scores: Floats, climate: Floats
    ) -> Floats:
        scores = np.dstack([scores, climate]).reshape(len(inflow), -1)
        return np.column_stack([(seasons + 1) % self.seasons, average, inflow, scores])

    def _contexts(
        self, record: Floats, first_season: int, average: Floats | None = None
    ) -> tuple[Floats, Floats, Floats]:
        """Return each step's season, its u, and the scores of its q and u."""
        averages = np.empty(record.shape)
        for site, (history, inflow) in enumerate(zip(self._histories, record.T, strict=True)):
            usual = history.usual_averages(first_season, inflow[:1])[0]
            averages[0, site] = first = usual if average is None else average[site]
            averages[1:, site] = running_average(inflow[1:], self.memory, first)
        seasons = (first_season + np.arange(len(record), dtype=float)) % self.seasons
        return seasons, averages, self._context_scores(seasons, averages, record)

    def _context_scores(self, seasons: Floats, average: Floats, inflow: Floats) -> Floats:
        scores = np.empty((*inflow.shape, 2))
        for (season, rows), site in product(_by_season(seasons), range(self.sites)):
            context = inflow[rows, site], average[rows, site]
            scores[rows, site] = self._histories[site].context_scores(season, *context)
        return scores

    def _coming(self, state: Floats, errors: Floats) -> Floats:
        scores, inflow = self.scores(state), np.empty_like(errors)
        for (season, rows), site in product(_by_season(state[:, 0]), range(self.sites)):
            expected = scores[rows, site] @ self._weights[season, site]
            scale = self._histories[site].disturbance_scores[season]
            inflow[rows, site] = scale.value(expected[:, None] + errors[rows, site])
        return inflow

    @property
    def _climate_memory(self) -> int:
        return _CLIMATE_CYCLES * self.seasons

    @cached_property
    def _last_climate(self) -> Floats:
        scores = self._contexts(self.record, self.first_season)[2][:, :, 0]
        ages = np.arange(len(scores))[::-1]
        return np.average(scores, axis=0, weights=(1 - 1 / self._climate_memory) ** ages)

    @cached_property
    def _weights(self) -> Floats:
        """By season, site and score. The climate adds what q and u leave out of a lasting shift."""
        fitted = np.array([[it.weights for it in site] for site in self._forecasts]).swapaxes(0, 1)
        # A shift moves u's score further than q's, as steady records a unit apart will show.
        ends, cycles = [], 2 + int(3 * self.memory / self.seasons)
        for score in (-0.5, 0.5):
            scales = [history.disturbance_scores for history in self._histories]
            cycle = np.array([[it.value(np.array(score)) for it in site] for site in scales]).T
            ends.append(self._contexts(np.tile(cycle, (cycles, 1)), 0)[2][-self.seasons - 1 : -1])
        carried = (fitted * (ends[1] - ends[0])).sum(axis=2)
        return np.dstack([fitted, _LASTING * np.maximum(1 - carried, 0)])

    @cached_property
    def _histories(self) -> list[History]:
        timing = self.first_season, self.seasons, self.memory
        return [History(site, *timing, ExtendedScores) for site in self.record.T]

    @cached_property
    def _forecasts(self) -> list[list[Forecast]]:
        return [fit_forecasts(history, self.ridge) for history in self._histories]

    @cached_property
    def _errors(self) -> list[Floats]:
        """For each season, a matrix R for which R'R is the covariance of the sites' errors."""
        by_season = zip(*self._forecasts, strict=True)
        errors = [np.column_stack([it.residuals for it in sites]) for sites in by_season]
        return [np.linalg.qr((it - it.mean(axis=0)) / len(it) ** 0.5).R for it in errors]


def _by_season(seasons: Floats) -> Iterator[tuple[int, Flags]]:
    for season in np.unique(seasons):
        yield int(season), seasons == season
