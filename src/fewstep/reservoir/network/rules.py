"""A network's rules, each of which says what stored water is worth: priorities, and the learned."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fewstep.agents.water_values import ValuePolicy, WaterValues
from fewstep.core.arrays import Flags, Floats
from fewstep.critics.marginal import MarginalValues
from fewstep.reservoir.network.accounts import totals
from fewstep.reservoir.network.graph import Network
from fewstep.reservoir.network.layout import Layout
from fewstep.reservoir.network.month import TRANCHES, Curves, Run
from fewstep.reservoir.network.operator import Operator
from fewstep.reservoir.network.plans import HORIZON, rolling_plan
from fewstep.reservoir.network.simulator import full, months_of, simulate, valued
from fewstep.reservoir.network.topology import river_below
from fewstep.reservoir.physics import Months
from fewstep.reservoir.seasons import DAYS, SEASON_OF_PERIOD, SEASONS
from fewstep.reservoir.simulator import part_of

ZONES = np.linspace(0, 1, 21)

SHARES = np.linspace(0, 1, 25) ** 1.4
"""Where the pieces of the priority rule's curves, and of the learned rule's, begin and end."""
_MIDDLES = (SHARES[:-1] + SHARES[1:]) / 2

type Rule = Priorities | Learned


def follow(rule: Rule, months: Months, start: int, stored: Floats) -> Run:
    """Follow ``rule`` from month ``start`` on. The months before it are only remembered."""
    operator = rule.operator
    states = operator.known(months, start)
    expected = operator.expected(states)
    return simulate(operator.network, part_of(months, start), rule.curves(states), stored, expected)


def follow_forecast(operator: Operator, months: Months, start: int, stored: Floats) -> Run:
    """Follow a rolling plan on the median forecast."""
    inflows, known = operator.inflows, operator.known(months, start)
    forecasts = [operator.likely(known)]
    states = known if operator.inflow_known else inflows.after(known, forecasts[0])
    while len(forecasts) < HORIZON:
        forecasts.append(inflows.median(states))
        states = inflows.after(states, forecasts[-1])
    ahead, expected = np.stack(forecasts, axis=1), operator.expected(known)
    return rolling_plan(operator.network, part_of(months, start), ahead, stored, expected)


@dataclass(frozen=True)
class Priorities:
    """The standard policy of a network. It saves nothing for later, and keeps reservoirs balanced.

    Each month it meets the demands at the least cost, and so the most costly shortage first.
    """

    operator: Operator
    firm: Floats
    """By period and reservoir, a flow for the turbines."""
    orders: Floats
    """By season and curve: what to have on its way down a delayed link, or at hand beyond it."""

    def curves(self, states: Floats, shifts: Floats | None = None) -> Curves:
        network = self.operator.network
        curves = valued(network, ZONES, np.zeros((1, len(network.spans), 1)), self.firm)
        if not self.orders.any():
            return curves
        ends = curves.ends.repeat(len(states), axis=0)
        for name, curve in _ordering_curves(network).items():
            ends[:, curve, :-1] = self.orders[self.operator.seasons(states), curve, None]
            # An order pays its way, and outbids a supply of water that is not needed yet.
            bid = network.layout.named_links[name].cost + 3 * network.graph.nudge
            curves.values[0, curve, 0] = max(curves.values[0, curve, 0], bid)
        return curves._replace(ends=ends)

    def tabulated(self, month: int) -> tuple[Floats, Floats, Floats]:
        return np.zeros(1), ZONES[[0, -1]], np.zeros((len(self.operator.network.spans), 1, 2))


@dataclass(frozen=True)
class Learned:
    operator: Operator
    policy: ValuePolicy

    def curves(self, states: Floats, shifts: Floats | None = None) -> Curves:
        """Return the value of what is left in store, in each state of the inflow model."""
        return valued(self.operator.network, SHARES, self.policy.slopes(states, _MIDDLES, shifts))

    def tabulated(self, month: int) -> tuple[Floats, Floats, Floats]:
        """Return the outlooks, the fills, and each curve's value there at the end of ``month``."""
        values = self._values(month)
        return values.levels, values.knots, values.weights @ values.ramps(values.knots).T

    def worth(self, month: int, fills: Floats, outlook: float) -> Floats:
        """Return each reservoir's water value at the end of ``month``, by row of ``fills``."""
        network, values, lakes = self.operator.network, self._values(month), fills.shape[1]
        pooled = (fills * network.spans[:lakes]) @ network.members[:, :lakes].T / network.spans
        return values.of_stores(values.features(pooled, np.full_like(pooled, outlook)))[:, :lakes]

    def _values(self, month: int) -> MarginalValues:
        return self.policy.values[(month + self.operator.inflow_known) % SEASONS]

    def to_fill(self, state: Floats, stored: Floats) -> float:
        """Return the value of the water that the lakes lack, after a month chosen on ``state``."""
        network = self.operator.network
        held = np.maximum(stored - network.dead, 0)
        filled = np.append(network.spans[: len(network.works)], held[len(network.works) :])
        low, high = (network.members @ it[:, None] for it in (held, filled))
        pieces = np.diff(np.clip(network.spans[:, None] * SHARES, low, high))
        return float(np.sum(pieces * self.policy.slopes(state, _MIDDLES)))


def fit_priorities(operator: Operator, training: Months) -> Priorities:
    """Plants with no demand to meet aim at their mean inflow, as one dam's does.

    It orders water ahead, and relies on a junction's unknown inflow, as did best in training.
    """
    network, count = operator.network, len(operator.network.works)
    mean = training.inflow.mean(axis=0) @ network.feeds @ network.drains[:, :count]
    idle = not any(wanted.any() for wanted in network.wanted.values())
    firm = idle * np.outer(DAYS / DAYS[:SEASONS].mean(), np.maximum(mean, 0))
    rule = Priorities(operator, firm, np.zeros((SEASONS, len(network.spans))))

    def penalty(trial: Priorities) -> float:
        run = follow(trial, training, 1, full(network, training.period[1]))
        return float(totals(network, part_of(training, 1), run)["penalty"].sum())

    if network.stretches:
        orders = (_orders(network, training, firm, fill) for fill in (0.5, 0.0))
        rule = min((replace(rule, orders=it) for it in orders), key=penalty)
    if not operator.inflow_known and len(network.fed_junctions):
        operators = (replace(operator, reliance=it + 1) for it in range(TRANCHES))
        rule = min((replace(rule, operator=it) for it in operators), key=penalty)
    return rule


def fit_learned(operator: Operator, learner: WaterValues, seed: int) -> Learned:
    return Learned(operator, learner.fit(_Stores(operator), operator.inflows, seed))


def _ordering_curves(network: Network) -> dict[str, int]:
    """The curve by which each delayed link is ordered: a lake's pool, or its own first stretch."""
    curves, lakes = {}, network.bound_for[:, : len(network.works)]
    for name, (first, *_) in network.stretches.items():
        is_pool = (network.members == lakes @ lakes[first]).all(axis=1)
        curves[name] = int(is_pool.argmax()) if is_pool.any() else first
    return curves


def _orders(network: Network, training: Months, firm: Floats, fill: float) -> Floats:
    """A delayed link is sent what it would carry without delay, in a dry month of its arrival.

    For this its source is full, and the other lakes are at that ``fill``.
    """
    layout, orders = network.layout, np.zeros((SEASONS, len(network.spans)))
    prompt, season = network.without_delays(), SEASON_OF_PERIOD[training.period]
    dry = np.array([np.quantile(training.inflow[season == m], 0.1, axis=0) for m in range(SEASONS)])
    months = months_of(prompt, np.arange(SEASONS), dry)
    curves = valued(prompt, ZONES, np.zeros((1, len(prompt.spans), 1)), firm)
    sources = {place for it in layout.links if it.delay for place in _above(layout, it.from_)}
    fills = [1.0 if name in sources else fill for name in layout.reservoirs]
    stored = prompt.dead + fills * prompt.spans[: len(fills)]
    flows = simulate(prompt, months, curves, stored[None]).flows
    for name, curve in _ordering_curves(network).items():
        delay, needs = layout.named_links[name].delay, flows[:, prompt.wiring.arc_of["link", name]]
        # A pool must last until this order has arrived, and a stretch holds only this order.
        for ahead in range(1 if curve >= len(network.stores) else delay, delay + 1):
            orders[:, curve] += np.roll(needs, -ahead)
    return orders


def _above(layout: Layout, place: str) -> list[str]:
    return [it for it in layout.reservoirs if place in (it, *river_below(layout, it))]


@dataclass(frozen=True)
class _Stores:
    """The network as the learner sees it.

    With the inflow unknown, the values are of the storage that a month's *plan* leaves. A step
    then begins by adding what that month brought beyond its forecast.
    """

    operator: Operator

    @property
    def members(self) -> Flags:
        return self.operator.network.members

    @property
    def spans(self) -> Floats:
        return self.operator.network.spans

    @property
    def catchments(self) -> Floats:
        """The sites above a curve's reservoirs. All count for the whole system, or if none is."""
        network, count = self.operator.network, len(self.operator.network.works)
        above = network.feeds @ (network.drains[:, :count] @ self.members[:, :count].T)
        return np.where(above.any(axis=0) & ~self.members.all(axis=1), above, 1.0)

    @cached_property
    def _caught_by(self) -> Floats:
        """Which store (columns) first catches each site's inflow."""
        network, count = self.operator.network, len(self.operator.network.works)
        below = network.drains[:, :count] * (network.depths + 1)
        first = (below == below.max(axis=1, keepdims=True)) & (below > 0)
        return np.pad(network.feeds @ first, ((0, 0), (0, len(network.stores) - count)))

    def step(
        self, contents: Floats, before: Floats, after: Floats, policy: ValuePolicy
    ) -> tuple[Floats, Floats]:
        operator, network = self.operator, self.operator.network
        stored, is_kept = contents + network.dead, np.ones(contents.shape, bool)
        if not operator.inflow_known:
            stored += (operator.inflows.inflows(after) - operator.likely(before)) @ self._caught_by
            top = full(network, int(operator.seasons(after)[0]))
            top[len(network.works) :] = np.inf
            stored, is_kept = np.clip(stored, network.dead, top), stored <= top
        # Each solve starts from the one before, so like cases go together.
        inflow = operator.likely(after)
        order = np.argsort((stored + inflow @ self._caught_by).sum(axis=1))
        states, back = after[order], np.argsort(order)
        months = months_of(network, operator.seasons(states), inflow[order])
        curves, expected = Learned(operator, policy).curves(states), operator.expected(states)
        run = simulate(network, months, curves, stored[order], expected, plan_only=True)
        return np.maximum(run.closing[back] - network.dead, 0), run.values[back] * is_kept
