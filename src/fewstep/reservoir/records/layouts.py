"""The layouts of a record. Each is turned into a table with a date for every row."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from fewstep.core.errors import DataError, SettingError
from fewstep.reservoir.records.options import Options, parse_month
from fewstep.reservoir.records.years import (
    Years,
    first_calendar_years,
    read_years,
    says_water_year,
    year_column,
)
from fewstep.tables.cells import NUMBER, Floats, Ints, matches, sample
from fewstep.tables.dates import (
    TIME,
    Dates,
    Days,
    looks_like_dates,
    make_days,
    read_dates,
    read_months,
    read_serial_dates,
    read_times,
)
from fewstep.tables.months import MonthRun, find_months
from fewstep.tables.numbers import parse_numbers
from fewstep.tables.table import Table, fold

_DATE = r"\b(date\w*|dat[ao]|datum|fecha|time\w*|tarih|tanggal|дата|日期|period|month|day)\b"
_MONTH = (
    r"(^| )(months?|mon|mo|mnth|mth|mm|mes|mese|mois|monat|maand|manad|maned|ay|bulan|месяц|月)"
)
_DAY = r"(^| )(days?|dd|dy|d|dia|jour|tag|giorno|dag|dzien|den|gun|hari|день|日)"
_HOUR = r"(hour|hr|hh|hora|heure|stunde)"
_LATER_DATE = r"\b(obs|end|to|until|fin|bis|modif\w*|updat\w*)\b"


class Dated(NamedTuple):
    """A table with a date for each row, and the columns that may hold its values."""

    table: Table
    dates: Dates
    candidates: list[int]


def find_layout(table: Table, options: Options) -> Dated:
    """Recognise how ``table`` gives its dates."""
    first_month = parse_month(options.get("first_month"), "--first-month")
    run = next(filter(None, map(find_months, reversed(table.header[-8:]))), None)
    dated = _years_by_months(table, run, first_month) if run and run.named else None
    if dated is None:
        dated = (
            _date_column(table, options)
            or _date_parts(table, first_month)
            or _years_by_months(table, run, first_month)
            or _months_by_years(table, first_month)
            or _serial_dates(table)
            or _undated(table, first_month)
        )
    if dated.table is table:
        table.check_widths()
        return dated if options.get("column") else _months_by_days(dated)
    if options.get("column"):
        raise SettingError(f"{table.source} is a table of years and months: leave out --column.")
    return dated


def _others(table: Table, *taken: int | None) -> list[int]:
    return [at for at in range(len(table.columns)) if at not in taken]


def _named(table: Table, pattern: str, among: list[int]) -> list[int]:
    return [at for at in among if re.search(pattern, fold(table.names[at]))]


def _whole(table: Table, column: int) -> Ints:
    """Return a column of small whole numbers, and 0 for any other cell."""
    values = parse_numbers(table, column, decimal=".")
    return np.where((values == np.floor(values)) & (abs(values) < 1e4), values, 0).astype(int)


def _at_midnight(days: Days, notes: tuple[str, ...] = ()) -> Dates:
    return Dates(days, np.zeros(len(days)), notes)


def _times(table: Table, among: list[int]) -> Floats:
    """Return the times of day, if they have a column of their own."""
    for at in among:
        if matches(sample(table.columns[at]), rf"(?i){TIME}").mean() > 0.5:
            return read_times(table.text(at))
    hours = _named(table, f"^{_HOUR}$", among)
    return _whole(table, hours[0]) * 3600.0 if hours else np.zeros(len(table))


def _date_column(table: Table, options: Options) -> Dated | None:
    """One row per reading, with its date in one cell."""
    found = [at for at, cells in enumerate(table.columns) if looks_like_dates(cells)]
    variety = {at: len(sample(table.columns[at]).unique()) for at in found}
    found = [at for at in found if 2 * variety[at] > max(variety.values())]
    if not found or (len(table) > 1 and variety[found[0]] == 1):
        return None
    later = _named(table, _LATER_DATE, found)
    column = min(found, key=lambda at: (at in later, at not in _named(table, _DATE, found)))
    # A water year such as 2001-02 is spelled like a month.
    if (years := read_years(sample(table.columns[column]).to_pylist(), named=False)) and years.span:
        return None
    dates, rest = read_dates(table, column, options.get("date_order")), _others(table, *found)
    if not np.nan_to_num(dates.seconds).any():
        dates = dates._replace(seconds=_times(table, rest))
    return Dated(table, dates, rest)


def _month_column(table: Table, among: list[int]) -> tuple[int, Ints] | None:
    """Return the column of months: one named so, else one that steps through the year."""
    named = _named(table, rf"{_MONTH}( nu| no|$)", among)
    for at in named + among:
        months = read_months(table.text(at))
        steps = np.diff(months[months > 0]) % 12
        in_order = np.isin(steps, (0, 1, 11)).sum() > 0.9 * len(steps) and steps.any()
        if (months > 0).mean() > 0.6 and (at in named or in_order):
            return at, months
    return None


def _day_column(table: Table, among: list[int]) -> tuple[int, Ints] | None:
    """Return the column of days: one named so, else one that counts up to 31."""
    named = _named(table, rf"{_DAY}( nu| no| of month|$)", among)
    for at in named + among:
        days = _whole(table, at)
        counts_up = (np.abs(np.diff(days)) == 1).sum() > 0.85 * len(days) and days.max() >= 28
        if days.max() <= 31 and (counts_up or (at in named and (days > 0).mean() > 0.6)):
            return at, days
    return None


def _carried_down(table: Table, column: int, years: Years) -> Years:
    """Give a blank cell the year above it, as where a year is written only once."""
    written = np.where(matches(table.text(column), ""), 0, np.arange(len(table)))
    return years._replace(labels=years.labels[np.maximum.accumulate(written)])


def _date_parts(table: Table, first_month: np.datetime64 | None) -> Dated | None:
    """One row per reading, with year, month and perhaps day in columns of their own."""
    year = year_column(table, _others(table))
    month = year and _month_column(table, _others(table, year[0]))
    if not year or not month:
        return None
    day = _day_column(table, _others(table, year[0], month[0]))
    years, months = _carried_down(table, *year), month[1]
    # The month in which the label moves on tells calendar years from water years.
    labels, cycle = years.labels[months > 0], months[months > 0]
    turns = cycle[1:][(np.diff(labels) == 1) & (np.diff(cycle) % 12 == 1)]
    opening = int(np.bincount(turns).argmax()) if len(turns) else 1
    starts, opening, notes = first_calendar_years(
        table, years, table.names[year[0]], opening, first_month
    )
    starts = np.where(starts < 0, -1, starts + (months < opening))
    days = make_days(starts, months, day[1] if day else 1)
    rest = _others(table, year[0], month[0], day[0] if day else None)
    return Dated(table, Dates(days, _times(table, rest), notes), rest)


def _stacked(table: Table, columns: list[int], days: Days, notes: tuple[str, ...]) -> Dated:
    """Lay ``columns`` end to end. ``days`` has a row for each of them."""
    spare = 0 if table.widths is None else int(np.median(table.widths))
    table.check_widths(min(spare, 2))  # A year's total or mean may go without a name.
    kept, rows = _others(table, *columns), np.tile(np.arange(len(table)), len(columns))
    cells = [table.columns[at] for at in columns]
    if len({it.type for it in cells}) > 1:
        cells = [table.text(at) for at in columns]
    stacked = replace(
        table,
        columns=[*(table.columns[at].take(rows) for at in kept), pa.concat_arrays(cells)],
        names=[*(table.names[at] for at in kept), "values"],
        header=[[*(row[at] for at in kept), row[columns[0]]] for row in table.header],
        lines=table.lines[rows],
        widths=None,
    )
    return Dated(stacked, _at_midnight(days.ravel(), notes), [len(kept)])


def _years_by_months(
    table: Table, run: MonthRun | None, first_month: np.datetime64 | None
) -> Dated | None:
    """A row per year, or per year and day, and a column per month."""
    columns = list(run.places) if run else []
    if run and columns[0] == 0 and len(table.columns) > 12 and year_column(table, [0]):
        columns = [at + 1 for at in columns]  # The header has no word for the years.
    year = year_column(table, _others(table, *columns))
    if year is None:
        return None
    if run is None:
        columns = list(range(year[0] + 1, len(table.columns)))[:12]
        if any(table.names) or len(columns) < 12:
            return None
    elif first_month is not None and run.named and first_month.astype(int) % 12 + 1 != run.first:
        raise SettingError(f"--first-month {first_month} is not the table's first month.")
    day = _day_column(table, _others(table, year[0], *columns))
    years = _carried_down(table, *year) if day else year[1]
    title = " ".join(cell for row in table.header for cell in row)
    label = table.names[year[0]] if run and run.named else title
    starts, opening, notes = first_calendar_years(
        table, years, label, run.first if run else None, first_month
    )
    carry, months = np.divmod(np.arange(12)[:, None] + opening - 1, 12)
    days = make_days(np.where(starts < 0, -1, starts + carry), months + 1, day[1] if day else 1)
    return _stacked(table, columns, days, notes)


def _months_by_years(table: Table, first_month: np.datetime64 | None) -> Dated | None:
    """A row per month and a column per year."""
    month = _month_column(table, _others(table))
    if month is None:
        return None
    for row in [*reversed(table.header), [table.text(at)[0].as_py() for at in _others(table)]]:
        if (years := read_years(row, named=False)) and (years.labels >= 0).sum() > 1:
            break
    else:
        return None
    months, columns = month[1], np.flatnonzero(years.labels >= 0)
    opening = int(months[months > 0][0])
    label = row[month[0]] if says_water_year(row[month[0]]) else ""
    starts, opening, notes = first_calendar_years(table, years, label, opening, first_month)
    table, months = table.rows(months > 0), months[months > 0]
    day = _day_column(table, _others(table, month[0], *columns))
    days = make_days(starts[columns, None] + (months < opening), months, day[1] if day else 1)
    return _stacked(table, columns.tolist(), days, notes)


def _months_by_days(dated: Dated) -> Dated:
    """A row per month and a column per day, if the dated table is one."""
    table, months = dated.table, dated.dates.days.astype("M8[M]")
    families: dict[str, dict[int, int]] = {}
    for at in dated.candidates:
        if match := re.fullmatch(r"(\D*)(\d\d?)", table.names[at]):
            families.setdefault(match[1], {})[int(match[2])] = at
    for family in families.values():
        columns = [family[day] for day in sorted(family)]
        has_numbers = matches(sample(table.columns[columns[0]]), NUMBER).mean() > 0.5
        is_monthly = (dated.dates.days == months)[~np.isnat(months)].all()
        if sorted(family) == list(range(1, 32)) and has_numbers and is_monthly:
            days = months.astype("M8[D]") + np.arange(31)[:, None]
            days[days.astype("M8[M]") != months] = np.datetime64("NaT", "D")
            return _stacked(table, columns, days, dated.dates.notes)
    return dated


def _serial_dates(table: Table) -> Dated | None:
    """One row per reading, dated by a spreadsheet's day numbers."""
    named = _named(table, _DATE, _others(table))
    for at in named or _others(table)[:1]:
        values = parse_numbers(table, at, decimal=".")
        known = values[np.isfinite(values)]
        steps = np.abs(np.diff(np.floor(known)))
        # Small numbers count rows, days of the year or years.
        if len(steps) and known.max() > (366 if named and steps.max() > 1 else 2200):
            regular = np.isin(steps, (0, 1, 28, 29, 30, 31)).mean() > 0.8 and steps.any()
            if regular and known.min() > 1 and known.max() < 110_000:
                return Dated(table, read_serial_dates(values), _others(table, at))
        elif named and len(steps) and known.min() > 366:
            return Dated(table, read_serial_dates(values), _others(table, at))
    return None


def _undated(table: Table, first_month: np.datetime64 | None) -> Dated:
    """One row per month, from the month that the user gives."""
    if first_month is None:
        raise DataError(
            f"{table.source} has no dates that can be read. It needs a column of dates, columns of "
            "year and month, or years against twelve months. If it holds one value per month, give "
            "--first-month. If its month names are in a legacy encoding, save it as UTF-8."
        )
    if table.separator and np.ptp(table.lines) >= len(table):
        raise DataError(f"{table.source} has no dates, so it must not have empty lines.")
    days = (first_month + np.arange(len(table))).astype("M8[D]")
    return Dated(table, _at_midnight(days), _others(table))
