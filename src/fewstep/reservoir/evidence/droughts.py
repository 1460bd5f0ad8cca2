"""Droughts and storage-yield, by the sequent-peak method (Thomas and Burden, 1963)."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from itertools import accumulate

import numpy as np
import pandas as pd

from fewstep.core.arrays import Floats
from fewstep.reservoir.evidence.indices import supply_indices
from fewstep.reservoir.physics import Columns, Months
from fewstep.reservoir.seasons import SEASONS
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
    pattern = simulator.works.demand if simulator.works.demand.any() else simulator.calendar.days
    return np.asarray(pattern / pattern[: simulator.calendar.common].sum())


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


def yields(
    operate: Callable[[float], Columns],
    most: float,
    reliability: float,
    per_year: float,
    tries: int,
) -> pd.DataFrame:
    """Return the largest yearly demands that are met always, and at ``reliability``.

    ``operate`` runs the whole record under the standard policy with a given yearly demand.
    """

    @cache
    def indices(demand: float) -> dict[str, float]:
        run = operate(demand)
        return supply_indices(run["deficit"], run["demand"], per_year)

    rows = []
    for kind, least in (
        ("time", 1.0),
        ("time", reliability),
        ("annual", reliability),
        ("volume", reliability),
    ):
        low, high = 0.0, most
        for _ in range(tries):
            trial = (low + high) / 2
            holds = indices(trial)[f"{kind}_reliability"] >= least - 1e-12
            low, high = (trial, high) if holds else (low, trial)
        rows.append((kind, least, low))
    return pd.DataFrame(rows, columns=["measure", "reliability", "yearly_yield"])


def dam_yields(simulator: Simulator, steps: Months, reliability: float = 0.95) -> pd.DataFrame:
    """The demand keeps its seasonal pattern, and the dam its losses and limits."""
    calendar, full = simulator.calendar, simulator.full(steps.period[0])
    pattern = _demand_pattern(simulator)

    def operate(demand: float) -> Columns:
        dam = replace(simulator, works=simulator.works._replace(demand=demand * pattern))
        return dam.run(steps, Curves.flat(demand * pattern[steps.period]), full)

    water = calendar.per_year * (np.abs(steps.inflow).mean() + full / len(steps.inflow))
    return yields(operate, water / max(reliability, 0.1), reliability, calendar.per_year, 30)
