"""The one simulator in which every rule is fitted and scored."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fewstep.core.arrays import Floats, Ints
from fewstep.planning.seasonal.problem import SeasonalProblem
from fewstep.reservoir.physics import (
    OUTCOMES,
    Columns,
    Months,
    Works,
    Zones,
    operate_by_zones,
    operate_each,
    operate_through,
    with_any_cut,
)
from fewstep.reservoir.seasons import (
    DAYS,
    LEAP_FEBRUARY,
    MONTHS,
    SEASON_OF_PERIOD,
    SEASONS,
    Calendar,
    regrouped,
)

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


def whole_months(steps: Months, calendar: Calendar) -> Months:
    """Return the totals of the months that ``steps`` cover in full."""
    if calendar.is_monthly:
        is_leap = calendar.days[steps.period] == DAYS[LEAP_FEBRUARY]
        return steps._replace(period=np.where(is_leap, LEAP_FEBRUARY, calendar.month[steps.period]))
    edges = calendar.edges(steps.period)
    months = np.arange(np.ceil(edges[0]), np.floor(edges[-1]) + 1).astype(np.int64)
    return Months(months[:-1] % SEASONS, *(regrouped(it, edges, months) for it in steps[1:]))


def in_months(steps: Months, calendar: Calendar, start: int) -> tuple[Months, Ints, Floats]:
    """Return the months, and for each step from ``start`` its month and how far into that it is.

    The last month is added without an inflow, for steps in one that is not over yet.
    """
    months, edges = whole_months(steps, calendar), calendar.edges(steps.period)
    into, rows = np.modf(edges[start:-1] - np.ceil(edges[0]))
    if not calendar.is_monthly:
        months = Months(*(np.append(it, 0 * it[:1], axis=0) for it in months))  # type: ignore[arg-type]
    return months, rows.astype(np.int64), into


def relative(releases: Floats, works: Works, months: Ints) -> Floats:
    """Split monthly releases (rows) into shares of the demand, and what they add to it each day."""
    river, ratio = np.array([works.sharing(it) for it in range(SEASONS)])[months].T[..., None]
    demand = works.demand[months, None]
    met = np.minimum(releases, demand - (demand + river - releases).clip(0) / (1 + ratio)).clip(0)
    shares = np.divide(met, demand, out=np.ones_like(met), where=demand > 0)
    return np.array([shares, (releases - met) / DAYS[months, None]])


def monthly_means(months: Months, values: Floats) -> Floats:
    """Return the mean of ``values`` in each calendar month, leaving out gaps."""
    month = SEASON_OF_PERIOD[months.period]
    return np.array([np.nanmean(values[month == m], axis=0) for m in range(SEASONS)])


def yearly_inflow(steps: Months, calendar: Calendar = MONTHS) -> float:
    """Return the mean, in which a part of a year gives no season more weight than another."""
    months = whole_months(steps, calendar)
    seasons = SEASON_OF_PERIOD[months.period]
    return float(sum(months.inflow[seasons == it].mean(axis=0).sum() for it in set(seasons)))


def standard_targets(works: Works, calendar: Calendar, monthly_inflow: float) -> Floats:
    """A plant with no demand aims at the mean inflow, as far as its turbines take it."""
    if works.demand.any():
        return works.demand + works.river
    mean = max(monthly_inflow, 0.0) * calendar.days / DAYS[:SEASONS].mean()
    return np.asarray(np.maximum(np.minimum(mean, works.plant.flow), works.river))


@dataclass(frozen=True)
class Simulator:
    """A dam, with the grids on which rules for it are tabulated."""

    works: Works
    calendar: Calendar = MONTHS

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
        whole, after_cut = np.array([works.uncut(it) for it in range(len(works.demand))]).T
        needed = np.maximum(whole, works.minimum)[:, None]
        rise = np.linspace(0, 1, count) ** _CROWDING
        goes_beyond = works.power_weight or not works.supply_weight
        if goes_beyond:
            most = np.maximum(works.plant.flow[:, None] * bool(works.power_weight), needed)
            if not works.supply_weight:
                return np.asarray(works.minimum[:, None] * (1 - rise) + most * rise)
            rise = np.linspace(0, 1, (count + 1) // 2) ** _CROWDING
        least = works.minimum[:, None]
        deepest = np.maximum(after_cut[:, None], least)
        hedged = deepest - (deepest - least) * rise[::-1]
        if works.smallest_cut:
            hedged = np.hstack([hedged, needed])
        if not goes_beyond:
            return np.asarray(hedged)
        return np.hstack([hedged, needed + (most - needed) * rise[1:]])

    def with_any_cut(self) -> Simulator:
        return Simulator(with_any_cut(self.works), self.calendar)

    def full(self, period: int) -> float:
        """Return the most that may be stored as ``period`` begins."""
        return float(self.works.flood_curve[self.calendar.before(period)])

    def problem(self, training: Months, inflow_known: bool) -> SeasonalProblem:
        """Return the task of operating this dam, with the training years' mean evaporation."""
        evaporation = monthly_means(training, training.evaporation)
        choices = self.release_grid()[:SEASONS]
        tie_break = _TIE_BREAK * max(self.works.supply_weight, self.works.power_weight)

        def equation(
            month: int, state: Sequence[Floats], release: Floats, inflow: Floats
        ) -> tuple[list[Floats], Floats]:
            cases = np.array(np.broadcast_arrays(state[0], inflow, release))
            results = np.empty((5, cases[0].size))
            operate_each(self.works, month, evaporation[month], cases.reshape(3, -1), results)
            end_storage, penalty, released = results[:3].reshape(cases.shape)
            # Where the lake spills, asking for less changes nothing. Prefer to name the true flow.
            most = choices[month, -1]
            if (self.works.use_spill or self.works.smallest_cut) and most:
                penalty += tie_break * np.maximum(np.minimum(released, most) - release, 0) / most
            return [end_storage], -penalty

        # Where the choice hardly matters, as near empty, the best release can zigzag with storage.
        # Nobody could defend that, so more water never gets a smaller release.
        return SeasonalProblem(
            equation, [self.storages], choices, SEASONS, inflow_known, monotone=True
        )

    def run(self, months: Months, curves: Curves, storage: float) -> dict[str, Floats]:
        """Operate the dam through ``months``. ``storage`` in the result is at a month's start."""
        storages, releases = (np.require(part, float, ["C", "W"]) for part in curves)
        if len(releases) != len(months.period) or storages.shape[1] != releases.shape[1]:
            raise ValueError("There must be one curve for each month.")
        table = np.empty((len(releases), len(OUTCOMES)))
        operate_through(self.works, months, storages, releases, float(storage), table)
        return self._columns(months, storage, table)

    def run_zones(self, months: Months, zones: Zones, storage: float) -> Columns:
        table = np.empty((len(months.period), len(OUTCOMES)))
        operate_by_zones(self.works, months, zones, float(storage), table)
        return self._columns(months, storage, table)

    def _columns(self, months: Months, storage: float, table: Floats) -> Columns:
        outcomes = dict(zip(OUTCOMES, table.T, strict=True))
        given = {"inflow": months.inflow, "storage": np.append(storage, table[:-1, 0])}
        run = given | outcomes | {"demand": self.works.demand[months.period]}
        if self.works.river.any():
            wanted = self.works.river[months.period]
            left = run["release"] - run["demand"] * (1 - run["deficit"]) + run["spill"]
            short = (wanted - left).clip(0, wanted)
            run |= {"river_demand": wanted, "river_short": short}
            run["river_penalty"] = (short / np.where(wanted > 0, wanted, 1)) ** 2
        return run
