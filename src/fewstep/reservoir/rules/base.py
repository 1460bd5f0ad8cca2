"""What every rule is fitted from, and what it must answer."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from fewstep.agents.replay import Replay
from fewstep.core.arrays import Floats
from fewstep.models.seasonal.context import ContextGrid, Contexts
from fewstep.models.seasonal.inflow import SeasonalInflow
from fewstep.planning.seasonal.policy import SeasonalPolicy
from fewstep.reservoir.physics import Months
from fewstep.reservoir.seasons import SEASON_OF_PERIOD, SEASONS
from fewstep.reservoir.simulator import Curves, Simulator, part_of


class Rule(Protocol):
    def curves(self, known: Contexts) -> Curves:
        """Return release against storage, for each month, latest inflow and recent mean."""


@dataclass(frozen=True)
class Training:
    """All that a rule may be fitted from. It holds no month of the test years."""

    simulator: Simulator
    months: Months
    inflow_known: bool
    replay: Replay

    @property
    def first_month(self) -> int:
        return int(SEASON_OF_PERIOD[self.months.period[0]])

    @cached_property
    def tuned(self) -> Replay:
        """The learner with its memory and ridge chosen by cross-validation on these years."""
        return self.replay.tuned(self.months.inflow, self.first_month, SEASONS)

    @cached_property
    def inflow(self) -> SeasonalInflow:
        return self.tuned.model(self.months.inflow, self.first_month, SEASONS)

    @cached_property
    def context(self) -> ContextGrid:
        return self.inflow.history.grid(self.replay.levels, self.replay.averages)

    @cached_property
    def normal_inflows(self) -> tuple[Floats, Floats]:
        """The middle node of the recent mean, and of the latest known inflow, in each season."""
        axes = [self.context.axes(season, self.inflow_known) for season in range(SEASONS)]
        recent, latest = (np.array(axis) for axis in zip(*axes, strict=True))
        return recent[:, recent.shape[1] // 2], latest[:, latest.shape[1] // 2]

    def solve(self, learner: Replay) -> Tabulated:
        problem = self.simulator.problem(self.months, self.inflow_known)
        return Tabulated(learner.fit(problem, self.months.inflow, self.first_month))

    def known(self, months: Months, start: int) -> Contexts:
        """Return what the operator knows in each of ``months`` from ``start`` (at least 1) on."""
        first = int(SEASON_OF_PERIOD[months.period[0]])
        contexts = self.context.along(months.inflow, first, self.inflow_known)
        return Contexts(*(column[start - 1 :] for column in contexts))  # type: ignore[arg-type]

    def operate(self, rule: Rule, months: Months, start: int, storage: float) -> dict[str, Floats]:
        """Follow ``rule`` from month ``start`` on. The months before it are only remembered."""
        ahead = part_of(months, start)
        curves = self.simulator.with_leap_days(rule.curves(self.known(months, start)), ahead.period)
        return self.simulator.run(ahead, curves, storage)


@dataclass(frozen=True)
class Tabulated:
    """A rule that is a table over month, recent inflow, latest inflow and storage."""

    policy: SeasonalPolicy

    def curves(self, known: Contexts) -> Curves:
        return Curves(self.policy.states[0][None, :], self.policy.actions_in(known))
