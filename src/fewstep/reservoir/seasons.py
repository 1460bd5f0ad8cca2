"""The steps of a study's year: months, ten-day periods, weeks or days.

Rules are fitted on months, which are the *seasons*. A *period* is a row of the tables that a
simulation reads. The monthly tables run from January to December, and then have one row for a leap
year's February. Other tables have a row for each step of a common year, and then one for each step
of the record that is unlike the rest.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from fewstep.core.arrays import Floats, Ints
from fewstep.core.settings import one_of

if TYPE_CHECKING:
    import pandas as pd

type Days = NDArray[np.datetime64]

DAYS = np.array([31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31, 29])
SEASONS = len(DAYS) - 1
FEBRUARY, LEAP_FEBRUARY = 1, SEASONS
SEASON_OF_PERIOD = np.array([*range(SEASONS), FEBRUARY])
MONTH_EDGES = np.cumsum([0, *DAYS[:SEASONS]])
STEPS_A_YEAR = {"month": 12.0, "10 days": 36.0, "week": 365.25 / 7, "day": 365.25}
_SPELLINGS = {
    **{"monthly": "month", "weekly": "week", "7 days": "week", "daily": "day"},
    **dict.fromkeys(["10 day", "10 daily", "10days", "dekad"], "10 days"),
}
_MONDAY = np.datetime64("2001-01-01")
"""It also starts a common year."""


def step_named(given: Any) -> str:
    words = str(given).lower().replace("-", " ").replace("ten", "10").strip()
    return one_of("step", _SPELLINGS.get(words, words), list(STEPS_A_YEAR))


def noun(step: str) -> str:
    return "ten-day period" if step == "10 days" else step


def periods_of(dates: pd.PeriodIndex) -> Ints:
    """Return each month's place in the tables by period."""
    leap = dates.days_in_month == DAYS[LEAP_FEBRUARY]
    return np.where(leap, LEAP_FEBRUARY, dates.month - 1).astype(np.int64)


def step_edges(step: str, first: np.datetime64, beyond: np.datetime64) -> Days:
    """Return the days from ``first`` to ``beyond``, both included, on which a step begins.

    >>> step_edges("10 days", np.datetime64("2024-02-05"), np.datetime64("2024-03-01")).astype(str)
    array(['2024-02-11', '2024-02-21', '2024-03-01'], dtype='<U28')
    """
    days: Days = np.arange(first, beyond + np.timedelta64(1, "D"), dtype="M8[D]")
    if step in ("week", "day"):
        return days[(_MONDAY.astype(int) - days.view(int)[0]) % 7 :: 7] if step == "week" else days
    into = (days - days.astype("M8[M]")).astype(int)
    return days[np.isin(into, (0,) if step == "month" else (0, 10, 20))]


def regrouped(totals: Floats, edges: NDArray[Any], new_edges: NDArray[Any]) -> Floats:
    """Return the totals (rows) between other edges, each total being spread evenly.

    >>> regrouped(np.array([7.0, 14.0]), np.array([0, 7, 14]), np.array([0, 10, 14]))
    array([13.,  8.])
    """
    old, new = edges.astype(float), new_edges.astype(float)
    cuts = np.union1d(old[(old > new[0]) & (old < new[-1])], new)
    rows = (np.searchsorted(old, cuts[:-1], "right") - 1).clip(0, len(totals) - 1)
    pieces = (totals[rows].T * (np.diff(cuts) / np.diff(old)[rows])).T
    return np.add.reduceat(pieces, np.searchsorted(cuts, new[:-1]))


def _months_since_1970(days: Days) -> Floats:
    months = days.astype("M8[M]")
    lengths = (months + np.timedelta64(1, "M")).astype("M8[D]") - months
    return np.asarray(months.astype(int) + (days - months) / lengths)


@dataclass(frozen=True, eq=False)
class Calendar:
    """The periods of a simulation."""

    step: str
    starts: Days
    days: Ints
    """When each period begins, in some year that has it, and how long it lasts."""
    common: int
    """How many steps a common year has. Those are the first periods."""

    @classmethod
    def of(cls, step: str, edges: Days, dated: bool = False) -> tuple[Self, Ints]:
        """Return the calendar of the steps between ``edges``, and each step's period.

        If ``dated``, every step has a period of its own, so that tables can hold a series.
        """
        year = step_edges(step, _MONDAY, np.datetime64("2002-01-01"))
        year[-1] = np.datetime64("2002-01-01")
        starts, days = edges[:-1], np.diff(edges).astype(np.int64)
        kinds = np.round(_months_since_1970(starts) % SEASONS, 6) + 100 * days
        kinds += 1e4 * np.round(1e3 * np.diff(_months_since_1970(edges)))
        _, first, periods = np.unique(
            np.arange(len(days)) if dated else kinds, return_index=True, return_inverse=True
        )
        lengths = np.append(np.diff(year).astype(np.int64), days[first])
        calendar = cls(step, np.append(year[:-1], starts[first]), lengths, len(year) - 1)
        return calendar, periods + calendar.common

    @property
    def per_year(self) -> float:
        return STEPS_A_YEAR[self.step]

    @property
    def is_monthly(self) -> bool:
        return self.step == "month"

    @cached_property
    def phase(self) -> Floats:
        """How many months into its year each period begins."""
        return _months_since_1970(self.starts) % SEASONS

    @cached_property
    def month(self) -> Ints:
        return self.phase.astype(np.int64)

    @cached_property
    def span(self) -> Floats:
        """Each period's length, in months."""
        ends = self.starts + self.days.astype("m8[D]")
        return _months_since_1970(ends) - _months_since_1970(self.starts)

    @cached_property
    def _overlap(self) -> Floats:
        """The share of each monthly period (columns) that lies in each period."""
        table, rows = np.zeros((len(self.days), len(DAYS))), np.arange(len(self.days))
        first = np.minimum(self.span, 1 - self.phase % 1)
        for later, share in enumerate((first, self.span - first)):
            months = self.starts.astype("M8[M]") + np.timedelta64(later, "M")
            lengths = ((months + np.timedelta64(1, "M")).astype("M8[D]") - months).astype(int)
            columns = np.where(lengths == 29, LEAP_FEBRUARY, months.astype(int) % SEASONS)
            # In whole days, which leaves no rounding behind.
            table[rows, columns] = np.round(share * lengths) / lengths
        return table

    def spread(self, monthly: Floats) -> Floats:
        """Return what the amounts in each monthly period (rows) come to in each period."""
        return np.asarray(self._overlap @ monthly)

    def at_ends(self, by_day: Floats) -> Floats:
        """Return a curve's value as each period ends, from one as each day of a year begins."""
        ends = np.interp((self.phase + self.span) % SEASONS, range(SEASONS + 1), MONTH_EDGES)
        return np.asarray(np.interp(ends, np.arange(len(by_day)), by_day, period=len(by_day)))

    def before(self, period: int) -> int:
        """Return the step of a common year that ends about when ``period`` begins."""
        return (
            int(np.abs(self.phase[: self.common] - self.phase[period]).argmin() - 1) % self.common
        )

    def edges(self, periods: Ints) -> Floats:
        """Return when consecutive steps begin and end, in months from the first one's January."""
        phase = self.phase[periods]
        starts = phase + SEASONS * np.cumsum(np.diff(phase, prepend=phase[0]) < 0)
        return np.append(starts, starts[-1] + self.span[periods[-1]]).round(9)


MONTHS = Calendar(
    "month",
    np.append(_MONDAY + MONTH_EDGES[:-1].astype("m8[D]"), np.datetime64("2004-02-01")),
    DAYS,
    SEASONS,
)
