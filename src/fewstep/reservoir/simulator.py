"""The one simulator in which every rule is fitted and scored."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fewstep.core.arrays import Floats, Ints
from fewstep.planning.seasonal.problem import SeasonalProblem
from fewstep.reservoir.physics import OUTCOMES, Months, Works, operate_each, operate_through
from fewstep.reservoir.seasons import DAYS, FEBRUARY, LEAP_FEBRUARY, SEASON_OF_PERIOD, SEASONS

_STORAGES = 41
_RELEASES = 41
# Grids are densest where a rule is most sensitive: near empty, and near the demand.
_CROWDING = 1.5
_TIE_BREAK = 1e-5


class Curves(NamedTuple):
    """A curve of release against storage for each month (rows). ``storages`` may be one row."""

    storages: Floats
    releases: Floats

    @classmethod
    def flat(cls, releases: Floats) -> Curves:
        return cls(np.zeros((1, 1)), releases[:, None])


def part_of(months: Months, start: int | None, stop: int | None = None) -> Months:
    return Months(*(column[start:stop] for column in months))  # type: ignore[arg-type]


def monthly_means(months: Months, values: Floats) -> Floats:
    """Return the mean of ``values`` in each calendar month, leaving out gaps."""
    month = SEASON_OF_PERIOD[months.period]
    return np.array([np.nanmean(values[month == m], axis=0) for m in range(SEASONS)])


def yearly_inflow(months: Months) -> float:
    """Return the mean, in which a part of a year gives no season more weight than another."""
    return float(monthly_means(months, months.inflow).sum())


@dataclass(frozen=True)
class Simulator:
    """A dam, with the grids on which rules for it are tabulated."""

    works: Works

    @cached_property
    def storages(self) -> Floats:
        return self.storage_grid(_STORAGES)

    def storage_grid(self, count: int) -> Floats:
        dead, capacity = self.works.dead, self.works.capacity
        active = dead + (capacity - dead) * np.linspace(0, 1, count) ** _CROWDING
        return np.unique([0.0, *active[:-1], capacity])

    def release_grid(self, count: int = _RELEASES) -> Floats:
        """Return the releases worth considering in each period, from least to most."""
        works = self.works
        needed = np.maximum(works.demand, works.minimum)[:, None]
        rise = np.linspace(0, 1, count) ** _CROWDING
        if works.power_weight:
            most = np.maximum(works.plant.flow[:, None], needed)
            if not works.supply_weight:
                return np.asarray(works.minimum[:, None] * (1 - rise) + most * rise)
            rise = np.linspace(0, 1, (count + 1) // 2) ** _CROWDING
        least = works.minimum[:, None]
        deepest = np.maximum(needed * (1 - works.smallest_cut), least)
        hedged = deepest - (deepest - least) * rise[::-1]
        if works.smallest_cut:
            hedged = np.hstack([hedged, needed])
        if not works.power_weight:
            return np.asarray(hedged)
        return np.hstack([hedged, needed + (most - needed) * rise[1:]])

    def full(self, period: int) -> float:
        """Return the most that may be stored as ``period`` begins."""
        return float(self.works.flood_curve[(SEASON_OF_PERIOD[period] - 1) % SEASONS])

    def problem(self, training: Months, inflow_known: bool) -> SeasonalProblem:
        """Return the task of operating this dam, with the training years' mean evaporation."""
        evaporation = monthly_means(training, training.evaporation)
        choices = self.release_grid()[:SEASONS]
        tie_break = _TIE_BREAK * max(self.works.supply_weight, self.works.power_weight)

        def equation(
            month: int, state: Sequence[Floats], release: Floats, inflow: Floats
        ) -> tuple[list[Floats], Floats]:
            cases = np.array(np.broadcast_arrays(state[0], inflow, release))
            results = np.empty((3, cases[0].size))
            operate_each(self.works, month, evaporation[month], cases.reshape(3, -1), results)
            end_storage, penalty, released = results.reshape(cases.shape)
            # Where the lake spills, asking for less changes nothing. Prefer to name the true flow.
            most = choices[month, -1]
            if self.works.use_spill and most:
                penalty += tie_break * np.maximum(np.minimum(released, most) - release, 0) / most
            return [end_storage], -penalty

        # Where the choice hardly matters, as near empty, the best release can zigzag with storage.
        # Nobody could defend that, so more water never gets a smaller release.
        return SeasonalProblem(
            equation, [self.storages], choices, SEASONS, inflow_known, monotone=True
        )

    def with_leap_days(self, curves: Curves, periods: Ints) -> Curves:
        """Stretch February's releases in leap years, as far as its demand stretches."""
        sizes = self.works.demand if self.works.demand[FEBRUARY] else DAYS
        stretch = sizes[LEAP_FEBRUARY] / sizes[FEBRUARY]
        stretches = np.where(periods == LEAP_FEBRUARY, stretch, 1)
        return Curves(curves.storages, curves.releases * stretches[:, None])

    def run(self, months: Months, curves: Curves, storage: float) -> dict[str, Floats]:
        """Operate the dam through ``months``. ``storage`` in the result is at a month's start."""
        storages, releases = (np.require(part, float, ["C", "W"]) for part in curves)
        if len(releases) != len(months.period) or storages.shape[1] != releases.shape[1]:
            raise ValueError("There must be one curve for each month.")
        table = np.empty((len(releases), len(OUTCOMES)))
        operate_through(self.works, months, storages, releases, float(storage), table)
        outcomes = dict(zip(OUTCOMES, table.T, strict=True))
        given = {"inflow": months.inflow, "storage": np.append(storage, table[:-1, 0])}
        return given | outcomes | {"demand": self.works.demand[months.period]}
