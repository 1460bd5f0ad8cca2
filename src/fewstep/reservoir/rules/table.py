"""A dam's rule as the user's own table of releases, such as an edited ``rule.csv``."""

from dataclasses import dataclass

import numpy as np

from fewstep.core.arrays import Floats
from fewstep.core.errors import DataError, SettingError
from fewstep.core.interpolation import interpolation
from fewstep.core.limits import refuse_past
from fewstep.models.seasonal.context import Contexts
from fewstep.reservoir.own_rules import RuleTable
from fewstep.reservoir.own_tables import OwnTable
from fewstep.reservoir.rules.base import Training
from fewstep.reservoir.seasons import SEASONS
from fewstep.reservoir.simulator import Curves

MAX_STORAGES = 500
_ROUNDING, _LEEWAY = 1e-4, 1.2


@dataclass(frozen=True)
class TableRule:
    storages: Floats
    grids: list[list[Floats]]
    releases: list[Floats]
    """By month: the nodes of the recent and the latest inflow, and a curve for each pair."""
    is_literal: bool
    """Whether every cut is made as it stands, however slight."""

    def curves(self, known: Contexts) -> Curves:
        releases = np.empty((len(known.season), len(self.storages)))
        for month, (grids, table) in enumerate(zip(self.grids, self.releases, strict=True)):
            rows = known.season == month
            releases[rows] = interpolation(grids, [known.average[rows], known.latest[rows]]) @ table
        return Curves(self.storages[None], releases)


def read_rule_table(source: RuleTable, training: Training, unit: str) -> TableRule:
    """``training`` is that of the rule which the study writes."""
    table, works = OwnTable(source, unit), training.simulator.works
    inflow_known = training.inflow_known
    if table.has("inflow") and not inflow_known:
        raise SettingError(
            f"{table.name} goes by the month's own inflow: set inflow_known, at monthly steps."
        )
    if table.has("last_inflow") and inflow_known:
        raise SettingError(f"{table.name} goes by last month's inflow: leave out inflow_known.")
    month, storage = table.months(), table.numbers("storage", most=1.02 * works.capacity)
    recent, latest = (
        table.numbers(name, least=-np.inf) if table.has(name) else 0 * storage
        for name in ("recent_inflow", "inflow" if inflow_known else "last_inflow")
    )
    column = source.column or _decisions(table, training, recent, latest)
    release, storages = table.numbers(column), np.unique(storage)
    refuse_past(MAX_STORAGES, len(storages), "different storages in a rule's table")
    grids, releases = [], []
    for rows in (month == it for it in range(SEASONS)):
        nodes, curves = table.curves(rows, [recent, latest], storage, release, storages)
        grids.append(nodes)
        releases.append(curves)
    return TableRule(storages, grids, releases, "least" not in column.lower())


def _decisions(table: OwnTable, training: Training, recent: Floats, latest: Floats) -> str:
    """In a study's rule.csv, ``release`` is ``least_release`` with the spill that can be used.

    A row in which it is not has been edited, and nothing tells in which of the two columns.
    """
    if not (table.has("least_release") and table.has("release")):
        return "least_release" if table.has("least_release") else "release"
    month, storage, least = table.months(), table.numbers("storage"), table.numbers("least_release")
    works, coming = training.simulator.works, latest.copy()
    for it in range(SEASONS * (not training.inflow_known)):
        coming[month == it] = training.inflow.median(it, recent[month == it], latest[month == it])
    release, close = table.numbers("release"), _ROUNDING * works.capacity
    limits = [np.interp(storage, works.outlet_storages, it) for it in works.outlet_limits[:SEASONS]]
    most = np.maximum(works.demand, works.plant.flow)[month]
    could_spill = storage + _LEEWAY * np.abs(coming) - least > works.flood_curve[month]
    edited = release < np.minimum(least, np.choose(month, limits)) - close
    edited |= release > np.maximum(least, most * could_spill * works.use_spill) + close
    if edited.any():
        raise DataError(
            f"{table.place(int(edited.argmax()), 'release')} does not follow from that row's "
            "least_release. Delete the column that you did not edit, or name the one that you did, "
            'as table = { file = "...", column = "release" } or column = "least_release".'
        )
    return "least_release"
