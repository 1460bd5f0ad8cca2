"""One month of a network, compiled.

The month's water goes where it does most good: to demands, through turbines, or into stores at the
values that a rule gives. That is a least-cost flow. It decides each reservoir's release, and the
dam's own ``Works.settle`` then strikes the water balance.

What *must* happen, such as a minimum flow, has a cost that is a whole number of ``Graph.priority``,
which is more than any real gain. So a month always has a solution, however dry it is.
"""

from typing import Any, NamedTuple

import numpy as np

from fewstep.core.arrays import Floats, Ints
from fewstep.core.jit import jitable, kernel, part
from fewstep.planning.flows import Flows
from fewstep.reservoir.physics import Months, interpolate, one_of_stack

PLAN, ACTUAL = 0, 1
"""The stages of a month. Releases are planned on the expected inflow if the real one is unknown."""
TERMS = 10
LOSS, LIMIT, CEILING, TURBINES, GAIN, HEAD_GAIN, INFLOW, END, SPILLWAY, SHORTFALL = range(TERMS)
"""A reservoir's terms in a month: its ``Bounds``; the flow that its turbines can use, and what a
unit earns through them or by adding to the head; guesses of its net inflow and end storage, which
those depend on; what its spillway may take; and a multiple of the cost of leaving a loss unmet."""
TRANCHES = 9
_PASSES = 6
_NEARBY = 0.02
_ROUNDING = 1e-9
_TRACE = 1e-14


class Curves(NamedTuple):
    """What a rule says in each month (rows). A table with one row holds for all of them."""

    ends: Floats
    values: Floats
    """By month, curve and piece: the worth of each unit left in store, up to the piece's end."""
    firm: Floats
    """By period and reservoir: a flow for the turbines. With no rows, they run if it pays."""


class Rationing(NamedTuple):
    """What a rule says of the demands themselves, whatever water is worth."""

    arcs: Ints
    pieces: Ints
    """Each demand's arc, and how many of its pieces meet the demand."""
    watched: Floats
    triggers: Floats
    shares: Floats
    """Drought stages: the lakes that count, their triggers by period, and what is delivered."""
    spared: Floats
    """1 for each demand that comes before storing water once every lake is full."""
    favoured: Floats
    """Work space: 1 for each of those that this month's solution has cut only slightly."""


class Expected(NamedTuple):
    """What each month (rows) is planned on."""

    inflow: Floats
    """By place."""
    ends: Floats
    costs: Floats
    """By junction and tranche: further inflow that may come, and the cost of relying on it."""


class Graph(NamedTuple):
    """A network as plain numbers. Node i + 1 is place i, and arc c is curve c."""

    works: Any
    """The reservoirs' ``Works``, stacked."""
    pieces: Ints
    ends: Floats
    costs: Floats
    """By period, arc and piece, before the month's own terms."""
    outlets: int
    spillways: int
    overflows: int
    """In a plan, water that does not fit leaves here, so that nothing relies on its spilling."""
    shortfalls: int
    """These make up a loss that finds no water."""
    tranches: int
    """These bring a plan its uncertain inflow. Each of the five is the first arc of a block."""
    lake_of: Ints
    """The reservoir that each link draws on, or -1."""
    opens_at: Ints
    """The node where each store's water turns up next month."""
    firmness: Floats
    """What holds each reservoir to its plan. One upstream outranks all below it."""
    priority: float
    nudge: float
    """A value too small to matter, except between equal choices."""
    plenty: float


class Run(NamedTuple):
    """A row for each month. Where months follow each other, ``closing`` overlaps ``opening``."""

    opening: Floats
    closing: Floats
    flows: Floats
    outcomes: Floats
    """The ``OUTCOMES`` of each reservoir."""
    terms: Floats
    values: Floats
    """What one more unit in each store would have been worth as the month opened."""


@jitable
def _slope(x: float, xs: Floats, ys: Floats) -> float:
    step = _NEARBY * float(xs[-1]) + _ROUNDING
    return float(interpolate(x + step, xs, ys) - interpolate(x - step, xs, ys)) / (2 * step)


@part
class _Month(NamedTuple):
    graph: Graph
    flows: Flows
    period: int
    evaporation: Floats
    opening: Floats
    terms: Floats

    def load(self, inflow: Floats, ends: Floats, values: Floats, stage: int) -> float:
        """State the month's flow problem, but for the reservoirs. Return plenty of water."""
        graph, arcs, supply = self.graph, self.flows.arcs, self.flows.supply
        for arc in range(len(arcs.pieces)):
            is_curve = arc < graph.outlets
            arcs.pieces[arc] = ends.shape[1] if is_curve else graph.pieces[arc]
            for k in range(arcs.pieces[arc]):
                arcs.ends[arc, k] = ends[arc, k] if is_curve else graph.ends[self.period, arc, k]
                arcs.costs[arc, k] = (
                    -values[arc, k] if is_curve else graph.costs[self.period, arc, k]
                )
        for node in range(len(supply)):
            supply[node] = inflow[node - 1] if 0 < node <= len(inflow) else 0.0
        plenty = graph.plenty
        for store in range(len(self.opening)):
            supply[graph.opens_at[store]] += self.opening[store]
        for i in range(len(self.terms)):
            supply[i + 1] -= self.terms[i, LOSS] + graph.works.dead[i]
            self._load_reservoir(i, stage)
        for place in range(len(inflow)):
            arcs.ends[graph.shortfalls + place, 0] = max(-supply[place + 1], 0.0)
            plenty += 2 * abs(supply[place + 1])
        return plenty

    def _load_reservoir(self, i: int, stage: int) -> None:
        graph, arcs, terms = self.graph, self.flows.arcs, self.terms[i]
        for k in range(arcs.pieces[i]):
            arcs.ends[i, k] = min(arcs.ends[i, k], terms[CEILING] - graph.works.dead[i])
            arcs.costs[i, k] -= terms[HEAD_GAIN]
        # The outlets' pieces are the minimum flow, the rest of the turbines' flow, and all else.
        ends, costs = arcs.ends[graph.outlets + i], arcs.costs[graph.outlets + i]
        ends[1] = max(ends[0], terms[TURBINES])
        for k in range(3):
            ends[k] = min(ends[k], terms[LIMIT])
            costs[k] -= terms[GAIN] * (k < 2)
        arcs.ends[graph.spillways + i, 0] = terms[SPILLWAY] if stage == ACTUAL else 0.0
        arcs.costs[graph.shortfalls + i, 0] *= terms[SHORTFALL]
        arcs.ends[graph.overflows + i, 0] = 0.0 if stage == ACTUAL else np.inf

    def ration(self, rule: Rationing) -> None:
        arcs, stored, is_full = self.flows.arcs, 0.0, True
        for i in range(len(rule.watched)):
            stored += rule.watched[i] * self.opening[i]
            is_full &= (
                self.opening[i] >= (1 - _ROUNDING) * self.graph.works.flood_curve[i, self.period]
            )
        stage, worth = 0, 0.0
        while stage < rule.triggers.shape[1] and stored < rule.triggers[self.period, stage]:
            stage += 1
        for curve in range(self.graph.outlets * is_full):
            worth += max(-arcs.costs[curve, 0], 0.0)
        for demand, arc in enumerate(rule.arcs):
            most = arcs.ends[arc, rule.pieces[demand] - 1]
            most *= rule.shares[stage - 1, demand] if stage else 1.0
            for k in range(rule.pieces[demand]):
                arcs.ends[arc, k] = min(arcs.ends[arc, k], most)
                arcs.costs[arc, k] -= rule.spared[demand] * min(worth, self.graph.priority / 4)
            if rule.favoured[demand]:
                last = rule.pieces[demand] - 1
                arcs.costs[arc, last] = arcs.costs[arc, last - 1]

    def favour(self, rule: Rationing) -> bool:
        """Value a slight cut's water like a deeper cut's. Return whether there was a new one."""
        ends, found = self.flows.arcs.ends, False
        for demand, arc in enumerate(rule.arcs):
            last, flow = rule.pieces[demand] - 1, self.flows.flow[arc]
            if last and rule.spared[demand] > rule.favoured[demand]:
                close = _ROUNDING * ends[arc, last]
                if ends[arc, last - 1] + close < flow < ends[arc, last] - close:
                    rule.favoured[demand], found = 1.0, True
        return found

    def hope_for(self, ends: Floats, costs: Floats) -> None:
        arcs = self.flows.arcs
        for junction in range(len(ends)):
            for k in range(TRANCHES):
                arcs.ends[self.graph.tranches + junction, k] = ends[junction, k]
                arcs.costs[self.graph.tranches + junction, k] += costs[junction, k]

    def hold(self, plan: Floats) -> None:
        """Keep to the planned releases. A reservoir that was to empty passes on whatever comes."""
        graph, arcs = self.graph, self.flows.arcs
        for arc in range(graph.outlets, len(plan)):
            i = arc - graph.outlets if arc < graph.spillways else graph.lake_of[arc]
            if i >= 0:
                firm, keeps = graph.firmness[i], plan[i] > _ROUNDING * graph.works.capacity[i]
                above = firm * keeps * (1 if graph.works.use_spill[i] else 2)
                self.flows.hold(arc, plan[arc], firm, above)
        for i in range(len(self.terms)):
            arcs.costs[graph.shortfalls + i, 0] += 2 * graph.firmness[i] * self.terms[i, SHORTFALL]
            for k in range(2):
                arcs.costs[graph.spillways + i, k] += graph.firmness[i]

    def estimate(self, i: int, firm: Floats) -> None:
        """Work out a reservoir's terms, from the latest guess of its inflow and end storage."""
        works, terms, storage = one_of_stack(self.graph.works, i), self.terms[i], self.opening[i]
        bounds = works.bounds(self.period, storage, terms[INFLOW], self.evaporation[i])
        terms[LOSS], terms[LIMIT], terms[CEILING] = bounds
        plant, mean = works.plant, (storage + terms[END]) / 2
        unit_yield = plant.yield_at(mean)
        terms[TURBINES] = plant.usable_flow(self.period, unit_yield)
        terms[GAIN] = works.power_weight * plant.price[self.period] * unit_yield / plant.mean_energy
        if len(firm):
            terms[TURBINES] = min(terms[TURBINES], firm[self.period, i])
            terms[GAIN] = 2 * self.graph.nudge

    def revise(self, i: int, passes: int, priced: bool) -> bool:
        """Take new guesses from the solution. Return whether the terms have moved."""
        graph, flow, terms = self.graph, self.flows.flow, self.terms[i]
        works, storage = one_of_stack(graph.works, i), self.opening[i]
        passed = flow[graph.outlets + i] + flow[graph.spillways + i]
        terms[END] = works.dead + flow[i] - flow[graph.shortfalls + i]
        terms[INFLOW] = terms[END] + flow[graph.overflows + i] + passed + terms[LOSS] - storage
        _, limit, ceiling = works.bounds(self.period, storage, terms[INFLOW], self.evaporation[i])
        close = _ROUNDING * (works.capacity + passed)
        moved = abs(ceiling - terms[CEILING]) > close
        moved |= abs(limit - terms[LIMIT]) > close and passed > min(limit, terms[LIMIT]) - close

        plant, mean = works.plant, (storage + terms[END]) / 2
        rise = plant.energy_per_metre * _slope(mean, plant.storages, plant.heads)
        if priced and terms[GAIN] * rise > 0:
            turbined = min(flow[graph.outlets + i], terms[TURBINES])
            worth = works.power_weight * plant.price[self.period] / plant.mean_energy
            if plant.flow[self.period] > turbined >= terms[TURBINES] - close:
                # At full power more head makes no more energy, but it saves water.
                tail = self.flows.arcs.heads[graph.outlets + i]
                fall = max(self.flows.price[i + 1] - self.flows.price[tail], 0.0)
                worth *= min(fall / terms[GAIN], 1.0)
            terms[HEAD_GAIN] = worth * turbined * rise / 2
            moved |= passes == 1
        return bool(moved)

    def forbid(self, i: int, passes: int) -> bool:
        """Rule out what a flow problem allows and a lake cannot do. Return whether it was done."""
        graph, flows, terms = self.graph, self.flows, self.terms[i]
        passed = flows.flow[graph.outlets + i] + flows.flow[graph.spillways + i]
        close = _ROUNDING * (graph.works.capacity[i] + passed)
        if passed > terms[LIMIT] + close and terms[END] < terms[CEILING] - close:
            # Nobody can open a spillway, so it may take only what does not fit.
            over = terms[END] + passed - terms[CEILING] - terms[LIMIT]
            terms[SPILLWAY] = max(over, 0.0) * (passes < _PASSES)
            return True
        if flows.flow[graph.shortfalls + i] > close:
            # Nor can water leave until the losses and the dead storage have had theirs.
            for arc in range(len(flows.flow)):
                if flows.arcs.tails[arc] == i + 1 and flows.flow[arc] > close:
                    terms[SHORTFALL] *= 4
                    return True
        return False

    def settle(self, closing: Floats, outcomes: Floats, values: Floats) -> None:
        graph, flow = self.graph, self.flows.flow
        for store in range(len(closing)):
            price = self.flows.price[graph.opens_at[store]]
            closing[store] = max(flow[store], 0.0)
            values[store] = price - graph.priority * np.rint(price / graph.priority)
        for i in range(len(self.terms)):
            works, terms, storage = one_of_stack(graph.works, i), self.terms[i], self.opening[i]
            is_full = terms[END] >= terms[CEILING] - _ROUNDING * works.capacity
            release = flow[graph.outlets + i] + (0.0 if is_full else flow[graph.spillways + i])
            bounds = terms[LOSS], terms[LIMIT], terms[CEILING]
            outcome = works.settle(self.period, storage, terms[INFLOW], release, bounds, False)
            for column in range(len(outcome)):
                outcomes[i, column] = outcome[column]
            closing[i] = outcome[0]
            lost = self.evaporation[i] * _slope(storage, works.area_storages, works.areas)
            values[i] = values[i] * (1 - lost) + terms[HEAD_GAIN]


@kernel
def operate(
    graph: Graph,
    flows: Flows,
    months: Months,
    expected: Expected,
    curves: Curves,
    rationing: Rationing,
    stages: tuple[int, int],
    run: Run,
) -> None:
    """Fill ``run``, taking each month from the first of ``stages`` to the last."""
    for t in range(len(months.period)):
        terms, opening = run.terms[t], run.opening[t]
        month = _Month(graph, flows, months.period[t], months.evaporation[t], opening, terms)
        ends = curves.ends[min(t, len(curves.ends) - 1)]
        values = curves.values[min(t, len(curves.values) - 1)]
        for demand in range(len(rationing.arcs)):
            rationing.favoured[demand] = 0.0
        for stage in range(stages[0], stages[1] + 1):
            inflow = expected.inflow[t] if stage == PLAN else months.inflow[t]
            for i in range(len(terms)):
                terms[i, INFLOW], terms[i, END] = inflow[i], opening[i]
                terms[i, HEAD_GAIN], terms[i, SPILLWAY], terms[i, SHORTFALL] = 0.0, np.inf, 1.0
            passes, again = 0, True
            while again:
                for i in range(len(terms)):
                    month.estimate(i, curves.firm)
                plenty = month.load(inflow, ends, values, stage)
                month.ration(rationing)
                if stage == PLAN:
                    month.hope_for(expected.ends[t], expected.costs[t])
                elif stages[0] == PLAN:
                    month.hold(run.flows[t])
                flows.solve(plenty)
                passes, again = passes + 1, False
                for i in range(len(terms)):
                    again |= month.revise(i, passes, len(curves.firm) == 0) and passes < _PASSES
                    again |= month.forbid(i, passes) and passes < _PASSES + 4 * len(terms)
                again = again or month.favour(rationing)
            for arc in range(len(flows.flow)):
                run.flows[t, arc] = flows.flow[arc] if flows.flow[arc] > _TRACE * plenty else 0.0
        month.settle(run.closing[t], run.outcomes[t], run.values[t])
