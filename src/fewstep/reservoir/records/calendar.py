"""Finding the columns of a table that hold months, days and times."""

import re
from typing import NamedTuple

import numpy as np

from fewstep.core.arrays import Floats, Ints
from fewstep.reservoir.records.years import Years
from fewstep.tables.cells import last_filled, matches, sample
from fewstep.tables.dates import (
    Dates,
    Days,
    looks_like_dates,
    looks_like_times,
    read_months,
    read_times,
)
from fewstep.tables.numbers import parse_numbers
from fewstep.tables.table import Table, fold

_MONTH = (
    r"(^| )(months?|mon|mo|mnth|mth|mm|mes|mese|mois|monat|maand|manad|maned|ay|bulan|месяц|月)"
)
_DAY = r"^(days?|dd|dy|d|dia|jour|tag|giorno|dag|dzien|den|gun|hari|день|日)"
_MONTH_ALONE = r"\d{0,2}|\pL+\.?|\d{4}[Mm]?\d\d|[\pL\d]+[^\pL\d]+[\pL\d]+[月월]?"
_HOUR = r"^(hour|hr|hh|hhmm|time|hora|heure|stunde|zeit|uhrzeit)$"
DATE_NAMES = r"\b(date\w*|dat[ao]|datum|fecha|time\w*|tarih|tanggal|дата|日期|period|month|day)\b"
WEEK = r"(iso ?)?weeks?|wk|kw|woche|semana|semaine|settimana|uke|vecka"
DEKAD = r"de[ck]ad[ea]?|decena|(ten|10) ?da(y|ily)"
OTHER_STEPS = rf"{WEEK}|{DEKAD}|pentade?|fortnight|quincena|quarter|qtr|season"
STEPS_READ = "A record must go by months, ten-day periods, weeks or days, or be finer."


class Dated(NamedTuple):
    """A table with a date for each row, and the columns that may hold its values."""

    table: Table
    dates: Dates
    candidates: list[int]
    weeks: Days | None = None
    """When each week begins, in a table that numbers them."""


def others(table: Table, *taken: int | None) -> list[int]:
    return [at for at in range(len(table.columns)) if at not in taken]


def named_like(table: Table, pattern: str, among: list[int]) -> list[int]:
    return [at for at in among if re.search(pattern, fold(table.names[at]))]


def _whole(table: Table, column: int) -> Ints:
    """Return a column of small whole numbers, and 0 for any other cell."""
    values = parse_numbers(table, column, decimal=".")
    return np.where((values == np.floor(values)) & (abs(values) < 1e4), values, 0).astype(int)


def at_midnight(days: Days, notes: tuple[str, ...] = ()) -> Dates:
    return Dates(days, np.zeros(len(days)), notes)


def times_of_day(table: Table, among: list[int]) -> Floats:
    """Return the times of day, if they have a column of their own."""
    for at in among:
        if looks_like_times(table.columns[at]):
            return np.nan_to_num(read_times(table.text(at)))
    hour, minute = (
        next((_whole(table, at) for at in named_like(table, name, among)), np.zeros(len(table)))
        for name in (_HOUR, "^minute$")
    )
    if hour.max() > 24:  # Written as 0630.
        hour, minute = np.divmod(hour, 100)
    return hour * 3600.0 + minute * 60


def month_column(table: Table, among: list[int]) -> tuple[int, Ints] | None:
    """Return the column of months: one named so, else one that steps through the year."""
    named = named_like(table, rf"{_MONTH}( nu| no|$)", among)
    for at in named + among:
        if not read_months(sample(table.columns[at])).any():
            continue
        months = read_months(table.text(at))
        steps = np.diff(months[months > 0]) % 12
        in_order = np.isin(steps, (0, 1, 11)).sum() > 0.9 * len(steps) and steps.any()
        if (months > 0).mean() > 0.6 and (at in named or in_order):
            return at, months
    return None


def day_column(table: Table, among: list[int]) -> tuple[int, Ints] | None:
    """Return the column of days: one named so, else one that counts up to 31."""
    named = named_like(table, rf"{_DAY}( nu| no| of month|$)", among)
    for at in named + among:
        days = _whole(table, at)
        counts_up = (np.abs(np.diff(days)) == 1).sum() > 0.85 * len(days) and days.max() >= 28
        if days.max() <= 31 and (counts_up or (at in named and (days > 0).mean() > 0.6)):
            return at, days
    return None


def gives_days(table: Table) -> bool:
    """Tell whether a table dates its rows to the day, and not only to the month."""
    found = [at for at, cells in enumerate(table.columns) if looks_like_dates(cells)]
    found = found or named_like(table, DATE_NAMES, others(table))
    has_days = any(not matches(sample(table.columns[at]), _MONTH_ALONE).all() for at in found)
    return has_days or bool(named_like(table, rf"{_DAY}( nu| no| of \w+|$)", others(table)))


def days_of_year(table: Table, among: list[int]) -> tuple[int, Ints] | None:
    """Return the column that is named as the day of the year."""
    for at in named_like(table, rf"^(doy|jday|yday|julian.*|day of year)$|{_DAY}$", among):
        days = _whole(table, at)
        if 31 < days.max() <= 366:
            return at, days
    return None


def carried_down(table: Table, column: int, years: Years) -> Years:
    """Give a blank cell the year above it, as where a year is written only once."""
    return years._replace(labels=years.labels[last_filled(matches(table.text(column), ""))])
