"""Running a network through months, at the values that a rule puts on stored water."""

import numpy as np

from fewstep.core.arrays import Floats, Ints
from fewstep.planning.flows import Arcs, flows_over
from fewstep.reservoir.network.graph import Network
from fewstep.reservoir.network.month import (
    ACTUAL,
    PLAN,
    TERMS,
    TRANCHES,
    Curves,
    Expected,
    Rationing,
    Run,
    operate,
)
from fewstep.reservoir.physics import OUTCOMES, Months

IF_IT_PAYS = np.empty((0, 0))
_UPSTREAM_FIRST = 0.5
_NO_ARCS = np.empty(0, np.int64)
_UNRATIONED = Rationing(
    _NO_ARCS, _NO_ARCS, np.empty(0), IF_IT_PAYS, IF_IT_PAYS, np.empty(0), np.empty(0)
)


def months_of(network: Network, period: Ints, inflow: Floats) -> Months:
    """Return months with each site's ``inflow``, and the evaporation that the layout states."""
    return Months(period, inflow, network.evaporation[period])


def full(network: Network, period: int) -> Floats:
    """Return the most that may be stored as ``period`` begins, with nothing on its way."""
    ceilings = network.graph.works.flood_curve[:, network.calendar.before(period)]
    return np.pad(ceilings, (0, len(network.stores) - len(ceilings)))


def valued(network: Network, shares: Floats, values: Floats, firm: Floats = IF_IT_PAYS) -> Curves:
    """Return curves whose pieces lie between ``shares`` of their active storage.

    Where ``values`` leave a choice, water is kept, reservoirs side by side are kept equally full,
    and those upstream fuller.
    """
    ends = network.spans[:, None] * np.append(shares[1:-1], np.inf)
    depths, emptiness = network.depths[:, None], 1 - (shares[:-1] + shares[1:]) / 2
    keep = (emptiness + _UPSTREAM_FIRST * depths / depths.max(initial=1) + 0.1) / 1.6
    nudges = np.pad(network.graph.nudge * keep, ((0, len(ends) - len(keep)), (0, 0)))
    return Curves(ends[None], np.minimum(values, network.graph.priority / 4) + nudges, firm)


def aiming_at(network: Network, targets: Floats) -> Curves:
    """Return curves that end each month (rows) with these storages, as nearly as can be."""
    ends = np.full((len(targets), len(network.spans), 2), np.inf)
    ends[:, : targets.shape[1], 0] = np.maximum(targets - network.dead, 0)
    values = np.zeros((1, *ends.shape[1:]))
    values[:, : targets.shape[1]] = network.graph.priority, -network.graph.priority
    return Curves(ends, values, IF_IT_PAYS)


def simulate(
    network: Network,
    months: Months,
    curves: Curves,
    stored: Floats,
    expected: Expected | None = None,
    *,
    plan_only: bool = False,
    rationing: Rationing = _UNRATIONED,
) -> Run:
    """Operate the network from ``stored``. If that has a row for each month, they are separate.

    With inflows ``expected``, releases are chosen on those and then meet the real ones.
    """
    graph, tails, heads, nodes, _ = network.wiring
    count, stores, reservoirs = len(months.period), len(network.stores), len(network.works)
    shapes = months.inflow.shape, months.evaporation.shape, np.shape(stored)[-1]
    sound = shapes == ((count, len(network.feeds)), (count, reservoirs), stores)
    sound &= (
        curves.ends.shape[1:] == curves.values.shape[1:] and len(curves.ends[0]) == graph.outlets
    )
    if not sound or (expected and expected.ends.shape[:2] != (count, len(network.fed_junctions))):
        raise ValueError("The months, the curves and the storages must fit the network.")
    chain = np.empty((count + 1, stores))
    chain[0] = stored if stored.ndim == 1 else 0
    run = Run(
        chain[:-1]
        if stored.ndim == 1
        else np.array(np.broadcast_to(stored, chain[1:].shape), order="C"),
        chain[1:],
        np.empty((count, len(tails))),
        np.empty((count, reservoirs, len(OUTCOMES))),
        np.empty((count, reservoirs, TERMS)),
        np.empty((count, stores)),
    )
    shape = len(tails), max(graph.ends.shape[2] + 1, curves.ends.shape[2])
    arcs = Arcs(tails, heads, graph.pieces.copy(), np.zeros(shape), np.zeros(shape))
    inflow = months.inflow @ network.feeds
    operate(
        graph,
        flows_over(arcs, np.zeros(nodes)),
        Months(np.array(months.period), inflow, _packed(months.evaporation)),
        Expected(*map(_packed, expected or (inflow, *np.zeros((2, 0, 0, TRANCHES))))),
        Curves(*map(_packed, curves)),
        rationing,
        (ACTUAL, ACTUAL) if expected is None else (PLAN, PLAN if plan_only else ACTUAL),
        run,
    )
    return run


def _packed(table: Floats) -> Floats:
    return np.require(table, float, ["C", "W"])
