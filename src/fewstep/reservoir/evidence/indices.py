"""The performance indices of one run (Hashimoto, Stedinger and Loucks, 1982)."""

import numpy as np

from fewstep.core.arrays import Floats

_DECIMALS = 5
SLIGHT, SEVERE = 0.05, 0.25
"""The deficits, as shares of demand, up to which a month is nearly met and past which severe."""


def supply_indices(deficit: Floats, demand: Floats) -> dict[str, float]:
    """Return the indices of monthly deficits, given as shares of ``demand``.

    Resilience and vulnerability are NaN when no month fails.

    >>> found = supply_indices(np.array([0, 0.2, 0.4, 0, 0.1]), np.ones(5))
    >>> found["time_reliability"], round(found["resilience"], 3), found["vulnerability"]
    (0.4, 0.667, 0.25)
    """
    failing = deficit.round(_DECIMALS) > 0
    events = np.flatnonzero(failing & ~np.append(False, failing[:-1]))
    worst = np.maximum.reduceat(deficit, events) if len(events) else np.array([np.nan])
    return {
        "supply_penalty": float(deficit @ deficit),
        "time_reliability": float(np.mean(~failing)),
        "near_reliability": float(np.mean(deficit <= SLIGHT)),
        "annual_reliability": float(np.mean(by_year(failing.astype(float)) == 0)),
        "volume_reliability": float(1 - deficit @ demand / demand.sum()) if demand.any() else 1.0,
        "resilience": float(len(events) / failing.sum()) if len(events) else np.nan,
        "vulnerability": float(worst.mean()),
        "failure_events": len(events),
        "worst_deficit": float(deficit.max()),
        "severe_months": int(np.sum(deficit > SEVERE)),
    }


def by_year(monthly: Floats) -> Floats:
    """Return the sum of every twelve months, counted from the first. The last may have fewer."""
    return np.add.reduceat(monthly, np.arange(0, len(monthly), 12))


def water_account(run: dict[str, Floats], inflow: Floats) -> dict[str, float]:
    """Return where a run's water came from and went, and the error in that balance."""
    gains = {"initial_storage": float(run["storage"][0]), "inflow": float(inflow.sum())}
    uses = {name: float(run[name].sum()) for name in ("release", "spill", "evaporation")}
    uses["final_storage"] = float(run["end_storage"][-1])
    return gains | uses | {"balance_error": sum(gains.values()) - sum(uses.values())}
