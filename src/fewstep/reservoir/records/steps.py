"""From dated readings to one value per day or per month, with gaps filled as the user chose."""

import re

import numpy as np
import pandas as pd

from fewstep.core.arrays import Floats
from fewstep.core.errors import DataError
from fewstep.reservoir.records.calendar import STEPS_READ, Dated
from fewstep.reservoir.seasons import step_edges
from fewstep.tables.dates import Days, distinct
from fewstep.tables.table import fold, listing

# The share of its usual readings that a day needs, in a record kept by the hour or minute.
MIN_DAY_COVERAGE = 0.9


def spans(dates: Days) -> str:
    """Count some days or months, and name them by their runs.

    >>> spans(np.array(["1950-01", "1950-02", "1950-07"], dtype="M8[M]"))
    '3 months (1950-01 to 1950-02, 1950-07)'
    """
    dates = distinct(dates)
    breaks = np.diff(dates.view(int)) > 1
    runs = zip(dates[np.append(True, breaks)], dates[np.append(breaks, True)], strict=True)
    named = listing(
        (first if first == last else f"{first} to {last}" for first, last in runs), 12, ""
    )
    step = "month" if is_monthly(dates) else "day"
    return f"{len(dates):,} {step}{'s' * (len(dates) > 1)} ({named})"


def is_monthly(dates: Days) -> bool:
    """Tell whether these are months rather than days."""
    return bool(dates.dtype == np.dtype("M8[M]"))


def following(dates: Days) -> Days:
    """Return the next month after each month, or the next day after each day."""
    return dates + np.timedelta64(1, "M" if is_monthly(dates) else "D")


def step_dates(days: Days, source: str) -> Days:
    """Return the months of a monthly record, and the days of any other."""
    dates = distinct(days)
    if len(dates) < 2:
        raise DataError(f"{source} has too few dates to tell a daily record from a monthly one.")
    usual = np.quantile(np.diff(dates.view(int)), 0.5, method="lower")
    months_apart = np.diff(dates.astype("M8[M]").view(int))
    if usual == 1 or _coarse_step(dates):
        return days
    if usual >= 28 and months_apart[months_apart > 0].min(initial=12) == 1:
        return days.astype("M8[M]")
    raise DataError(
        f"The dates of {source} are mostly {usual} days apart ({listing(dates[:3], 3, '')}). "
        + STEPS_READ
    )


def _coarse_step(dates: Days) -> str | None:
    """Tell weekly and ten-day records by their distinct dates, which are one to a step."""
    apart = np.diff(dates.view(int))
    usual = np.quantile(apart, 0.5, method="lower")
    into_year = (dates - dates.astype("M8[Y]")).astype(int)
    if usual == 7 and (not (apart % 7).any() or np.ptp(into_year[into_year < 357] % 7) == 0):
        return "week"
    into = (dates - dates.astype("M8[M]")).astype(int)
    thirds = 3 * dates.astype("M8[M]").view(int) + np.minimum(into // 10, 2)
    return "10 days" if 9 <= usual <= 11 and np.diff(thirds).all() else None


def row_edges(dated: Dated, steps: Days) -> tuple[str, Days | None, list[str]]:
    """Return a record's step and, for weeks and ten-day periods, their edges and a note."""
    dates, day = distinct(steps), np.timedelta64(1, "D")
    if dated.weeks is not None:
        return "week", dated.weeks, []
    step = "month" if is_monthly(steps) else _coarse_step(dates) or "day"
    if step == "10 days":
        return step, step_edges(step, dates[0] - 11 * day, dates[-1] + 11 * day), []
    if step != "week":
        return step, None, []
    if (np.diff(dates.view(int)) % 7).any():
        years = np.arange(
            dates[0].astype("M8[Y]"), dates[-1].astype("M8[Y]") + np.timedelta64(2, "Y")
        )
        opens = years.astype("M8[D]")
        edges = np.append(opens[:-1, None] + 7 * np.arange(52) * day, opens[-1])
        return step, edges, ["Weeks were counted from 1 January, 52 to a year."]
    names = fold(" ".join(dated.table.names))
    ends = bool(re.search(r"\b(end(ing|ed)?|w e|fin|bis)\b", names))
    ends &= not re.search(r"\b(start\w*|begin\w*|from|von)\b", names)
    edges = np.arange(dates[0], dates[-1] + 8 * day, 7 * day) - 6 * ends * day
    advice = "" if ends else " If it is the last, head its column 'Week ending'."
    return (
        step,
        edges,
        [f"Each date was read as its week's {'last' if ends else 'first'} day.{advice}"],
    )


def over_days(dates: Days, values: Floats, edges: Days, add_up: bool) -> tuple[Days, Floats]:
    """Give every day its row's mean, or its part of the row's amount, over whole months."""
    rows, known = np.full(len(edges) + 1, np.nan), ~np.isnan(values)
    rows[np.searchsorted(edges, dates[known], "right")] = values[known]
    rows[1:-1] /= np.diff(edges).astype(int) if add_up else 1
    used = np.flatnonzero(~np.isnan(rows[1:-1]))
    last = edges[used[-1] + 1] - np.timedelta64(1, "D")
    months = np.array([edges[used[0]], last], "M8[M]")
    days = np.arange(months[0], following(months)[1], dtype="M8[D]")
    return days, rows[np.searchsorted(edges, days, "right")]


def coarser_part(dates: Days) -> str:
    """Name the stretch in which a daily record goes by weeks or months, if it has one."""
    apart = np.diff(dates.view(int)) >= 5
    runs = np.flatnonzero(apart[2:] & apart[1:-1] & apart[:-2])
    if is_monthly(dates) or not runs.size:
        return ""
    return f"{dates[runs[0]]} to {dates[runs[-1] + 3]}"


def by_day(
    days: Days, values: Floats, per_day: int, add_up: bool
) -> tuple[Days, Floats, list[str]]:
    """Turn the readings of each day into its mean, or its sum if they ``add_up``."""
    groups = pd.Series(values).groupby(days.view(int))
    dates, counts = groups.size().index.to_numpy().view("M8[D]"), groups.count().to_numpy()
    enough = counts >= MIN_DAY_COVERAGE * per_day
    notes = [f"The record has {per_day} readings a day."]
    if (short := enough & (counts < per_day)).any():
        notes.append(f"On {spans(dates[short])} the day's mean stands in for a few readings.")
    means = np.where(enough, groups.mean().to_numpy(), np.nan)
    return dates, means * per_day if add_up else means, notes


def fill_gaps(dates: Days, values: Floats, method: str) -> tuple[Floats, str]:
    """Return the values with their gaps filled, and how, in words."""
    gaps = np.isnan(values)
    if method == "linear":
        steps = np.arange(len(values))
        filled = np.interp(steps, steps[~gaps], values[~gaps])
        return filled, "filled by a straight line between the values on either side"
    if method == "seasonal":
        # Earlier values alone, so that years held out for a test cannot shape the years before.
        months = dates.astype("M8[M]").view(int) % 12
        series = pd.Series(values)
        earlier = (
            series.fillna(0).groupby(months).cumsum() / series.notna().groupby(months).cumsum()
        )
        filled = np.asarray(series.fillna(earlier).groupby(months).bfill(), dtype=float)
        return filled, "filled with the mean of the same calendar month up to then"
    if method == "zero":
        return np.where(gaps, 0.0, values), "filled with zero"
    return values, "left empty"
