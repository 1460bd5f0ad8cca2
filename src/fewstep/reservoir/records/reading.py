"""Reading a record as volumes by month, or by a shorter step."""

import re
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from fewstep.core.arrays import Flags, Floats
from fewstep.core.errors import DataError, FewstepError, SettingError
from fewstep.core.files import PathLike
from fewstep.reservoir.records.labels import names_an_extreme
from fewstep.reservoir.records.layouts import find_layout
from fewstep.reservoir.records.options import Options, check_options, parse_month
from fewstep.reservoir.records.parameters import refuse_canadian_levels, refuse_other_statistics
from fewstep.reservoir.records.series import Readings
from fewstep.reservoir.records.stated_units import settle_unit
from fewstep.reservoir.records.steps import (
    coarser_part,
    fill_gaps,
    following,
    is_monthly,
    over_days,
    row_edges,
    spans,
    step_dates,
)
from fewstep.reservoir.records.undated import UndatedError
from fewstep.reservoir.records.values import (
    INFLOW_NAMES,
    STORAGE_NAMES,
    choose_column,
    read_values,
    select_rows,
)
from fewstep.reservoir.seasons import STEPS_A_YEAR, noun, step_edges, step_named
from fewstep.reservoir.units import Unit, factor, monthly, parse_unit
from fewstep.tables.dates import Days
from fewstep.tables.reading import read_table
from fewstep.tables.table import Table, fold

MAX_RECORD_BYTES = 200_000_000
_NUMBER_NAMES = (r".*\b(price|forecast)s?\b.*",)
_ONLY_STORAGE = r"(?!.*(flow|change|delta|evap|release|loss)).*\b(storage|contents)\b.*"

type Source = PathLike | pd.Series[Any] | pd.DataFrame | Table


@dataclass(frozen=True, eq=False)
class Record:
    """One value per step, without a break, and what a reader of the results should know."""

    volumes: pd.Series[float]
    unit: str
    notes: tuple[str, ...] = ()
    column: str = ""
    rate: str | None = None
    """The unit of the source, if that was a rate other than one per month."""
    step: str = "month"
    """A step shorter than a month is dated by its first day."""
    end: np.datetime64 | None = None
    """The day after the last of such steps."""

    @property
    def edges(self) -> Days:
        """The day on which each step begins, and the day after the last."""
        index = pd.PeriodIndex(self.volumes.index).asi8
        if self.end is not None:
            return np.append(index.view("M8[D]"), self.end)
        return np.append(index, index[-1] + 1).view("M8[M]").astype("M8[D]")


def open_record(source: Source, *, sheet: str | None = None) -> Table:
    """Return the table in ``source``, so that several columns can be read from one parse."""
    if isinstance(source, Table):
        return source
    if isinstance(source, pd.Series):
        return Table.from_frame(source.to_frame(source.name or "values"), "The series")
    return read_table(source, sheet=sheet, suits=_is_dated, ragged=True, max_bytes=MAX_RECORD_BYTES)


def _is_dated(table: Table) -> bool:
    try:
        return len(find_layout(table, {}).table) > 2
    except FewstepError as error:
        return not isinstance(error, UndatedError)


def read_inflow(
    source: Source,
    unit: str | Unit | None = None,
    *,
    step: str = "month",
    spread: bool = False,
    **options: Unpack[Options],
) -> Record:
    """Read a record of flow, or of evaporation, as a volume per ``step``.

    A step shorter than the record's own is refused, unless its rows may be ``spread`` evenly.

    ``unit`` is a mean rate, or an amount per row. It can be left out if the file states it.

    >>> flow = pd.Series(1.0, index=pd.date_range("2024-01-15", "2024-03-31"))
    >>> record = read_inflow(flow, "m3/s", to="ML")
    >>> record.volumes.round(1).tolist(), record.notes
    ([2505.6, 2678.4], ('Incomplete at the start or end, and left out: 1 month (2024-01).',))
    """
    readings, unit, to = _readings(source, unit, options, INFLOW_NAMES)
    _check_is_flow(readings, unit, is_chosen=options.get("column") is not None)
    dates, values = readings.regular(options.get("duplicates"), add_up=unit.per is None)
    own, rows, notes = row_edges(readings.dated, readings.steps)
    step, name = step_named(step), readings.dated.table.source
    readings.notes += notes
    if unit.per == "month" and own != "month":
        kind = "is daily" if own == "day" else f"goes by the {noun(own)}"
        raise SettingError(f"{name} {kind}, so its unit cannot be {unit}.")
    if STEPS_A_YEAR[own] < STEPS_A_YEAR[step] and not spread:
        raise SettingError(
            f"{name} has one value a {noun(own)}, so it cannot give steps of a {noun(step)}. "
            f'Choose step = "{own}", or give a finer record.'
        )
    rate = None if unit.per in (None, "month") else unit.name
    if own == "month" and step != "month":
        rows = np.append(dates, following(dates[-1:])).astype("M8[D]")
        values, unit = monthly(values, unit, to, np.diff(rows).astype(int)), to
        dates = rows[:-1]
    if rows is not None:
        dates, values = over_days(dates, values, rows, add_up=unit.per is None)
        if own not in (step, "month") and (own, step) != ("10 days", "month") and not spread:
            readings.notes.append(f"A {noun(own)} that two steps share was divided by its days.")
    if step != "month":
        daily = _daily_amounts(dates, values, unit, to)
        return replace(
            _by_steps(readings, dates, daily, step, rows if own == step else None, to, options),
            rate=rate,
        )
    months, opens, lengths = np.unique(dates.astype("M8[M]"), return_index=True, return_counts=True)
    whole = np.logical_and.reduceat(_between_values(values), opens)
    chosen = _chosen_months(readings, months, whole)
    values = _mended(readings, dates, values, np.repeat(chosen, lengths), options)
    sums = np.add.reduceat(values, opens)[chosen]
    days = (following(months).astype("M8[D]") - months.astype("M8[D]")).astype(int)[chosen]
    volumes = monthly(sums / lengths[chosen] if unit.per else sums, unit, to, days)
    if not is_monthly(dates) and (volumes < 0).any():
        readings.notes.append(f"The total is negative for {spans(months[chosen][volumes < 0])}.")
    return replace(_record(readings, months[chosen], volumes, to), rate=rate)


def _daily_amounts(dates: Days, values: Floats, unit: Unit, to: Unit) -> Floats:
    months = dates.astype("M8[M]")
    days = (following(months).astype("M8[D]") - months).astype(int)
    return monthly(values, unit, to, days) / (days if unit.per else 1)


def _by_steps(
    readings: Readings,
    dates: Days,
    daily: Floats,
    step: str,
    own_edges: Days | None,
    unit: Unit,
    options: Options,
) -> Record:
    """Add up the days of every whole step. A weekly record keeps its own weeks."""
    inside = _between_values(daily)
    _chosen_months(readings, dates.astype("M8[M]"), inside, partial=False)
    days = dates[inside & readings.wanted(dates)]
    beyond = following(days)[-1]
    edges = step_edges(step, days[0], beyond) if own_edges is None else own_edges
    edges = edges[(edges >= days[0]) & (edges <= beyond)]
    # A week 53 of a day or two joins the week before it.
    edges = edges[np.append(np.diff(edges).astype(int) > 2 * (step == "week"), True)[: len(edges)]]
    if len(edges) < 2:
        raise DataError(f"{readings.dated.table.source} does not cover one whole {noun(step)}.")
    if len(rest := days[(days < edges[0]) | (days >= edges[-1])]):
        readings.notes.append(f"Incomplete at the start or end, and left out: {spans(rest)}.")
    used = (dates >= edges[0]) & (dates < edges[-1])
    daily = _mended(readings, dates, daily, used, options)[used]
    sums = np.add.reduceat(daily, (edges[:-1] - edges[0]).astype(int))
    return replace(_record(readings, edges[:-1], sums, unit), step=step, end=edges[-1])


def read_numbers(source: Source, **options: Unpack[Options]) -> pd.Series[float]:
    """Read prices or forecasts, which have no unit: the mean of the values given for each date."""
    check_options(options)
    table = open_record(source, sheet=options.get("sheet"))
    dated = find_layout(select_rows(table, it) if (it := options.get("where")) else table, options)
    column, _ = choose_column(dated, options.get("column"), _NUMBER_NAMES)
    values, unreadable = read_values(dated.table, column, parse_unit("m3"), options)
    start, until = (
        parse_month(options.get("start"), "from"),
        parse_month(options.get("until"), "until", 12),
    )
    readings = Readings(dated, column, dated.dates.days, values, start, until, [])
    readings.refuse(unreadable)
    kept = readings.wanted(readings.steps) & ~np.isnan(values)
    index = pd.PeriodIndex.from_ordinals(readings.steps[kept].view(int), freq="D")
    return pd.Series(values[kept], index).groupby(level=0).mean()


def read_storage(
    source: Source,
    unit: str | Unit | None = None,
    *,
    step: str = "month",
    **options: Unpack[Options],
) -> Record:
    """Read a daily or monthly record of storage as its level at the start of each month.

    That is the reading dated the first, or else the one dated the day before. With any
    shorter ``step`` it gives every day that has a reading.
    """
    readings, unit, to = _readings(source, unit, options, STORAGE_NAMES)
    if unit.per:
        raise SettingError(f"Storage is an amount, such as {unit.total}, not the rate {unit}.")
    dates, values = readings.regular(options.get("duplicates"), add_up=False)
    if is_monthly(dates):
        days = readings.dated.dates.days
        at_end = np.nanmedian((days - readings.steps) / np.timedelta64(1, "D")) >= 27
        months = following(dates) if at_end else dates
    elif step != "month":
        return _record(readings, dates, values * factor(unit, to), to)
    else:
        months, opens = np.unique(
            np.append(dates, following(dates[-1:])).astype("M8[M]"), return_index=True
        )
        padded = np.pad(values, 1, constant_values=np.nan)
        values = np.where(np.isnan(padded[opens + 1]), padded[opens], padded[opens + 1])
    chosen = _chosen_months(readings, months, _between_values(values), partial=False)
    values = _mended(readings, months, values, chosen, options)
    return _record(readings, months[chosen], values[chosen] * factor(unit, to), to)


def _readings(
    source: Source, unit: str | Unit | None, options: Options, telling: tuple[str, ...]
) -> tuple[Readings, Unit, Unit]:
    """Return the chosen column's readings, their unit, and the unit of the result."""
    check_options(options)
    start = parse_month(options.get("start"), "--from")
    until = parse_month(options.get("until"), "--until", default_month=12)
    if start is not None and until is not None and start > until:
        raise SettingError(f"--from {start} is after --until {until}.")
    table = open_record(source, sheet=options.get("sheet"))
    if where := options.get("where"):
        table = select_rows(table, where)
    dated = find_layout(table, options)
    column, alone = choose_column(dated, options.get("column"), telling)
    is_numbered = dated.weeks is not None
    steps = dated.dates.days if is_numbered else step_dates(dated.dates.days, table.source)
    step = row_edges(dated, steps)[0]
    unit = settle_unit(dated.table, column, unit, step, alone=alone)
    to = parse_unit(options.get("to") or unit.total, unit.dimension)
    if to.per not in (None, "month"):
        raise SettingError(f"--to must be a month's amount, such as {to.total}, not the rate {to}.")
    values, unreadable = read_values(dated.table, column, unit, options)
    picked = not alone and options.get("column") is None
    notes = [f"The column '{dated.table.title(column)}' was read."] if picked else []
    readings = Readings(dated, column, steps, values, start, until, [*notes, *dated.dates.notes])
    if options.get("fill") is None:
        readings.refuse(unreadable)
    return readings, unit, to.total


def _check_is_flow(readings: Readings, unit: Unit, is_chosen: bool) -> None:
    """Refuse a column that does not add up to volumes. A mere name yields to the user's choice."""
    table, column = readings.dated.table, readings.column
    refuse_other_statistics(table, column)
    refuse_canadian_levels(table)
    name, title = table.names[column], table.title(column)
    if names_an_extreme(name):
        problem = f"has extremes in '{title}'. Volumes need mean flows."
    elif unit.per is None and re.fullmatch(_ONLY_STORAGE, fold(name)):
        problem = f"has storages in '{title}', which do not add up as flows do."
    else:
        return
    if not is_chosen:
        raise DataError(f"{table.source} {problem}")
    readings.notes.append(f"By its header, the record {problem}")


def _between_values(values: Floats) -> Flags:
    """Return the steps from the first value to the last."""
    known = ~np.isnan(values)
    return (np.cumsum(known) > 0) & (np.cumsum(known[::-1])[::-1] > 0)


def _chosen_months(readings: Readings, months: Days, whole: Flags, partial: bool = True) -> Flags:
    """Return the months asked for, which must lie among the ``whole`` ones."""
    source = readings.dated.table.source
    if not whole.any():
        raise DataError(f"{source} does not cover one whole month.")
    first, last = months[whole][[0, -1]]
    for option, month in (("--from", readings.start), ("--until", readings.until)):
        if month is not None and not first <= month <= last:
            raise DataError(
                f"{option} {month} lies outside {source}, "
                f"whose whole months run from {first} to {last}."
            )
    wanted = readings.wanted(months)
    if partial and (wanted & ~whole).any():
        left_out = spans(months[wanted & ~whole])
        readings.notes.append(f"Incomplete at the start or end, and left out: {left_out}.")
    return wanted & whole


def _mended(
    readings: Readings, dates: Days, values: Floats, used: Flags, options: Options
) -> Floats:
    """Deal with the negative values and the gaps among those ``used``, as the user chose."""
    zeroed = options.get("negatives") == "zero"
    if (negative := used & (values < 0)).any():
        fate = "set to zero" if zeroed else "kept"
        readings.notes.append(f"Negative values were {fate}, for {spans(dates[negative])}.")
    if zeroed:
        values = values.clip(0)
    if (gaps := dates[used & np.isnan(values)]).size:
        missing = f"for {spans(gaps)}{readings.written_in_gaps(gaps)}"
        if (fill := options.get("fill")) is None:
            advice = ", or give --fill linear, seasonal or zero."
            if other_step := coarser_part(dates[used & ~np.isnan(values)]):
                advice = f". Its readings are not daily from {other_step}."
            raise DataError(
                f"{readings.dated.table.source} has no value {missing}. Choose other months with "
                f"--from and --until{advice}{readings.disputed_codes(gaps)}"
            )
        values, how = fill_gaps(dates, values, fill)
        if fill != "keep" and (unfilled := dates[used & np.isnan(values)]).size:
            raise DataError(f"No year has a value with which to fill {spans(unfilled)}.")
        readings.notes.append(f"Gaps were {how}, {missing}.")
    return values


def _record(readings: Readings, months: Days, values: Floats, unit: Unit) -> Record:
    freq = "M" if is_monthly(months) else "D"
    index = pd.PeriodIndex.from_ordinals(months.view(int), freq=freq, name="date")
    column = readings.dated.table.title(readings.column)
    return Record(pd.Series(values, index), unit.name, tuple(readings.notes), column)
