"""Records without dates, and tables whose rows are something other than months."""

import re

import numpy as np
import pyarrow.compute as pc

from fewstep.core.errors import DataError, SettingError
from fewstep.reservoir.records.calendar import (
    DATE_NAMES,
    OTHER_STEPS,
    STEPS_READ,
    Dated,
    at_midnight,
    month_column,
    named_like,
    others,
)
from fewstep.reservoir.records.years import year_column
from fewstep.tables.cells import FLAGGED_NUMBER, matches, sample
from fewstep.tables.dates import read_months
from fewstep.tables.numbers import parse_numbers
from fewstep.tables.table import Table, fold

_STEP = re.compile(rf"({OTHER_STEPS})( \w+){{0,2}}|day|doy|hour|day (no|of \w+)")
_NOT_MONTHLY = r"\b(hourly|daily|weekly|ten day|10 day|annual|yearly)\b"


class UndatedError(DataError):
    """A table has none of the layouts of a record."""


def undated(table: Table, first_month: np.datetime64 | None) -> Dated:
    """One row per month, from the month that the user gives, unless the table says otherwise."""
    _refuse_other_calendars(table)
    if first_month is None:
        words = fold(table.preamble)
        is_other = re.search(_NOT_MONTHLY, words) and "month" not in words
        advice = "" if is_other else " Only if it holds one value per month, give --first-month."
        raise UndatedError(
            f"{table.source} has no dates that can be read. It needs a column of dates, columns of "
            f"year and month, or years against twelve months.{advice} If it has month names in an "
            "encoding other than UTF-8, UTF-16 or Windows-1252, save it as UTF-8."
        )
    if table.separator and np.ptp(table.lines) >= len(table):
        raise DataError(
            f"{table.source} has no dates, so its empty lines could be months. Write NA for each "
            "month that has no value, and leave no line empty."
        )
    months = first_month + np.arange(len(table))
    stated = month_column(table, others(table))
    has_months = stated and set(stated[1]) == set(range(1, 13))
    if stated and has_months and (wrong := stated[1] != months.view(int) % 12 + 1).any():
        row = int(wrong.argmax())
        raise SettingError(
            f"{table.place(row, stated[0])} is not {months[row]}, as --first-month {first_month} "
            "would make it."
        )
    return Dated(table, at_midnight(months.astype("M8[D]")), others(table))


def _refuse_other_calendars(table: Table) -> None:
    """Refuse a table that tells the time in some way, since counting its rows would overrule it."""
    source, every = table.source, others(table)
    if len(every) < 2:
        return
    steps = [(at, it) for at in every for it in table.labels[at] if _STEP.fullmatch(fold(it))]
    for at, label in steps:
        cells = table.text(at)
        # Beside months, a season or a quarter repeats.
        if 2 * pc.equal(cells[1:], cells[:-1]).true_count < len(cells):
            raise UndatedError(
                f"{source} counts its rows by '{label}', and has no dates that can be read. "
                + STEPS_READ
            )
    if year := year_column(table, every):
        labels = year[1].labels
        counts = np.unique(labels, return_counts=True)[1]
        rows, is_calendar = counts.max(), (np.diff(labels) >= 0).all() and labels.min() > 0
        if is_calendar and ((rows > 12 and year[0] == 0) or (rows != 12 and len(counts) > 2)):
            advice = (
                "Divide a year's demand among its months, and give a forecast the day on which it "
                "was known, such as 2024-04-01."
                if rows == 1
                else "If it has month names, save it as UTF-8."
            )
            raise UndatedError(
                f"{source} has {rows} row{'s' * int(rows > 1)} a year, and no dates or twelve "
                f"months that can be read. {STEPS_READ} {advice}"
            )
    for at in dict.fromkeys([*named_like(table, DATE_NAMES, every), 0]):
        if _tells_time(table, at):
            raise UndatedError(
                f"{table.place(0, at)} is no date that can be read. Write days as 2024-01-31 and "
                f"months as 2024-01. {STEPS_READ}"
            )


def _tells_time(table: Table, column: int) -> bool:
    """Tell whether a column looks like dates or a clock, other than a plain count of months."""
    cells = sample(table.columns[column])
    coded = matches(cells, r".*\d.*") & ~matches(cells, FLAGGED_NUMBER)
    # These pass for numbers: 2024W05, 31012024 and 31 Jan.
    coded |= matches(cells, r"\d{4}\pL\d+|[0-3]\d[0-3]\d(19|20)\d\d")
    coded |= read_months(pc.replace_substring_regex(cells, r"^\d+\W?(\pL*).*", r"\1")) > 0
    if coded.mean() > 0.5:
        return len(cells.unique()) > 12
    values = parse_numbers(table, column, decimal=".")
    steps = np.diff(values[np.isfinite(values)])
    if len(steps) < 5 or not ((steps > 0).all() or (steps < 0).all()):
        return False
    usual, first = np.median(steps), np.nanmin(values)
    is_named = bool(named_like(table, DATE_NAMES, [column]))
    is_monthly = (usual == 1 and first < 1000) or abs(12 * usual - 1) < 0.1 or 30 <= usual <= 31
    return not is_monthly and bool(is_named or first > 1000)
