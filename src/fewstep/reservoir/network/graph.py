"""From a network's description to the arcs of its monthly flow problem.

A reservoir is a node, its lake, from which links draw. Its outlets lead past its own demands to the
river, which its spillway joins. An in-stream demand is a stretch of that river which pays for flow.
What is left in a store leaves by its curve's arc, and then by those of the pools that hold it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from fewstep.core.arrays import Flags, Floats, Ints
from fewstep.core.errors import SettingError, blamed_on
from fewstep.planning.flows import OUTSIDE
from fewstep.reservoir.dam import Objective
from fewstep.reservoir.network.layout import SEA, Demand, Layout, Supply
from fewstep.reservoir.network.month import TRANCHES, Graph
from fewstep.reservoir.network.penalties import delivery_gains
from fewstep.reservoir.network.topology import river_below
from fewstep.reservoir.physics import Works, stacked
from fewstep.reservoir.seasons import MONTHS, Calendar
from fewstep.reservoir.works import build_structure, by_period, evaporation, refuse_huge, stressed

_POOLS = 8
_NUDGE, _TIE = 1e-3, 1e-4
_DEEPEST = 16
_GOLDEN = (5**0.5 - 1) / 2


class Wiring(NamedTuple):
    graph: Graph
    tails: Ints
    heads: Ints
    nodes: int
    arc_of: dict[tuple[str, str], int]
    """By kind and name: a link, a supply, a demand, or a junction's river or waste."""


@dataclass(frozen=True, eq=False)
class Network:
    """A layout in plain numbers. A squared penalty is solved in so many straight ``pieces``."""

    layout: Layout
    objective: Objective
    unit: str
    pieces: int = 24
    calendar: Calendar = MONTHS
    series: Mapping[str, Floats] = field(default_factory=dict)
    prices: Floats | None = None
    """By period: the demands that follow a series, and energy's price as a share of its mean."""
    steps: float = 1.0
    """How many steps of the study each period stands for. A penalty on shares counts in each."""
    growth: float = 0.0
    loss: float = 0.0
    """The shares by which the demands that take water have grown, and the lakes have shrunk."""
    spares: bool = False
    """Whether slight cuts are avoided, and any cut when the lakes are full."""

    @cached_property
    def works(self) -> dict[str, Works]:
        """The reservoirs. They share one scale of energy, so that every GWh is worth the same."""
        built = {}
        for name, it in self.layout.reservoirs.items():
            with blamed_on(f"At the reservoir '{name}'"):
                table, is_depth = f"reservoirs.{name}", it.evaporation_is_depth
                built[name] = build_structure(it, self.unit, is_depth, table, self.calendar)
        energy = sum(it.plant.mean_energy for it in built.values())
        weight = self.objective.hydropower * self.steps
        if weight and not energy:
            raise SettingError("The hydropower objective needs a reservoir with turbines.")
        for name, works in built.items():
            price = works.plant.price if self.prices is None else self.prices
            plant = works.plant._replace(mean_energy=energy or 1.0, price=price)
            built[name] = stressed(works._replace(plant=plant, power_weight=weight), loss=self.loss)
        return built

    def without_delays(self) -> Self:
        links = tuple(link.changed(delay=0) for link in self.layout.links)
        return replace(self, layout=self.layout.changed(links=links))

    @cached_property
    def wanted(self) -> dict[str, Floats]:
        """Each demand, by period."""
        return {
            name: (1 + self.growth * (not it.in_stream))
            * self.series.get(name, by_period(it.demand, self.unit, self.calendar))
            for name, it in self.layout.demands.items()
        }

    def weight(self, demand: Demand) -> float:
        """Return what multiplies a demand's penalty in a period."""
        weight = self.objective.for_river if demand.in_stream else self.objective.supply
        return weight * (1 if demand.shortage_cost else self.steps)

    @cached_property
    def gains(self) -> dict[str, tuple[Floats, Floats]]:
        """Where each piece of a demand's delivery ends, by period, and what a unit of it saves."""
        tables = {}
        for name, it in self.layout.demands.items():
            least = it.smallest_cut * self.spares
            ends, gains = delivery_gains(it, self.wanted[name], self.pieces, least)
            tables[name] = ends, self.weight(it) * gains
        return tables

    @cached_property
    def evaporation(self) -> Floats:
        """What is stated, by period and reservoir."""
        return np.column_stack(
            [evaporation(it, self.unit, self.calendar) for it in self.layout.reservoirs.values()]
        )

    def limits(self, name: str, conduit: Supply) -> Floats:
        """Return a link's or a supply's least and greatest flow (columns) in each period."""
        least = by_period(conduit.min_flow, self.unit, self.calendar)
        most = by_period(conduit.max_flow, self.unit, self.calendar)
        most = most if conduit.max_flow else most + np.inf
        if (least > most * (1 + 1e-9)).any():
            raise SettingError(f"The min_flow of '{name}' is above its max_flow.")
        return np.column_stack([np.minimum(least, most), most])

    @cached_property
    def feeds(self) -> Floats:
        """Whether each site (rows) flows into each place."""
        places = self.layout.places.values()
        return np.array([[it.inflow == site for it in places] for site in self.layout.sites], float)

    @cached_property
    def fed_junctions(self) -> Ints:
        """The places that have an inflow and no storage."""
        return np.flatnonzero(self.feeds[:, len(self.works) :].any(axis=0)) + len(self.works)

    @cached_property
    def drains(self) -> Flags:
        """Whether each place (rows) is another, or has a river that passes it."""
        names = list(self.layout.places)
        return np.array([np.isin(names, [it, *river_below(self.layout, it)]) for it in names])

    @cached_property
    def depths(self) -> Ints:
        """How many reservoirs lie down the river from each."""
        count = len(self.works)
        return np.asarray(self.drains[:count, :count].sum(axis=1) - 1)

    @cached_property
    def stores(self) -> dict[str, float]:
        """The active storage of each reservoir, and about the most in each stretch of a link."""
        spans = {name: it.capacity - it.dead for name, it in self.works.items()}
        for name, link in self.layout.named_links.items():
            most = min(self.limits(name, link)[:, 1].max(), self.monthly_use) or 1.0
            spans |= {f"{name}, month {month + 1}": most for month in range(link.delay)}
        return spans

    @cached_property
    def dead(self) -> Floats:
        return np.array([self.works[it].dead if it in self.works else 0.0 for it in self.stores])

    @cached_property
    def members(self) -> Flags:
        """Which stores each curve (rows) values: each alone, and then the pools, smallest first.

        A pool is everything, or all that lies above one place. Below it, such water is the same
        wherever it was held, as with the echelon stocks of Clark and Scarf (1960). A lake also
        makes a pool with the water on its way there, which will spill if the lake is full.
        """
        count = len(self.stores)
        above = _pools([*(self.bound_for @ self.drains).T, np.ones(count, bool)])[-_POOLS:]
        pools = _pools([*above, *self.bound_for.T[: len(self.works)]])
        return np.vstack([np.eye(count, dtype=bool), pools])

    @cached_property
    def bound_for(self) -> Flags:
        """The place (columns) that each store's water is at, or on its way to."""
        ends = [*self.works, *(link.to for link in self.layout.links for _ in range(link.delay))]
        return np.array([[end == place for place in self.layout.places] for end in ends])

    @cached_property
    def stretches(self) -> dict[str, range]:
        """The stores of each delayed link, from the one that it has just been sent."""
        found, first = {}, len(self.works)
        for name, link in self.layout.named_links.items():
            if link.delay:
                found[name], first = range(first, first + link.delay), first + link.delay
        return found

    @cached_property
    def spans(self) -> Floats:
        return np.asarray(self.members @ np.array(list(self.stores.values())))

    @cached_property
    def wiring(self) -> Wiring:
        if self.objective.supply and not any(it.any() for it in self.wanted.values()):
            raise SettingError(
                "The supply objective needs a demand above zero: add [demands.NAME]."
            )
        refuse_huge(sum(self.stores.values()) + self.monthly_use)
        return _Builder(self).wiring()

    @property
    def graph(self) -> Graph:
        return self.wiring.graph

    @cached_property
    def monthly_use(self) -> float:
        conduits = self.layout.links + self.layout.supplies
        uses = [it.minimum + it.plant.flow for it in self.works.values()]
        uses += self.wanted.values()
        uses += [by_period(it.min_flow, self.unit, self.calendar) for it in conduits]
        return float(np.sum(uses, axis=0).max())


def _pools(groups: list[Flags]) -> Flags:
    """Return the distinct groups that have several stores, smallest first."""
    pools = np.unique(groups, axis=0)
    pools = pools[np.argsort(pools.sum(axis=1), kind="stable")]
    return np.asarray(pools[pools.sum(axis=1) > 1])


class _Builder:
    def __init__(self, network: Network) -> None:
        self.network, self.layout = network, network.layout
        self.node_of = {SEA: OUTSIDE} | {it: n for n, it in enumerate(self.layout.places, start=1)}
        self.nodes = len(self.node_of)
        self.arcs: list[tuple[int, int, Floats, Floats]] = []
        self.arc_of: dict[tuple[str, str], int] = {}
        self.nudge, self.priority = self._scales()
        minimums = sum(bool(link.min_flow) for link in self.layout.links)
        minimums += sum(bool(it.minimum.any()) for it in network.works.values())
        self.minimum = 8 * self.priority
        self.physical = (3 + minimums) * self.minimum

    def wiring(self) -> Wiring:
        network, layout = self.network, self.layout
        lakes = range(1, len(layout.reservoirs) + 1)
        pipes = {name: self._new(it.delay) for name, it in layout.named_links.items()}
        self._curves([*lakes, *(node for nodes in pipes.values() for node in nodes)])
        outlets, banks = len(self.arcs), [self._banks(name) for name in layout.reservoirs]
        for lake, works, (tail, _) in zip(lakes, network.works.values(), banks, strict=True):
            ends = np.column_stack([works.minimum, np.full((len(works.minimum), 2), np.inf)])
            self._arc(lake, tail, ends, np.array([-self.minimum, 0, 0]) + self._tie())
        for lake, (_, river) in zip(lakes, banks, strict=True):
            self._arc(lake, river, [np.inf, np.inf], [0, 2 * self.physical])
        for lake in lakes:
            self._arc(lake, OUTSIDE, 0, 0)
        for place in layout.places:
            self._arc(OUTSIDE, self.node_of[place], 0, self.physical)
        for junction in network.fed_junctions:
            self._arc(OUTSIDE, junction + 1, np.zeros(TRANCHES), self._tie())
        for name, (tail, river) in zip(layout.reservoirs, banks, strict=True):
            if tail != river:
                self._withdrawals(name, tail)
                self._arc(tail, river, np.inf, 0)
            if self._demands_at(name, in_stream=True):
                self._river(name, river, self.node_of[layout.reservoirs[name].to])
        intakes = self.node_of | {name: self._junction(name) for name in layout.junctions}

        opens_at = list(lakes)
        for name, link in layout.named_links.items():
            route = [*pipes[name], self.node_of[link.to]]
            self._conduit("link", name, link, intakes[link.from_], route[0])
            opens_at += route[1:]
        for name, supply in layout.named_supplies.items():
            self._conduit("supply", name, supply, OUTSIDE, self.node_of[supply.to])
        return self._packed(outlets, opens_at)

    def _scales(self) -> tuple[float, float]:
        """Return far less than the least that water can be worth, and more than the most."""
        network, layout = self.network, self.layout
        prices = [gains for _, gains in network.gains.values()]
        for it in network.works.values():
            prices.append(np.array(it.power_weight * it.plant.yield_at(it.capacity)))
            prices[-1] *= it.plant.price.max() / it.plant.mean_energy
        prices.append(np.array([0.0, *(supply.cost for supply in layout.supplies)]))
        others = [link.cost for link in layout.links]
        others += [reservoir.final_value for reservoir in layout.reservoirs.values()]
        most = sum(price.max() for price in prices) + sum(others) or 1.0
        least = min(price[price > 0].min(initial=most) for price in prices)
        return _NUDGE * max(least, 1e-5 * most), 8 * most

    def _new(self, count: int = 1) -> list[int]:
        self.nodes += count
        return list(range(self.nodes - count, self.nodes))

    def _tie(self) -> float:
        """A trace of cost, unlike any other arc's, so that no two routes are ever equal."""
        return _TIE * self.nudge * (1 + len(self.arcs) * _GOLDEN % 1)

    def _arc(self, tail: int, head: int, ends: ArrayLike, costs: ArrayLike) -> int:
        tables = np.broadcast_arrays(ends, costs, np.zeros((len(self.network.calendar.days), 1)))
        self.arcs.append((tail, head, tables[0], tables[1]))
        return len(self.arcs) - 1

    def _curves(self, stores: list[int]) -> None:
        members = self.network.members
        nodes = stores + self._new(len(members) - len(stores))
        for curve, held in enumerate(members):
            holders = [it for it in range(curve + 1, len(members)) if members[it, held].all()]
            self._arc(nodes[curve], nodes[holders[0]] if holders else OUTSIDE, 0, 0)

    def _banks(self, name: str) -> tuple[int, int]:
        """Return the nodes that a reservoir's outlets and its spillway lead to."""
        below = self.node_of[self.layout.reservoirs[name].to]
        river = self._new()[0] if self._demands_at(name, in_stream=True) else below
        return self._new()[0] if self._demands_at(name, in_stream=False) else river, river

    def _junction(self, name: str) -> int:
        """Return the node that links draw on."""
        node, below = self.node_of[name], self.layout.junctions[name].to
        self._withdrawals(name, node)
        if below:
            self.arc_of["river", name] = len(self.arcs)
            self._river(name, node, self.node_of[below])
            return node
        if any(link.delay and link.to == name for link in self.layout.links):
            # Water that is on its way cannot be called back.
            self.arc_of["waste", name] = self._arc(node, OUTSIDE, np.inf, 3 * self.priority)
        if not self._demands_at(name, in_stream=True):
            return node
        self._river(name, node, beyond := self._new()[0])
        return beyond

    def _river(self, place: str, start: int, end: int) -> None:
        names = self._demands_at(place, in_stream=True)
        if not names:
            self._arc(start, end, np.inf, self._tie())
            return
        route = [start, *self._new(len(names) - 1), end]
        for name, tail, head in zip(names, route, route[1:], strict=False):
            ends, costs = self._delivery(name)
            ends = np.pad(ends, ((0, 0), (0, 1)), constant_values=np.inf)
            costs = np.pad(costs, ((0, 0), (0, 1))) + self._tie()
            self.arc_of["demand", name] = self._arc(tail, head, ends, costs)

    def _withdrawals(self, place: str, node: int) -> None:
        for name in self._demands_at(place, in_stream=False):
            ends, costs = self._delivery(name)
            self.arc_of["demand", name] = self._arc(node, OUTSIDE, ends, costs + self._tie())

    def _delivery(self, name: str) -> tuple[Floats, Floats]:
        """Even a demand that carries no penalty comes before keeping water that has no value."""
        ends, gains = self.network.gains[name]
        return ends, -np.maximum(gains, 4 * self.nudge)

    def _demands_at(self, place: str, in_stream: bool) -> list[str]:
        demands = self.layout.demands.items()
        return [name for name, it in demands if (it.at, it.in_stream) == (place, in_stream)]

    def _conduit(self, kind: str, name: str, conduit: Supply, tail: int, head: int) -> None:
        costs = conduit.cost + self._tie() - np.array([self.minimum, 0])
        self.arc_of[kind, name] = self._arc(tail, head, self.network.limits(name, conduit), costs)

    def _packed(self, outlets: int, opens_at: list[int]) -> Wiring:
        network, count = self.network, len(self.layout.reservoirs)
        tails, heads = np.array([arc[:2] for arc in self.arcs]).T.copy()
        ends, costs = (stacked([arc[k] for arc in self.arcs]).swapaxes(0, 1) for k in (2, 3))
        is_link = np.isin(
            np.arange(len(tails)), [self.arc_of["link", it] for it in self.layout.named_links]
        )
        graph = Graph(
            works=stacked(list(network.works.values())),
            pieces=np.array([arc[2].shape[1] for arc in self.arcs]),
            ends=ends.copy(),
            costs=costs.copy(),
            outlets=outlets,
            spillways=outlets + count,
            overflows=outlets + 2 * count,
            shortfalls=outlets + 3 * count,
            tranches=outlets + 3 * count + len(self.layout.places),
            lake_of=np.where(is_link & (tails <= count), tails - 1, -1),
            opens_at=np.array(opens_at),
            firmness=8 * self.physical * 2.0 ** np.minimum(network.depths, _DEEPEST),
            priority=float(self.priority),
            nudge=float(self.nudge),
            plenty=2 * (sum(network.stores.values()) + network.monthly_use),
        )
        return Wiring(graph, tails, heads, self.nodes, self.arc_of)
