"""The steps of a study's year.

A *season* is a step's place in the year, here its month. A *period* also tells a leap year's
February apart: tables by period run from January to December, and then have one entry for it.
"""

from typing import TYPE_CHECKING

import numpy as np

from fewstep.core.arrays import Ints

if TYPE_CHECKING:
    import pandas as pd

DAYS = np.array([31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31, 29])
SEASONS = len(DAYS) - 1
FEBRUARY, LEAP_FEBRUARY = 1, SEASONS
SEASON_OF_PERIOD = np.array([*range(SEASONS), FEBRUARY])


def periods_of(dates: pd.PeriodIndex) -> Ints:
    """Return each month's place in the tables by period."""
    leap = dates.days_in_month == DAYS[LEAP_FEBRUARY]
    return np.where(leap, LEAP_FEBRUARY, dates.month - 1).astype(np.int64)
