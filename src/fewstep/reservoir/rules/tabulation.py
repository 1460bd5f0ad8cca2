"""Any rule as a table, which can be saved and operated by."""

from typing import Any

import numpy as np

from fewstep.models.seasonal.context import Contexts
from fewstep.reservoir.operating_rule import OperatingRule
from fewstep.reservoir.rules.base import Rule, Training
from fewstep.reservoir.simulator import monthly_means


def tabulate(rule: Rule, training: Training, **labels: Any) -> OperatingRule:
    """``labels`` are the fields that do not follow from the rule, such as ``method``."""
    context, works, known = training.context, training.simulator.works, training.inflow_known
    storages, tables, forecasts = training.simulator.storages, [], []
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
