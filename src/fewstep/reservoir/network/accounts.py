"""A run's accounts: what each part of the network did in each month, and what that cost."""

from collections import defaultdict

import numpy as np

from fewstep.core.arrays import Floats
from fewstep.reservoir.network.graph import Network
from fewstep.reservoir.network.layout import SEA
from fewstep.reservoir.network.month import Run
from fewstep.reservoir.network.penalties import shortage_penalty
from fewstep.reservoir.physics import OUTCOMES, Columns, Months

_ROUNDING = 1e-9
_SUMMED = ("penalty", "supply_penalty", "energy_gwh", "inflow", "evaporation", "demand")
_RIVER = ("river_demand", "river_short", "river_penalty")


def accounts(network: Network, months: Months, run: Run) -> dict[tuple[str, str], Columns]:
    """Return the columns of each reservoir, junction, demand, link and supply, by kind and name.

    At every place, storage + inflow + arrivals = release + spill + diverted + evaporation +
    end_storage. Each term is taken from its own arc or equation, so this is a check.
    """
    layout, graph, arc_of = network.layout, network.graph, network.wiring.arc_of
    nothing, inflow = np.zeros(len(months.period)), months.inflow @ network.feeds
    arrivals, diverted, consumed = (defaultdict[str, Floats](nothing.copy) for _ in range(3))

    def flow(kind: str, name: str) -> Floats:
        return run.flows[:, arc_of[kind, name]] if (kind, name) in arc_of else nothing

    parts = {}
    for name, demand in layout.demands.items():
        wanted, passing = network.wanted[name][months.period], flow("demand", name)
        deficit = 1 - np.divide(passing, wanted, out=1 + nothing, where=wanted > 0)
        deficit[deficit < _ROUNDING] = 0
        penalty = shortage_penalty(demand, wanted, deficit)
        parts["demand", name] = {
            "flow": passing,
            "deficit": deficit,
            "supply_penalty": penalty,
            "penalty": network.weight(demand) * penalty,
            "demand": wanted,
        }
        consumed[demand.at] += 0 if demand.in_stream else passing
    for name, link in layout.named_links.items():
        sent = flow("link", name)
        parts["link", name] = {"flow": sent, "penalty": link.cost * sent}
        diverted[link.from_] += sent
        arrivals[link.to] += run.opening[:, network.stretches[name][-1]] if link.delay else sent
    for name, supply in layout.named_supplies.items():
        bought = flow("supply", name)
        parts["supply", name] = {"flow": bought, "penalty": supply.cost * bought}
        arrivals[supply.to] += bought

    places: dict[tuple[str, str], Columns] = {}
    for i, (name, reservoir) in enumerate(layout.reservoirs.items()):
        own = dict(zip(OUTCOMES, run.outcomes[:, i].T.copy(), strict=True))
        own["penalty"][-1] += reservoir.final_value * (run.opening[0, i] - run.closing[-1, i])
        del own["deficit"]
        worth = np.where(np.abs(run.values[:, i]) > graph.nudge, run.values[:, i], 0.0)
        own |= {"storage": run.opening[:, i], "water_value": worth}
        places["reservoir", name] = {"inflow": inflow[:, i], "diverted": diverted[name], **own}
        arrivals[reservoir.to] += own["release"] + own["spill"] - consumed[name]
    for i, (name, junction) in enumerate(layout.junctions.items(), start=len(layout.reservoirs)):
        places["junction", name] = {
            "inflow": inflow[:, i],
            "diverted": diverted[name] + consumed[name],
            "release": flow("river", name),
            "spill": flow("waste", name),
            # As at a dam, a negative inflow that finds no water shows as negative evaporation.
            "evaporation": 0 - run.flows[:, graph.shortfalls + i],
        }
        arrivals[junction.to or SEA] += flow("river", name)
        arrivals[SEA] += flow("waste", name)
    for (_, name), columns in places.items():
        columns["arrivals"] = arrivals[name]
    return places | parts | {("sea", SEA): {"arrivals": arrivals[SEA]}}


def totals(network: Network, months: Months, run: Run) -> Columns:
    """Return the whole system's columns. Its deficit is a share of all the demands together."""
    parts, nothing = accounts(network, months, run), np.zeros(len(months.period))

    def total(column: str, *kinds: str) -> Floats:
        chosen = (it for (kind, _), it in parts.items() if kind in kinds or not kinds)
        return sum((it[column] for it in chosen if column in it), nothing)

    def needs(in_stream: bool) -> Floats:
        """Return rows of the demand, the shortage, its penalty and the flow."""
        demands = network.layout.demands
        chosen = (parts["demand", name] for name in demands if demands[name].in_stream == in_stream)
        rows = (
            [it["demand"], it["demand"] * it["deficit"], it["supply_penalty"], it["flow"]]
            for it in chosen
        )
        return sum(map(np.array, rows), np.zeros((4, len(nothing))))

    def deficit(rows: Floats) -> Floats:
        return np.asarray(np.divide(rows[1], rows[0], out=nothing.copy(), where=rows[0] > 0))

    taken, river = needs(in_stream=False), needs(in_stream=True)
    has_river = any(it.in_stream for it in network.layout.demands.values())
    return {
        **(dict(zip(_RIVER, river, strict=False)) if has_river else {}),
        "taken_demand": taken[0],
        "taken_deficit": deficit(taken),
        "taken_penalty": taken[2],
        "spill": total("spill", "reservoir"),
        **{column: total(column) for column in _SUMMED},
        "deficit": deficit(taken + river),
        "storage": run.opening.sum(axis=1),
        "end_storage": run.closing.sum(axis=1),
        "supplied": total("flow", "supply"),
        "delivered": taken[3],
        "outflow": total("arrivals", "sea"),
    }
