"""Whether one rule's lead over another is more than the luck of the held-out years."""

import math
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import ndtr, stdtrit

from fewstep.core.arrays import Floats
from fewstep.reservoir.evidence.indices import by_year

CONFIDENCE = 0.95
RESAMPLES = 4_000
FEWEST_YEARS = 8
NEGLIGIBLE = 0.01
"""A difference below this share of the avoidable penalty is no win, however steady."""


class Comparison(NamedTuple):
    """One rule's total penalty less another's. The interval is NaN if the test is too short."""

    difference: float
    low: float
    high: float
    outcome: Literal["better", "worse", "tied"]


def block_years(years: int) -> int:
    """Blocks keep neighbouring years of a drought together. The cube root is the usual length."""
    return max(round(math.cbrt(years)), 1)


def compare(
    penalties: Floats, others: Floats, bound: float = 0.0, seed: int = 0, per_year: float = 12
) -> Comparison:
    """Compare two rules' monthly penalties by a paired circular block bootstrap of whole years.

    The method is Politis and Romano's (1992).
    ``bound`` is the part of a total penalty that no rule could avoid.
    """
    yearly = by_year(penalties - others, per_year)
    years, difference = len(yearly), float(yearly.sum())
    if years < FEWEST_YEARS:
        return Comparison(difference, np.nan, np.nan, "tied")
    block = block_years(years)
    starts = np.random.default_rng(seed).integers(years, size=(RESAMPLES, -(-years // block), 1))
    drawn = (starts + np.arange(block)).reshape(RESAMPLES, -1)[:, :years] % years
    # Plain percentiles are too narrow with so few blocks: widen them as Student's t would.
    blocks = years / block
    tail = ndtr(np.sqrt(blocks / (blocks - 1)) * stdtrit(blocks - 1, (1 - CONFIDENCE) / 2))
    low, high = np.quantile(yearly[drawn].sum(axis=1), [tail, 1 - tail]).tolist()
    noticeable = abs(difference) > NEGLIGIBLE * (max(penalties.sum(), others.sum()) - bound) + 1e-9
    if not noticeable or low <= 0 <= high:
        return Comparison(difference, low, high, "tied")
    return Comparison(difference, low, high, "better" if high < 0 else "worse")
