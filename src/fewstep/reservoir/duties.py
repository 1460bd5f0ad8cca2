"""Demands and prices that a study reads from files, step by step and as a usual year."""

from dataclasses import dataclass

import numpy as np

from fewstep.core.arrays import Floats, Ints
from fewstep.core.errors import DataError
from fewstep.reservoir.amounts import Amounts
from fewstep.reservoir.records.steps import following, spans
from fewstep.reservoir.seasons import MONTHS, SEASONS, Calendar, Days, regrouped
from fewstep.reservoir.study_settings import StudySettings

_USUAL_YEARS = 5
_YEAR = 365


def on_steps(
    name: str, days: Days, daily: Floats, edges: Days, start: int, by_month: bool = False
) -> Floats:
    """Return each step's total, or NaN before the held-out ones, which begin at ``start``.

    A series of just one year holds for every year. If it gave volumes ``by_month``, a leap year's
    February has no more than another.
    """
    wanted = np.arange(edges[0], edges[-1])
    if len(days) in (_YEAR, _YEAR + 1):
        order = np.argsort(_day_names(days))
        values = daily[order][
            np.searchsorted(_day_names(days)[order], _day_names(wanted), "right") - 1
        ]
        months = wanted.astype("M8[M]")
        if by_month:
            lengths = (following(months).astype("M8[D]") - months).astype(int)
            own = np.bincount(_day_names(days) // 100)[months.astype(int) % SEASONS]
            values = values * own / lengths
    else:
        places = (wanted - days[0]).astype(int)
        inside = (places >= 0) & (places < len(days))
        values = np.where(inside, daily[places.clip(0, len(days) - 1)], np.nan)
    if len(missing := wanted[np.isnan(values) & (wanted >= edges[start])]):
        raise DataError(
            f"{name} has no value for {spans(missing)}. It must cover the held-out years, or else "
            "be one year long."
        )
    return np.add.reduceat(values, (edges[:-1] - edges[0]).astype(int))


def _day_names(days: Days) -> Ints:
    months = days.astype("M8[M]")
    return np.asarray(months.astype(int) % SEASONS * 100 + (days - months).astype(int))


@dataclass(frozen=True)
class Duties:
    """A rule is fitted on each series' usual year, which is the mean of its latest five."""

    calendar: Calendar
    period: Ints
    demands: dict[str, Floats]
    """Each step's, by name. A dam's has the name ""."""
    prices: Floats | tuple[float, ...] | None
    """Each step's, or each month's."""

    def usual_study(self, study: StudySettings, stop: int | None) -> StudySettings:
        """Return the study with twelve demands in place of each series, as known at ``stop``."""
        usual = {
            name: Amounts(tuple(self._usual(it, stop).tolist()))
            for name, it in self.demands.items()
        }
        if study.dam:
            return study.changed(dam=study.dam.changed(demand=usual.get("", study.dam.demand)))
        return study.changed(
            demands={
                name: it.changed(demand=usual.get(name, it.demand))
                for name, it in study.demands.items()
            }
        )

    def dated(self, name: str, table: Floats) -> Floats:
        """Return a demand's table by period, with its series written in."""
        return self._written(table, self.demands[name]) if name in self.demands else table

    def price_table(self, stop: int | None, calendar: Calendar = MONTHS) -> Floats:
        """Return the price in each period, as a share of its usual mean."""
        if self.prices is None:
            return np.ones(len(calendar.days))
        if isinstance(self.prices, tuple):
            usual = np.resize(self.prices, SEASONS)
            return np.asarray(usual[calendar.month] / usual.mean())
        days = self.calendar.days[self.period]
        usual = self._usual(self.prices * days, stop) / self._usual(days + 0 * self.prices, stop)
        table = usual[calendar.month]
        table = table if calendar is MONTHS else self._written(table, self.prices)
        return np.asarray(table / (usual.mean() or 1))

    def price_of_steps(self) -> Floats | None:
        if isinstance(self.prices, tuple):
            return np.resize(self.prices, SEASONS)[self.calendar.month[self.period]]
        return self.prices

    def _written(self, table: Floats, series: Floats) -> Floats:
        table, known = table.copy(), np.isfinite(series)
        table[self.period[known]] = series[known]
        return table

    def _usual(self, series: Floats, stop: int | None) -> Floats:
        """Where the series starts too late for that, its first year stands in."""
        edges = self.calendar.edges(self.period)
        months = np.arange(np.ceil(edges[0]), np.floor(edges[-1]) + 1)
        totals, known = regrouped(series, edges, months), months[1:] <= edges[stop or -1]
        usual = np.zeros(SEASONS)
        for month in range(SEASONS):
            rows = (months[:-1] % SEASONS == month) & np.isfinite(totals)
            chosen = (
                totals[rows & known][-_USUAL_YEARS:] if (rows & known).any() else totals[rows][:1]
            )
            usual[month] = chosen.mean() if len(chosen) else np.nanmean(totals)
        return usual
