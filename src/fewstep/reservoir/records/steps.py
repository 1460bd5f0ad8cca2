"""From dated readings to one value per day or per month, with gaps filled as the user chose."""

import numpy as np
import pandas as pd

from fewstep.core.arrays import Floats
from fewstep.core.errors import DataError
from fewstep.reservoir.records.calendar import STEPS_READ
from fewstep.tables.dates import Days, distinct
from fewstep.tables.table import listing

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
    """Return the days of a daily record, and the months of a monthly one."""
    dates = distinct(days)
    if len(dates) < 2:
        raise DataError(f"{source} has too few dates to tell a daily record from a monthly one.")
    usual = np.quantile(np.diff(dates.view(int)), 0.5, method="lower")
    months_apart = np.diff(dates.astype("M8[M]").view(int))
    if usual == 1:
        return days
    if usual >= 28 and months_apart[months_apart > 0].min(initial=12) == 1:
        return days.astype("M8[M]")
    raise DataError(
        f"The dates of {source} are mostly {usual} days apart ({listing(dates[:3], 3, '')}). "
        + STEPS_READ
    )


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
