"""Droughts and storage-yield, by the sequent-peak method (Thomas and Burden, 1963)."""

from dataclasses import replace
from itertools import accumulate

import numpy as np
import pandas as pd

from fewstep.core.arrays import Floats
from fewstep.reservoir.physics import Months
from fewstep.reservoir.seasons import DAYS, SEASONS
from fewstep.reservoir.simulator import Curves, Simulator


def drawdown(draft: Floats, inflow: Floats) -> Floats:
    """Return how far below full a bottomless reservoir would be at each month's end.

    >>> drawdown(np.full(4, 2.0), np.array([1.0, 0.0, 9.0, 1.0]))
    array([1., 3., 0., 1.])
    """
    owed = np.cumsum(draft - inflow)
    return np.asarray(owed - np.minimum.accumulate(np.minimum(owed, 0)))


def worst_droughts(draft: Floats, inflow: Floats, active: float, count: int = 3) -> list[slice]:
    """Return the spells in which the draft most exceeded the inflow, worst first.

    Each runs from when a lossless reservoir of ``active`` storage was last full to its last low.
    """
    owed = draft - inflow
    depths = accumulate(owed, lambda depth, more: min(max(depth + more, 0), active), initial=0.0)
    depth = np.array(list(depths))[1:]
    edges = np.flatnonzero(np.diff(depth > 0, prepend=False, append=False)).reshape(-1, 2)
    droughts = [slice(int(a), int(b - depth[a:b][::-1].argmax())) for a, b in edges]
    droughts.sort(key=lambda months: -drawdown(draft[months], inflow[months]).max())
    return droughts[:count]


def _demand_pattern(simulator: Simulator) -> Floats:
    """Each period's share of a year's demand; an even flow if there is no demand."""
    pattern = simulator.works.demand if simulator.works.demand.any() else DAYS
    return np.asarray(pattern / pattern[:SEASONS].sum())


def storage_yield(simulator: Simulator, months: Months) -> pd.DataFrame:
    """Return the active storage that each yearly yield needs if no month may fail. No losses.

    The record is run twice over, so that a drought at its end counts in full.
    """
    pattern, inflow = _demand_pattern(simulator)[months.period], months.inflow
    whole_years = len(inflow) // SEASONS * SEASONS
    pattern, inflow = (np.append(part, part[-whole_years:]) for part in (pattern, inflow))
    yields = np.linspace(0, 0.98, 50) * SEASONS * months.inflow.mean()
    needed = [drawdown(each * pattern, inflow).max() for each in yields]
    return pd.DataFrame({"yearly_yield": yields, "active_storage": needed})


def firm_yield(simulator: Simulator, months: Months) -> float:
    """Return the largest yearly demand that this dam, losses and all, meets in every month."""
    pattern, full = _demand_pattern(simulator), simulator.full(months.period[0])
    low, high = 0.0, float(SEASONS * (np.abs(months.inflow).mean() + full / len(months.inflow)))
    for _ in range(30):
        trial = (low + high) / 2
        dam = replace(simulator, works=simulator.works._replace(demand=trial * pattern))
        run = dam.run(months, Curves.flat(trial * pattern[months.period]), full)
        low, high = (low, trial) if run["deficit"].max() > 1e-9 else (trial, high)
    return low
