"""The performance indices of one run (Hashimoto, Stedinger and Loucks, 1982)."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from fewstep.core.arrays import Floats
from fewstep.reservoir.physics import Columns
from fewstep.reservoir.seasons import SEASONS

_DECIMALS = 5
SLIGHT, SEVERE = 0.05, 0.25
"""The deficits, as shares of demand, up to which a month is nearly met and past which severe."""


def supply_indices(deficit: Floats, demand: Floats, per_year: float = SEASONS) -> dict[str, float]:
    """Return the indices of monthly deficits, given as shares of ``demand``.

    A month without a demand is neither met nor failed, so it is left out and ends no event.
    Resilience and vulnerability are NaN when no month fails, and every share without any demand.

    >>> found = supply_indices(np.array([0, 0.2, 0.4, 0, 0.1]), np.ones(5))
    >>> found["time_reliability"], round(found["resilience"], 3), found["vulnerability"]
    (0.4, 0.667, 0.25)
    """
    asked, failing = demand > 0, deficit.round(_DECIMALS) > 0
    years_met = (by_year(failing.astype(float), per_year) == 0)[by_year(demand, per_year) > 0]
    counted, failing = deficit[asked], failing[asked]
    events = np.flatnonzero(np.diff(failing * 1, prepend=0) > 0)
    worst = np.maximum.reduceat(counted, events)
    return {
        "supply_penalty": float(deficit @ deficit),
        "time_reliability": _share(np.sum(~failing), len(counted)),
        "near_reliability": _share(np.sum(counted <= SLIGHT), len(counted)),
        "annual_reliability": _share(years_met.sum(), len(years_met)),
        "volume_reliability": 1 - _share(deficit @ demand, demand.sum()),
        "resilience": _share(len(events), failing.sum()),
        "vulnerability": _share(worst.sum(), len(events)),
        "failure_events": len(events),
        "failing_months": int(failing.sum()),
        "worst_deficit": float(deficit.max()),
        "severe_months": int(np.sum(deficit > SEVERE)),
    }


def run_indices(run: Columns, per_year: float = SEASONS) -> dict[str, float]:
    """Return a whole run's indices. A network's demands each have a penalty of their own."""
    own = {"supply_penalty": float(run["supply_penalty"].sum())} if "supply_penalty" in run else {}
    if "river_short" in run:
        met = 1 - _share(run["river_short"].sum(), run["river_demand"].sum())
        own |= {"river_penalty": float(run["river_penalty"].sum()), "river_reliability": met}
    return supply_indices(run["deficit"], run["demand"], per_year) | own


def _share(part: Any, whole: Any) -> float:
    return float(part / whole) if whole else np.nan


def by_year(values: Floats, per_year: float = SEASONS) -> Floats:
    """Return the sum of each year's steps, counted from the first. The last may have fewer."""
    # Years of weeks or days differ by a step, which makes no further year.
    starts = np.arange(0, max(len(values) - 1.5 * bool(per_year % 1), 1), per_year)
    return np.add.reduceat(values, starts.round().astype(int))


def water_account(run: Columns, gains: Iterable[str], uses: Iterable[str]) -> dict[str, float]:
    """Return where a run's water came from and went, and the error in that balance."""
    come, gone = ({name: float(run[name].sum()) for name in names} for names in (gains, uses))
    come = {"initial_storage": float(run["storage"][0]), **come}
    gone["final_storage"] = float(run["end_storage"][-1])
    return come | gone | {"balance_error": sum(come.values()) - sum(gone.values())}
