"""Operating a network by a rule: at any step, within drought stages, and heeding a forecast.

A rule is fitted on months, in the *plan's* network. The network that it operates may have shorter
steps, other demands or less storage. With shorter steps, the plan's links have no delay.
"""

from dataclasses import dataclass

import numpy as np

from fewstep.core.arrays import Floats, Ints
from fewstep.reservoir.network.graph import Network
from fewstep.reservoir.network.month import Curves, Expected, Rationing, Run
from fewstep.reservoir.network.operator import Operator
from fewstep.reservoir.network.rules import Learned, Priorities
from fewstep.reservoir.network.simulator import simulate
from fewstep.reservoir.physics import UNLIMITED, Months
from fewstep.reservoir.seasons import SEASONS
from fewstep.reservoir.simulator import in_months, part_of
from fewstep.reservoir.stages import Stages

_RECENT_YEARS = 5


@dataclass(frozen=True)
class _Persistence:
    """Over a short step, a river is expected to keep its flow. A state is (period, *inflow)."""

    swings: Floats
    """How much the logarithm of each site's flow moves in a step."""

    def median(self, state: Floats) -> Floats:
        return state[:, 1:]

    def quantiles(self, state: Floats, errors: Floats) -> Floats:
        last = state[:, 1:, None]
        return np.asarray(last + np.abs(last) * np.expm1(self.swings[:, None] * errors))


class _StepOperator(Operator):
    def seasons(self, states: Floats) -> Ints:
        return states[:, 0].astype(np.int64)


@dataclass(frozen=True, eq=False)
class Control:
    rule: Learned | Priorities
    stages: Stages | None = None
    shifts: Floats | None = None
    """By how much a forecast moves the outlooks, in each month of the record."""

    def follow(
        self, network: Network, steps: Months, start: int, stored: Floats, known: bool
    ) -> Run:
        """Operate from step ``start`` on. ``known`` is whether a step's inflow is, in advance."""
        operator, ahead = self.rule.operator, part_of(steps, start)
        months, rows, into = in_months(steps, network.calendar, start)
        states = operator.known(months, rows[0])[: rows[-1] - rows[0] + 1]
        shifts = None if self.shifts is None else self.shifts[rows[0] : rows[-1] + 1]
        if network.calendar.is_monthly:
            return self.operate(
                network, ahead, self.rule.curves(states, shifts), stored, operator.expected(states)
            )

        curves = self.within_months(states, shifts, rows - rows[0], into)
        expected = None if known else self._expected(network, steps, start)
        if not network.stretches:
            return self.operate(network, ahead, curves, stored, expected)
        prompt = network.without_delays()
        sent = self.operate(prompt, ahead, curves, stored[: len(network.works)], expected).flows
        return self.operate(
            network, ahead, _with_orders(network, prompt, curves, sent), stored, expected
        )

    def within_months(
        self, states: Floats, shifts: Floats | None, rows: Ints, into: Floats
    ) -> Curves:
        """Through a month, values move from those of the last month's end to those of its own."""
        curves, earlier = self.rule.curves(states, shifts), states.copy()
        if isinstance(self.rule, Priorities):
            return curves
        earlier[:, 0] = (states[:, 0] - 1) % SEASONS
        before = self.rule.curves(earlier, shifts).values[rows]
        return curves._replace(values=before + into[:, None, None] * (curves.values[rows] - before))

    def operate(
        self,
        network: Network,
        steps: Months,
        curves: Curves,
        stored: Floats,
        expected: Expected | None,
        plan_only: bool = False,
    ) -> Run:
        if len(curves.firm):
            curves = curves._replace(firm=network.calendar.spread(curves.firm))
        if self.stages and self.stages.has_curves:
            curves = _under_rule_curves(network, steps.period, curves, self.stages)
        rationing = self._rationing(network)
        return simulate(
            network, steps, curves, stored, expected, plan_only=plan_only, rationing=rationing
        )

    def _rationing(self, network: Network) -> Rationing:
        demands, lakes = network.layout.demands, len(network.works)
        none = np.zeros((SEASONS, 0)), np.zeros((0, len(demands))), lakes
        stages = self.stages or Stages.without_curves(*none)
        spared = [it.is_squared and it.smallest_cut > 0 for it in demands.values()]
        return Rationing(
            np.array([network.wiring.arc_of["demand", it] for it in demands], np.int64),
            np.array([network.gains[it][0].shape[1] for it in demands], np.int64),
            stages.watched,
            np.ascontiguousarray(stages.triggers[network.calendar.month]),
            np.ascontiguousarray(stages.shares),
            np.array(spared, float) * network.spares,
            np.zeros(len(demands)),
        )

    def _expected(self, network: Network, steps: Months, start: int) -> Expected | None:
        days, calendar = network.calendar.days[steps.period, None], network.calendar
        rates = steps.inflow / days
        past = np.abs(rates[:start][-int(_RECENT_YEARS * calendar.per_year) :])
        changes = np.diff(np.log(past + 0.01 * past.mean(axis=0) + 1e-300), axis=0)
        # Only a fall can leave a demand short, and falls are much gentler than rises.
        swings = np.sqrt(2 * np.mean(np.minimum(changes, 0) ** 2, axis=0))
        states = np.column_stack([steps.period[start:], rates[start - 1 : -1] * days[start:]])
        operator = _StepOperator(network, _Persistence(swings), False, self.rule.operator.reliance)  # type: ignore[arg-type]
        return operator.expected(states)


def _under_rule_curves(network: Network, periods: Ints, curves: Curves, stages: Stages) -> Curves:
    """Water above a rule curve is worth less than nothing, so it is let go."""
    lakes = len(network.works)
    targets = np.array([network.calendar.at_ends(it) for it in stages.curves]).T[periods]
    room = np.where(targets < UNLIMITED / 2, targets - network.dead[:lakes], np.inf)
    ends = np.broadcast_to(curves.ends, (len(periods), *curves.ends.shape[1:]))
    ends = np.pad(ends, ((0, 0), (0, 0), (0, 1)), constant_values=np.inf)
    ends[:, :lakes, :-1] = np.minimum(ends[:, :lakes, :-1], room.clip(0)[..., None])
    values = np.pad(curves.values, ((0, 0), (0, 0), (0, 1)), constant_values=-network.graph.nudge)
    return curves._replace(ends=ends, values=values)


def _with_orders(network: Network, prompt: Network, curves: Curves, sent: Floats) -> Curves:
    """Return the curves of a network whose delayed links are sent what they were without delay."""
    lakes, shape = len(network.works), (len(sent), len(network.spans), curves.ends.shape[2])
    ends, values = np.full(shape, np.inf), np.zeros(shape)
    for curve, held in enumerate(prompt.members):
        alike = np.flatnonzero((network.members[:, :lakes] == held).all(axis=1))
        for place in alike[:1]:
            ends[:, place], values[:, place] = curves.ends[:, curve], curves.values[:, curve]
    for name, (first, *_) in network.stretches.items():
        ends[:, first, 0] = sent[:, prompt.wiring.arc_of["link", name]]
        values[:, first] = -network.graph.priority
        values[:, first, 0] = network.graph.priority
    return Curves(ends, values, curves.firm)
