"""Any rule as a table, which can be saved and operated by."""

from typing import Any

import numpy as np

from fewstep.models.seasonal.context import Contexts
from fewstep.reservoir.operating.dam_rule import OperatingRule
from fewstep.reservoir.physics import with_any_cut
from fewstep.reservoir.rules.base import Informed, Rule, Training
from fewstep.reservoir.rules.standard import fit_standard
from fewstep.reservoir.rules.table import TableRule
from fewstep.reservoir.simulator import monthly_means
from fewstep.reservoir.stages import Stages


def tabulate(rule: Rule | Stages, training: Training, **labels: Any) -> OperatingRule:
    """``labels`` are the fields that do not follow from the rule, such as ``method``."""
    context, works, known = training.context, training.simulator.works, training.inflow_known
    storages, tables, forecasts = training.simulator.storages, [], []
    if isinstance(rule, Informed):
        context = rule.predictor.grid
    elif isinstance(rule, Stages):
        rule = fit_standard(training)  # The stages themselves are in the rule's background.
    elif isinstance(rule, TableRule):
        storages = np.union1d(rule.storages.clip(max=works.capacity), [0, works.capacity])
        works = with_any_cut(works) if rule.is_literal else works
    for month in range(len(context.levels)):
        recent, latest = np.meshgrid(*context.axes(month, known), indexing="ij")
        curves = rule.curves(Contexts(np.full(recent.size, month), latest.ravel(), recent.ravel()))
        rows = [
            np.interp(storages, *curve) for curve in zip(*np.broadcast_arrays(*curves), strict=True)
        ]
        allowed = np.clip(rows, works.minimum[month], works.outlet_limits[month].max())
        tables.append(allowed.reshape(*recent.shape, -1))
        inflow = latest if known else training.inflow.median(month, recent, latest)
        forecasts.append(inflow.reshape(recent.shape))
    return OperatingRule(
        **labels,
        inflow_known=known,
        works=works,
        evaporation=monthly_means(training.months, training.months.evaporation),
        context=context,
        forecasts=np.array(forecasts),
        storages=storages,
        releases=np.array(tables),
    )
