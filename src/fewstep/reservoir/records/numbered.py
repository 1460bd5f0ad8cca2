"""Records that number their weeks or ten-day periods, in a column or across the header."""

import re

import numpy as np
import pyarrow as pa

from fewstep.core.arrays import Ints
from fewstep.core.errors import DataError
from fewstep.reservoir.records.calendar import (
    DEKAD,
    WEEK,
    Dated,
    at_midnight,
    carried_down,
    month_column,
    named_like,
    others,
)
from fewstep.reservoir.records.crosstabs import stacked
from fewstep.reservoir.records.years import Years, says_water_year, year_column
from fewstep.tables.cells import matches, sample
from fewstep.tables.dates import Days, make_days, read_months
from fewstep.tables.table import Table, fold

_ISO_WEEK = r"(\d{4})[-/ ]?[Ww](\d\d?)"
_NUMBERED = r"( (n[ou]|nr|number|of \w+))?$"
_THIRDS = {"i": 1, "ii": 2, "iii": 3, "1 10": 1, "01 10": 1, "11 20": 2}
_THIRDS |= dict.fromkeys(["21 30", "21 31", "21 end", "21 28", "21 29"], 3)
_COUNT = re.compile(
    rf"(?:(?:{WEEK}|{DEKAD}|[wsd]) ?)?(?P<count>\d\d?|i+)(?:st|nd|rd|th)?(?: (?:{DEKAD}))?"
)
_DAY = np.timedelta64(1, "D")


def _count(label: str) -> int:
    """Return the number in a label such as "Week 7", "II" or "11-20", or else 0."""
    text = fold(label.removesuffix(".0"))
    match = _COUNT.fullmatch(text)
    found = match["count"] if match else text
    return int(found) if match and found.isdecimal() else _THIRDS.get(found, 0)


def _counts(table: Table, column: int) -> Ints:
    cells = table.text(column).dictionary_encode()
    return np.array([_count(it) for it in cells.dictionary.to_pylist()])[np.asarray(cells.indices)]


def numbered_steps(table: Table) -> Dated | None:
    """Return the table with a date for each week or ten-day period, if it numbers them."""
    every = others(table)
    for at in every[:4]:
        if matches(sample(table.columns[at]), _ISO_WEEK).mean() > 0.5:
            found = (re.fullmatch(_ISO_WEEK, it) for it in table.text(at).to_pylist())
            years, weeks = np.array([it.groups() if it else (-1, 0) for it in found], int).T
            return _by_weeks(
                Dated(table, at_midnight(_none()), others(table, at)), years, weeks, True
            )
    weekly = named_like(table, rf"^({WEEK}){_NUMBERED}", every)
    thirds = named_like(table, rf"^({DEKAD}|period)( period)?{_NUMBERED}", every)
    across = [it for it in ([*map(_count, row)] for row in table.header[-2:]) if max(it) >= 3]
    if not (weekly or thirds or across or len(every) > 36):
        return None
    if (year := year_column(table, others(table, *weekly, *thirds))) is None:
        return None
    years, rest = carried_down(table, *year), others(table, year[0])
    for at in (*weekly, *thirds):
        counts = _counts(table, at)
        # Beside a day's date, the number of its week only repeats.
        if (counts > 0).mean() > 0.6 and np.count_nonzero(np.diff(counts)) > 0.8 * len(counts):
            return _down(table, year[0], years, at, counts, at in weekly)
    return _across(table, year[0], years, rest)


def _down(
    table: Table, year: int, years: Years, at: int, counts: Ints, weekly: bool
) -> Dated | None:
    rest = others(table, year, at)
    month = month_column(table, rest) if not weekly and counts.max() == 3 else None
    if not (weekly or month or counts.max() == 36):
        return None
    _refuse_water_years(table, year, years)
    if weekly:
        is_iso = "iso" in fold(table.names[at])
        return _by_weeks(Dated(table, at_midnight(_none()), rest), years.labels, counts, is_iso)
    if month:
        counts = np.where((counts > 0) & (month[1] > 0), 3 * month[1] - 3 + counts, 0)
        rest.remove(month[0])
    return Dated(table, at_midnight(_dekads(years.labels, counts), years.notes), rest)


def _across(table: Table, year: int, years: Years, rest: list[int]) -> Dated | None:
    counted = {at: count for at in rest if (count := _count(table.names[at]))}
    named = {at: _month_and_third(table, at) for at in rest} if len(rest) >= 36 else {}
    if sorted(filter(None, named.values())) == list(range(1, 37)):
        counted = {at: count for at, count in named.items() if count}
    if sorted(counted.values()) != list(range(1, len(counted) + 1)):
        return None
    columns, counts = list(counted), np.array(list(counted.values()))[:, None]
    if len(columns) not in (36, 52, 53) or len(np.unique(years.labels)) < 0.9 * len(table):
        return None
    _refuse_water_years(table, year, years)
    labels, counts = np.broadcast_arrays(years.labels, counts)
    if len(columns) < 52:
        return stacked(table, columns, _dekads(labels, counts), years.notes)
    dated = stacked(table, columns, _none(), years.notes)
    filled = matches(dated.table.text(dated.candidates[0]), r".*\d.*")
    weeks = np.where(filled | (counts.ravel() < 53), counts.ravel(), 0)
    return _by_weeks(dated, labels.ravel(), weeks, False)


def months_by_thirds(dated: Dated) -> Dated:
    """A row per month and a column per ten-day period, if the dated table is one."""
    table, months = dated.table, dated.dates.days.astype("M8[M]")
    columns = [at for at in dated.candidates if _count(table.names[at])]
    if [_count(table.names[at]) for at in columns] != [1, 2, 3] or not _are_thirds(table, columns):
        return dated
    days = months.astype("M8[D]") + 10 * np.arange(3)[:, None] * _DAY
    return stacked(table, columns, days, dated.dates.notes)


def _are_thirds(table: Table, columns: list[int]) -> bool:
    return any(re.search(rf"{DEKAD}|^iii$|^11 20$", fold(table.names[at])) for at in columns)


def _month_and_third(table: Table, column: int) -> int:
    """Return the number in the year of a column headed like "Jan II", or else 0."""
    match = re.fullmatch(r"([^\W\d]{3,}) ?(\S+(?: \d+)?)", fold(table.names[column]))
    month = int(read_months(pa.array([match[1]]))[0]) if match else 0
    return 3 * month - 3 + _count(match[2]) if match and month and _count(match[2]) else 0


def _refuse_water_years(table: Table, year: int, years: Years) -> None:
    if years.span or says_water_year(table.names[year]):
        raise DataError(
            f"{table.source} numbers its steps within water years, whose first day it does not "
            "give. Give each row its date or its calendar year."
        )


def _none() -> Days:
    return np.array([], "M8[D]")


def _dekads(years: Ints, counts: Ints) -> Days:
    month, third = np.divmod(counts - 1, 3)
    return make_days(years, np.where(counts > 0, month + 1, 0), 10 * third + 1)


def _by_weeks(dated: Dated, years: Ints, weeks: Ints, is_iso: bool) -> Dated:
    """ISO weeks show by a week 53 in some years only. Other weeks count from 1 January."""
    valid = (years > 0) & (weeks > 0) & (weeks <= 53)
    span = np.arange(years[valid].min(), years[valid].max() + 2)
    opens = make_days(span, np.ones_like(span))
    fourth = opens + 3 * _DAY
    mondays = fourth - (fourth.astype(int) + 3) % 7 * _DAY
    long, has_53 = span[:-1][np.diff(mondays) > 364 * _DAY], np.unique(years[weeks == 53])
    if is_iso or (len(has_53) and np.isin(has_53, long).all()):
        opens, edges = mondays, np.arange(mondays[0], mondays[-1] + _DAY, 7 * _DAY)
        valid &= (weeks < 53) | np.isin(years, long)
        note = "Weeks were read as ISO weeks, from Monday to Sunday."
    elif len(has_53) and len(has_53) < len(np.unique(years[weeks == 52])):
        raise DataError(
            f"{dated.table.source} has a week 53 in {np.setdiff1d(has_53, long)[0]}, so its weeks "
            "are not ISO weeks. Give each row the date on which its week begins."
        )
    else:
        count = 52 + bool(len(has_53))
        edges = np.append(opens[:-1, None] + 7 * np.arange(count) * _DAY, opens[-1])
        note = "Weeks were counted from 1 January, and the last takes the rest of its year."
    days = opens[(years - span[0]).clip(0, len(span) - 1)] + 7 * (weeks - 1) * _DAY
    days[~valid] = np.datetime64("NaT", "D")
    return dated._replace(dates=at_midnight(days, (*dated.dates.notes, note)), weeks=edges)
