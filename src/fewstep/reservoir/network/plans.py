"""Plans over many months at once: perfect foresight, and a rolling plan on the forecast.

The months' flow problems are joined, each store's arc leading into the next month. Evaporation,
outlets and heads depend on storage, so they are taken from a run that is thought to be close.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from fewstep.core.arrays import Floats
from fewstep.planning.flows import OUTSIDE, Arcs, flows_over, solve, solve_by_highs
from fewstep.reservoir.network.accounts import totals
from fewstep.reservoir.network.graph import Network
from fewstep.reservoir.network.month import (
    CEILING,
    END,
    GAIN,
    HEAD_GAIN,
    LIMIT,
    LOSS,
    TRANCHES,
    TURBINES,
    Expected,
    Run,
)
from fewstep.reservoir.network.simulator import aiming_at, months_of, simulate
from fewstep.reservoir.physics import UNLIMITED, Months
from fewstep.reservoir.seasons import SEASON_OF_PERIOD, SEASONS
from fewstep.reservoir.simulator import part_of

HORIZON = 24
_ZONES = 4
_ROUNDS, _SETTLED = 5, 1e-4
_FINEST, _COARSEST, _VARIABLES = 100, 16, 100_000


def joined(
    network: Network, months: Months, near: Run, first: Expected | None = None
) -> tuple[Arcs, Floats]:
    """Return the arcs and the supply of all ``months``, from where the run ``near`` opens.

    ``first`` is what is expected of the first month, if its inflow is unknown.
    """
    graph, tails, heads, nodes, _ = network.wiring
    steps, lakes, stores = len(months.period), np.arange(len(network.works)), len(network.stores)
    terms, dead = np.moveaxis(near.terms, 2, 0), graph.works.dead
    columns = np.arange(max(graph.ends.shape[2], _ZONES, TRANCHES))
    ends, costs = (
        it[months.period].take(columns, 2, mode="clip") for it in (graph.ends, graph.costs)
    )

    supply = np.zeros((steps, nodes))
    supply[:, 1 : network.feeds.shape[1] + 1] = months.inflow @ network.feeds
    if first:
        tranches = (
            graph.tranches + np.arange(len(network.fed_junctions))[:, None],
            np.arange(TRANCHES),
        )
        supply[0, 1 : first.inflow.shape[1] + 1] = first.inflow[0]
        ends[0][tranches], costs[0][tranches] = first.ends[0], first.costs[0]
    supply[:, lakes + 1] -= terms[LOSS]
    np.add.at(supply[0], graph.opens_at, near.opening[0] - network.dead)
    places = np.arange(network.feeds.shape[1])
    ends[:, graph.shortfalls + places, 0] = np.maximum(-supply[:, places + 1], 0)

    pieces, zones = graph.pieces.copy(), np.arange(1, _ZONES + 1) / _ZONES
    pieces[lakes], ends[:, len(lakes) : stores] = _ZONES, np.inf
    ends[:, lakes, :_ZONES] = (terms[CEILING] - dead)[:, :, None] * zones
    worth = terms[HEAD_GAIN] + np.vstack([terms[HEAD_GAIN][1:], 0 * dead])
    worth[-1] += [it.final_value for it in network.layout.reservoirs.values()]
    costs[:, lakes, :_ZONES] = -worth[:, :, None] - graph.nudge / steps * (1.1 - zones)

    outlets = graph.outlets + lakes
    ends[:, outlets, 1] = np.maximum(ends[:, outlets, 0], terms[TURBINES])
    ends[:, outlets] = np.minimum(ends[:, outlets], terms[LIMIT][:, :, None])
    costs[:, outlets, :2] -= terms[GAIN][:, :, None]
    # Outlets without a limit need no spillway, so its opening is no reason to solve again.
    spills = (terms[END] >= 0.999 * terms[CEILING]) & (terms[LIMIT] < UNLIMITED / 2)
    ends[:, graph.spillways + lakes, 0] = np.where(spills, np.inf, 0)

    shift = nodes * np.arange(steps)[:, None]
    starts, stops = (np.where(it == OUTSIDE, OUTSIDE, it + shift) for it in (tails, heads))
    onward = np.where(graph.opens_at == OUTSIDE, OUTSIDE, graph.opens_at + shift + nodes)
    stops[:-1, :stores], stops[-1, :stores] = onward[:-1], OUTSIDE
    tables = (it.reshape(-1, len(columns)) for it in (ends, costs))
    return Arcs(starts.ravel(), stops.ravel(), np.tile(pieces, steps), *tables), supply.ravel()


def _targets(network: Network, flow: Floats) -> Floats:
    by_month = flow.reshape(-1, len(network.wiring.tails))
    return np.asarray(by_month[:, : len(network.stores)] + network.dead)


def foresight(network: Network, months: Months, others: Iterable[Run]) -> Run:
    """Return the best operation of ``months``, from a linear programme that HiGHS solves.

    Where terms depend on storage it is solved again around its own last answer, and may miss the
    best slightly. Whoever knows the future can also copy any of the ``others``.
    """

    def penalty(run: Run) -> float:
        return float(totals(network, months, run)["penalty"].sum())

    affordable = _VARIABLES // (len(months.period) * max(len(network.wanted), 1))
    fine = replace(network, pieces=int(np.clip(affordable, _COARSEST, _FINEST)))
    best = min(others, key=penalty)
    near, last = simulate(fine, months, aiming_at(fine, best.closing), best.opening[0]), None
    for _ in range(_ROUNDS):
        arcs, supply = joined(fine, months, near)
        if last is not None and all(
            map(_alike, last, (arcs.ends, arcs.costs, supply), strict=True)
        ):
            break
        last = arcs.ends, arcs.costs, supply
        # In these units a nudge is just above what HiGHS can tell from zero.
        flow = solve_by_highs(arcs._replace(costs=arcs.costs * 1e-4 / fine.graph.nudge), supply)
        near = simulate(fine, months, aiming_at(fine, _targets(fine, flow)), near.opening[0])
        best = min(near, best, key=penalty)
    return best


def _alike(one: Floats, other: Floats) -> bool:
    return np.allclose(one, other, rtol=_SETTLED, atol=0)


def rolling_plan(
    network: Network, months: Months, forecasts: Floats, stored: Floats, expected: Expected | None
) -> Run:
    """Each month, plan as if the ``forecasts`` (month, months ahead, site) were sure.

    Only the plan's first month is carried out. This is model predictive control.
    """
    targets, runs = np.tile(stored, (forecasts.shape[1], 1)), []
    prices = np.zeros((len(targets), network.wiring.nodes))
    carried = np.zeros((len(targets), len(network.wiring.tails)))
    for t, forecast in enumerate(forecasts):
        period = (SEASON_OF_PERIOD[months.period[t]] + np.arange(len(forecast))) % SEASONS
        period[0] = months.period[t]
        ahead = months_of(network, period, forecast)
        near = simulate(network, ahead, aiming_at(network, targets), stored)
        now = Expected(*(it[t : t + 1] for it in expected)) if expected else None
        flows = flows_over(*joined(network, ahead, near, now))
        flows.price[:], flows.flow[:] = prices.ravel(), carried.ravel()
        solve(flows, network.graph.plenty + 2 * np.abs(flows.supply).sum())
        targets = _targets(network, flows.flow)
        curves = aiming_at(network, targets[:1])
        runs.append(simulate(network, part_of(months, t, t + 1), curves, stored, now))
        # Next month's plan starts from this one.
        stored, later = runs[-1].closing[0], [*range(1, len(targets)), -SEASONS]
        targets, prices = targets[later], flows.price.reshape(prices.shape)[later]
        prices[:, OUTSIDE], carried = 0, flows.flow.reshape(carried.shape)[later]
    return Run(*map(np.concatenate, zip(*runs, strict=True)))
