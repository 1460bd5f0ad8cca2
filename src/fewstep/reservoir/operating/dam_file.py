"""A dam's rule as JSON: its table and its dam, checked when read."""

import json
from dataclasses import asdict
from typing import Any

import numpy as np

from fewstep.core.settings import number
from fewstep.models.seasonal.context import ContextGrid
from fewstep.reservoir.operating.background import Background
from fewstep.reservoir.operating.rule_file import checked_array, is_network, labels
from fewstep.reservoir.physics import UNLIMITED, Plant, Works
from fewstep.reservoir.seasons import SEASON_OF_PERIOD, SEASONS
from fewstep.reservoir.units import parse_unit

_FORMAT = 2
_LATER = {"minimum": 0.0, "river": 0.0, "brim": UNLIMITED}
"""Tables by month that a file need not have, and what stands in for them."""


def dam_text(fields: dict[str, Any]) -> str:
    saved = {"format": _FORMAT, **fields, "context": asdict(fields["context"])}
    works: Works = saved.pop("works")
    saved["background"] = fields["background"] and fields["background"].to_json()
    saved |= {
        "dead_storage": works.dead,
        "demand": works.demand[:SEASONS],
        "smallest_cut": works.smallest_cut,
        "flood_curve": works.flood_curve[:SEASONS],
        "use_spill": works.use_spill,
        "supply_weight": works.supply_weight,
        "river_weight": works.river_weight,
        **{name: getattr(works, name)[:SEASONS] for name in _LATER},
        "outlets": [works.outlet_storages, *works.outlet_limits[:SEASONS]],
        "areas": [works.area_storages, works.areas],
        "heads": [works.plant.storages, works.plant.heads],
        "turbine_flow": works.plant.flow[:SEASONS],
        "most_energy": works.plant.most_energy[:SEASONS],
        "energy_per_metre": works.plant.energy_per_metre,
    }
    return json.dumps(saved, default=np.ndarray.tolist)


def _from_format_1(saved: dict[str, Any]) -> dict[str, Any]:
    """Format 1 made no use of spill, so it needed neither the dam's physics nor a forecast."""
    return saved | {
        "format": 2,
        "use_spill": False,
        "outlets": [[0]] + [[UNLIMITED]] * SEASONS,
        **dict.fromkeys(["areas", "heads"], ((0,), (0,))),
        **dict.fromkeys(["evaporation", "turbine_flow", "most_energy"], (0,) * SEASONS),
        "energy_per_metre": 0,
        "forecasts": np.zeros(np.shape(saved["releases"])[:3]),
    }


def dam_fields(saved: dict[str, Any]) -> dict[str, Any]:
    if is_network(saved):
        raise ValueError("it is a network's, which NetworkRule.load reads")
    if saved["format"] == 1:
        saved = _from_format_1(saved)
    shared, told = labels(saved, _FORMAT), saved.get("background")
    _, averages, levels, storages = np.shape(saved["releases"])
    if not storages or np.any(np.diff(saved["storages"]) <= 0):
        raise ValueError("'storages' is damaged")
    context = saved["context"]
    return shared | {
        "unit": parse_unit(str(saved["unit"]), "volume").name,
        "inflow_known": bool(saved["inflow_known"]),
        "works": _works(saved),
        "evaporation": checked_array(saved, "evaporation", SEASONS),
        "gauge": checked_array(saved, "gauge", 2, len(saved["gauge"][0])),
        "context": ContextGrid(
            checked_array(context, "levels", SEASONS, levels),
            checked_array(context, "averages", SEASONS, averages),
            checked_array(context, "usual_averages", SEASONS, levels),
            number("memory", context["memory"], least=1),
        ),
        "forecasts": checked_array(saved, "forecasts", SEASONS, averages, levels),
        "background": Background.from_json(told, 1, 1, 1) if told else None,
        "storages": checked_array(saved, "storages", storages),
        "releases": checked_array(saved, "releases", SEASONS, averages, levels, storages),
    }


def _works(saved: dict[str, Any]) -> Works:
    """Hydropower has no weight here, and a leap year's February is like any other."""
    saved = {name: [value] * SEASONS for name, value in _LATER.items()} | saved

    def by_period(name: str) -> Any:
        return checked_array(saved, name, SEASONS)[SEASON_OF_PERIOD]

    outlets, areas, heads = (
        checked_array(saved, name, rows, max(len(saved[name][0]), 1))
        for name, rows in (("outlets", 1 + SEASONS), ("areas", 2), ("heads", 2))
    )
    flow, most = by_period("turbine_flow"), by_period("most_energy")
    per_metre = number("energy_per_metre", saved["energy_per_metre"], least=0)
    return Works(
        capacity=float(saved["storages"][-1]),
        dead=number("dead_storage", saved["dead_storage"], least=0),
        demand=by_period("demand"),
        minimum=by_period("minimum"),
        brim=by_period("brim"),
        river=by_period("river"),
        river_weight=number("river_weight", saved.get("river_weight", 0), least=0),
        smallest_cut=number("smallest_cut", saved["smallest_cut"], least=0, most=1),
        use_spill=bool(saved["use_spill"]),
        flood_curve=checked_array(saved, "flood_curve", SEASONS),
        outlet_storages=outlets[0],
        outlet_limits=outlets[1:],
        area_storages=areas[0],
        areas=areas[1],
        plant=Plant(heads[0], heads[1], flow, most, float(most.mean()), per_metre, 0 * most + 1),
        supply_weight=number("supply_weight", saved.get("supply_weight", 0), least=0),
        power_weight=0.0,
    )
