"""A network's rule as JSON: its layout, its inflow model and its values, checked when read."""

import json
from typing import Any

import numpy as np

from fewstep.agents.water_values import MAX_KNOTS, ValuePolicy
from fewstep.core.arrays import Floats
from fewstep.core.settings import number, whole
from fewstep.critics.marginal import MarginalValues
from fewstep.models.seasonal.sites import SCORES, SiteInflows
from fewstep.reservoir.amounts import Amounts
from fewstep.reservoir.dam import Objective
from fewstep.reservoir.network.graph import Network
from fewstep.reservoir.network.layout import Layout
from fewstep.reservoir.network.month import TRANCHES
from fewstep.reservoir.network.operator import Operator
from fewstep.reservoir.network.rules import Learned, Priorities
from fewstep.reservoir.network.topology import check_topology
from fewstep.reservoir.operating.background import Background
from fewstep.reservoir.operating.rule_file import checked_array, is_network, labels
from fewstep.reservoir.seasons import DAYS, SEASONS
from fewstep.reservoir.settings import Settings
from fewstep.reservoir.units import Quantity, parse_unit

_FORMAT = 3


def network_text(rule: Learned | Priorities, **named: Any) -> str:
    operator, network, inflows = rule.operator, rule.operator.network, rule.operator.inflows
    saved = {
        "format": _FORMAT,
        **named,
        "unit": network.unit,
        "layout": network.layout.parts,
        "objective": network.objective,
        "inflow_known": operator.inflow_known,
        "reliance": operator.reliance,
        "prices": network.prices,
        "steps": network.steps,
        "spares": network.spares,
        "memory": inflows.memory,
        "ridge": inflows.ridge,
        "spread": inflows.spread,
    }
    if isinstance(rule, Priorities):
        return json.dumps(saved | {"firm": rule.firm, "orders": rule.orders}, default=_plain)
    values = rule.policy.values
    saved |= {
        "knots": values[0].knots,
        "levels": values[0].levels,
        "loadings": rule.policy.loadings,
    }
    return json.dumps(saved | {"weights": [it.weights for it in values]}, default=_plain)


def _plain(value: Any) -> Any:
    """Settings are saved as a study file has them, with any table of levels written out."""
    if isinstance(value, Settings):
        return {key: it for key, it in value.by_key().items() if it is not None and key != "file"}
    if isinstance(value, Amounts):
        return [f"{it.value!r} {it.unit}" if isinstance(it, Quantity) else it for it in value.items]
    return value.tolist()


def network_fields(saved: dict[str, Any]) -> dict[str, Any]:
    if not is_network(saved):
        raise ValueError("it is a single dam's, which OperatingRule.load reads")
    shared, layout = labels(saved, _FORMAT), _layout(saved)
    sizes = len(layout.sites), len(layout.reservoirs), len(layout.demands)
    background = Background.from_json(saved["background"], *sizes)
    rule = (_priorities if "firm" in saved else _learned)(
        saved, _operator(saved, layout, background)
    )
    return shared | {"rule": rule, "background": background}


def _layout(saved: dict[str, Any]) -> Layout:
    for reservoir in dict(saved["layout"]["reservoirs"]).values():
        # A rule is complete in itself, and never makes another file be read.
        if set(dict(reservoir).get("levels", ())) - {"storage", "level", "area"}:
            raise ValueError("'levels' is damaged")
    layout = Layout.of(saved["layout"])
    if not all(isinstance(it.demand, Amounts) for it in layout.demands.values()):
        raise ValueError("'demands' is damaged")
    check_topology(layout)
    return layout


def _operator(saved: dict[str, Any], layout: Layout, background: Background) -> Operator:
    unit = parse_unit(str(saved["unit"]), "volume").name
    inflows = SiteInflows(
        background.record,
        background.first_month,
        SEASONS,
        number("memory", saved["memory"], least=1),
        number("ridge", saved["ridge"], above=0),
        number("spread", saved["spread"], least=0),
    )
    network = Network(
        layout,
        Objective.of(saved["objective"]),
        unit,
        prices=_not_negative(saved, "prices", len(DAYS)),
        steps=number("steps", saved["steps"], least=1, most=31),
        spares=bool(saved["spares"]),
    )
    reliance = saved["reliance"] and min(whole("reliance", saved["reliance"]), TRANCHES)
    return Operator(network, inflows, bool(saved["inflow_known"]), reliance or None)


def _priorities(saved: dict[str, Any], operator: Operator) -> Priorities:
    network = operator.network
    firm = _not_negative(saved, "firm", len(DAYS), len(network.works))
    return Priorities(operator, firm, _not_negative(saved, "orders", SEASONS, len(network.spans)))


def _learned(saved: dict[str, Any], operator: Operator) -> Learned:
    members = operator.network.members
    knots, levels = _rising(saved, "knots"), _rising(saved, "levels")
    weights = _not_negative(saved, "weights", SEASONS, len(members), len(levels), len(knots))
    scores = SCORES * operator.inflows.sites
    loadings = checked_array(saved, "loadings", SEASONS, scores, len(members))
    values = [MarginalValues(members, knots, levels, it) for it in weights]
    return Learned(operator, ValuePolicy(operator.inflows, loadings, values))


def _not_negative(saved: dict[str, Any], name: str, *shape: int) -> Floats:
    if (values := checked_array(saved, name, *shape)).min() < 0:
        raise ValueError(f"'{name}' is damaged")
    return np.asarray(values)


def _rising(saved: dict[str, Any], name: str) -> Floats:
    values = checked_array(saved, name, min(max(len(saved[name]), 2), MAX_KNOTS))
    if (np.diff(values) <= 0).any():
        raise ValueError(f"'{name}' is damaged")
    return np.asarray(values)
