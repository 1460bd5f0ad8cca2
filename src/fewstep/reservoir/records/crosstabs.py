"""Records with many values to a row: years by months, months by years, months by days."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa

from fewstep.core.errors import DataError
from fewstep.reservoir.records.calendar import (
    Dated,
    at_midnight,
    carried_down,
    day_column,
    month_column,
    others,
)
from fewstep.reservoir.records.years import (
    first_calendar_years,
    read_years,
    says_water_year,
    says_year,
    year_column,
)
from fewstep.tables.cells import NUMBER, matches, sample
from fewstep.tables.dates import Days, make_days
from fewstep.tables.months import MonthRun, find_months
from fewstep.tables.table import Table


def month_header(table: Table) -> MonthRun | None:
    """Return the columns that a header row gives to the twelve months, if it does."""
    for row in reversed(table.header[-8:]):
        if run := find_months(row):
            break
    else:
        return None
    if not run.named and any(re.fullmatch(r"\D*14\D*", it) for it in row[max(run.places) :]):
        return None  # The first twelve of more weeks, days or gauges.
    if len(row) > 36 and all(re.search(r"\b(i+|[123]|\d\d-\d\d)$", it, re.I) for it in row[1:37]):
        return None  # Each month's ten-day periods.
    rest = ["" if at in run.places else label for at, label in enumerate(row)]
    again = find_months(rest) if run.named else None
    if again and again.named and matches(sample(table.columns[again.places[0]]), NUMBER).all():
        raise DataError(f"{table.source} has two sets of twelve months. Keep one of them.")
    # A header may lack a word for the years or, between spaces, have several.
    start, spaced = min(run.places), table.separator == " "
    if start == 0 or (spaced and (says_year(row[start - 1]) or says_water_year(" ".join(row)))):
        year = year_column(table, others(table)[: start + 1])
        if year and max(run.places) - start + year[0] + 1 < len(table.columns):
            return run._replace(places=[at - start + year[0] + 1 for at in run.places])
    return run


def years_by_months(
    table: Table, run: MonthRun | None, first_month: np.datetime64 | None
) -> Dated | None:
    """A row per year, or per year and day, and a column per month."""
    columns = run.places if run else []
    year = year_column(table, others(table, *columns))
    if year is None:
        if run and run.named:
            raise DataError(f"{table.source} has a column for each month, but none of years.")
        return None
    if run is None:
        columns = list(range(year[0] + 1, len(table.columns)))[:12]
        # After the months, a total, a mean and the extremes may follow.
        if any(table.names) or not 12 <= len(table.columns) - year[0] - 1 <= 16:
            return None
    elif table.separator == " " and not any(table.names) and min(columns) != year[0] + 1:
        raise DataError(f"The header of {table.source} does not line up with its columns.")
    day = day_column(table, others(table, year[0], *columns))
    years = carried_down(table, *year) if day else year[1]
    label = table.names[year[0]] if run and run.named else table.preamble
    starts, opening, notes = first_calendar_years(
        table, years, label, run.first if run else None, first_month
    )
    months = (np.arange(12)[:, None] + (run.first if run and run.named else opening) - 1) % 12 + 1
    days = make_days(starts + (months < opening), months, day[1] if day else 1)
    return stacked(table, columns, days, notes)


def months_by_years(table: Table, first_month: np.datetime64 | None) -> Dated | None:
    """A row per month and a column per year."""
    month = month_column(table, others(table))
    if month is None:
        return None
    for row in [*reversed(table.header), [table.text(at)[0].as_py() for at in others(table)]]:
        if (years := read_years(row, named=False)) and (years.labels >= 0).sum() > 1:
            break
    else:
        return None
    months, columns = month[1], np.flatnonzero(years.labels >= 0)
    if lacking := set(range(1, 13)) - set(months):
        raise DataError(
            f"{table.source} has a column per year, but no row for month {min(lacking)}."
        )
    opening = int(months[months > 0][0])
    label = row[month[0]] if says_water_year(row[month[0]]) else ""
    starts, opening, notes = first_calendar_years(table, years, label, opening, first_month)
    table, months = table.rows(months > 0), months[months > 0]
    day = day_column(table, others(table, month[0], *columns))
    # Three rows to a month are its ten-day periods, however they are labelled.
    in_thirds = len(months) == 36 and not np.ptp(months.reshape(-1, 3), axis=1).any()
    firsts = np.tile([1, 11, 21], 12) if in_thirds else day[1] if day else 1
    days = make_days(starts[columns, None] + (months < opening), months, firsts)
    return stacked(table, columns.tolist(), days, notes)


def months_by_days(dated: Dated) -> Dated:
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
            return stacked(table, columns, days, dated.dates.notes)
    return dated


def stacked(table: Table, columns: list[int], days: Days, notes: tuple[str, ...]) -> Dated:
    """Lay ``columns`` end to end. ``days`` has a row for each of them."""
    spare = 0 if table.widths is None else int(np.median(table.widths))
    table.check_widths(min(spare, 2))  # A year's total or mean may go without a name.
    kept, rows = others(table, *columns), np.tile(np.arange(len(table)), len(columns))
    cells = [table.columns[at] for at in columns]
    if len({it.type for it in cells}) > 1:
        cells = [table.text(at) for at in columns]
    long = replace(
        table,
        columns=[*(table.columns[at].take(rows) for at in kept), pa.concat_arrays(cells)],
        names=[*(table.names[at] for at in kept), "values"],
        header=[[*(row[at] for at in kept), row[columns[0]]] for row in table.header],
        lines=table.lines[rows],
        widths=None,
    )
    return Dated(long, at_midnight(days.ravel(), notes), [len(kept)])
