"""Recognising a record's layout, and turning it into a table with a date for every row."""

import numpy as np

from fewstep.core.errors import SettingError
from fewstep.reservoir.records.calendar import (
    DATE_NAMES,
    Dated,
    at_midnight,
    carried_down,
    day_column,
    days_of_year,
    month_column,
    named_like,
    others,
    times_of_day,
)
from fewstep.reservoir.records.crosstabs import (
    month_header,
    months_by_days,
    months_by_years,
    years_by_months,
)
from fewstep.reservoir.records.numbered import months_by_thirds, numbered_steps
from fewstep.reservoir.records.options import Options, parse_month
from fewstep.reservoir.records.undated import undated
from fewstep.reservoir.records.years import (
    Years,
    first_calendar_years,
    read_years,
    says_water_year,
    year_column,
)
from fewstep.tables.cells import sample
from fewstep.tables.dates import Dates, looks_like_dates, make_days, read_dates, read_serial_dates
from fewstep.tables.numbers import parse_numbers
from fewstep.tables.table import Table

_LATER_DATE = r"\b(obs|end|to|until|fin|bis|modif\w*|updat\w*)\b"


def find_layout(table: Table, options: Options) -> Dated:
    """Recognise how ``table`` gives its dates."""
    first_month = parse_month(options.get("first_month"), "--first-month")
    run = month_header(table)
    # Columns numbered 1 to 12 could be gauges, so they are months only if there are no dates.
    dated = (
        (years_by_months(table, run, first_month) if run and run.named else None)
        or _date_column(table, options)
        or numbered_steps(table)
        or _date_parts(table, first_month)
        or years_by_months(table, run, first_month)
        or months_by_years(table, first_month)
        or _serial_dates(table)
        or undated(table, first_month)
    )
    if dated.table is table:
        table.check_widths()
        return dated if options.get("column") else months_by_thirds(months_by_days(dated))
    if options.get("column"):
        raise SettingError(f"{table.source} is a table of years and months: leave out --column.")
    return dated


def _date_column(table: Table, options: Options) -> Dated | None:
    """One row per reading, with its date in one cell."""
    found = [at for at, cells in enumerate(table.columns) if looks_like_dates(cells)]
    variety = {at: len(sample(table.columns[at]).unique()) for at in found}
    found = [at for at in found if 2 * variety[at] > max(variety.values())]
    if not found or (len(table) > 1 and variety[found[0]] == 1):
        return None
    later = named_like(table, _LATER_DATE, found)
    column = min(
        found, key=lambda at: (at in later, at not in named_like(table, DATE_NAMES, found))
    )
    # A water year such as 2001-02 is spelled like a month.
    if (years := read_years(sample(table.columns[column]).to_pylist(), named=False)) and years.span:
        return None
    dates, rest = read_dates(table, column, options.get("date_order")), others(table, *found)
    if not np.nan_to_num(dates.seconds).any():
        dates = dates._replace(seconds=times_of_day(table, rest))
    return Dated(table, dates, rest)


def _date_parts(table: Table, first_month: np.datetime64 | None) -> Dated | None:
    """One row per reading, with year, month and perhaps day in columns of their own."""
    if (year := year_column(table, others(table))) is None:
        return None
    if (month := month_column(table, others(table, year[0]))) is None:
        return _year_and_day(table, *year)
    day = day_column(table, others(table, year[0], month[0]))
    years, months = carried_down(table, *year), month[1]
    # The month in which the label moves on tells calendar years from water years.
    labels, cycle = years.labels[months > 0], months[months > 0]
    turns = cycle[1:][(np.diff(labels) == 1) & (np.diff(cycle) % 12 == 1)]
    opening = int(np.bincount(turns).argmax()) if len(turns) else 1
    starts, opening, notes = first_calendar_years(
        table, years, table.names[year[0]], opening, first_month
    )
    days = make_days(starts + (months < opening), months, day[1] if day else 1)
    rest = others(table, year[0], month[0], day[0] if day else None)
    return Dated(table, Dates(days, times_of_day(table, rest), notes), rest)


def _year_and_day(table: Table, column: int, years: Years) -> Dated | None:
    """One row per day, with the year and the day of the year."""
    day = days_of_year(table, others(table, column))
    if day is None or says_water_year(table.names[column]):
        return None
    opens = make_days(years.labels, np.ones_like(years.labels))
    days = opens + (day[1] - 1).astype("m8[D]")
    days[days.astype("M8[Y]") != opens] = np.datetime64("NaT", "D")
    return Dated(table, at_midnight(days, years.notes), others(table, column, day[0]))


def _serial_dates(table: Table) -> Dated | None:
    """One row per reading, dated by a spreadsheet's day numbers."""
    named = named_like(table, DATE_NAMES, others(table))
    for at in named or others(table)[:1]:
        values = parse_numbers(table, at, decimal=".")
        known = values[np.isfinite(values)]
        steps = np.abs(np.diff(np.floor(known)))
        # Small numbers count rows, days of the year or years.
        if len(steps) and known.max() > (366 if named and np.median(steps) > 27 else 2200):
            regular = np.isin(steps, (0, 1, 7, 10, 11, 28, 29, 30, 31)).mean() > 0.8 and steps.any()
            is_packed = len(known) > 31 and (known % 100 <= 31).all()  # As 010131 is.
            if regular and not is_packed and known.min() > 1 and known.max() < 110_000:
                return Dated(table, read_serial_dates(values), others(table, at))
    return None
