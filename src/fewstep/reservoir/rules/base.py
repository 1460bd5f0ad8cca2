"""What every rule is fitted from, and what it must answer."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from fewstep.agents.replay import Replay
from fewstep.core.arrays import Floats, Ints
from fewstep.models.seasonal.context import ContextGrid, Contexts
from fewstep.models.seasonal.inflow import SeasonalInflow
from fewstep.models.seasonal.predictor import Predictor
from fewstep.planning.seasonal.policy import SeasonalPolicy
from fewstep.reservoir.physics import Columns, Months
from fewstep.reservoir.seasons import SEASON_OF_PERIOD, SEASONS
from fewstep.reservoir.simulator import (
    Curves,
    Simulator,
    in_months,
    part_of,
    relative,
    standard_targets,
)
from fewstep.reservoir.stages import Stages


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
    signals: Floats | None = None
    """The latest forecast or predictor as each month opened, or NaN."""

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

    @cached_property
    def predictor(self) -> Predictor | None:
        if self.signals is None:
            return None
        # The recent mean then carries more news, which a coarse grid would blur.
        grid = self.inflow.history.grid(self.replay.levels, 2 * self.replay.averages - 1)
        return Predictor.fit(grid, self.months.inflow, self.first_month, self.signals)

    def targets(self, simulator: Simulator) -> Floats:
        return standard_targets(simulator.works, simulator.calendar, self.months.inflow.mean())

    def solve(self, learner: Replay) -> Tabulated:
        problem = self.simulator.problem(self.months, self.inflow_known)
        return Tabulated(learner.fit(problem, self.months.inflow, self.first_month))

    def known(self, months: Months, start: int) -> Contexts:
        """Return what the operator knows in each of ``months`` from ``start`` (at least 1) on."""
        first = int(SEASON_OF_PERIOD[months.period[0]])
        contexts = self.context.along(months.inflow, first, self.inflow_known)
        return Contexts(*(column[start - 1 :] for column in contexts))  # type: ignore[arg-type]

    def operate(
        self,
        rule: Rule | Stages,
        steps: Months,
        start: int,
        storage: float,
        simulator: Simulator | None = None,
    ) -> Columns:
        """Follow ``rule`` from step ``start`` on. The steps before it are only remembered.

        ``simulator`` may have shorter steps or other demands than the rule was fitted on.
        """
        simulator, ahead = simulator or self.simulator, part_of(steps, start)
        works, calendar = simulator.works, simulator.calendar
        if isinstance(rule, Stages):
            zones = rule.zones(works, calendar, self.targets(simulator))
            return simulator.run_zones(ahead, zones, storage)
        months, rows, into = in_months(steps, calendar, start)
        known = self.known(months, 1)
        known = Contexts(*(it[rows - 1] for it in known))  # type: ignore[arg-type]
        if isinstance(rule, Informed):
            known, rule = rule.adjusted(known, rows), rule.table
        storages, releases = self._relative(rule, known)
        if not calendar.is_monthly and releases.shape[-1] > 1:
            later = self._relative(rule, self.context.a_season_on(known))
            storages = storages + into[:, None] * (later[0] - storages)
            releases += into[:, None] * (later[1] - releases)
        demand, days = works.demand[ahead.period], calendar.days[ahead.period]
        volumes = releases[0] * demand[:, None] + releases[1] * days[:, None]
        return simulator.run(ahead, Curves(storages, volumes), storage)

    def _relative(self, rule: Rule, known: Contexts) -> tuple[Floats, Floats]:
        curves = rule.curves(known)
        return curves.storages, relative(curves.releases, self.simulator.works, known.season)


@dataclass(frozen=True)
class Tabulated:
    """A rule that is a table over month, recent inflow, latest inflow and storage."""

    policy: SeasonalPolicy

    def curves(self, known: Contexts) -> Curves:
        return Curves(self.policy.states[0][None, :], self.policy.actions_in(known))


@dataclass(frozen=True)
class Informed:
    """A table that is read at the recent mean inflow as a forecast revises it."""

    table: Tabulated
    predictor: Predictor
    signals: Floats
    """The forecast as each month of the record opened."""
    previous: Floats
    """And the inflow of the month before it."""

    def curves(self, known: Contexts) -> Curves:
        return self.table.curves(known)

    def adjusted(self, known: Contexts, months: Ints) -> Contexts:
        given = self.previous[months], known.average, self.signals[months]
        return known._replace(average=self.predictor.revised(known.season, *given))
