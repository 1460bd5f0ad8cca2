"""A dam's study: fit on the training years, judge on the rest, and refit for use."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from fewstep.core.errors import SettingError
from fewstep.reservoir.dam import Dam, Objective
from fewstep.reservoir.evidence.droughts import dam_yields, storage_yield, worst_droughts
from fewstep.reservoir.evidence.stress import Scenario, scenarios, stress_tests, synthetic_years
from fewstep.reservoir.evidence.tradeoffs import tradeoffs
from fewstep.reservoir.findings import DamFindings
from fewstep.reservoir.inputs import Inputs, read_inputs
from fewstep.reservoir.operating.dam_rule import OperatingRule
from fewstep.reservoir.physics import Columns
from fewstep.reservoir.procedure import (
    Runs,
    background,
    judge,
    method_table,
    own_rules,
    written_method,
)
from fewstep.reservoir.results import Results
from fewstep.reservoir.rules.base import Informed, Rule, Tabulated, Training
from fewstep.reservoir.rules.foresight import foresight
from fewstep.reservoir.rules.hedging import fit_hedging
from fewstep.reservoir.rules.learned import fit_informed, fit_learned, fit_stages, replay_of
from fewstep.reservoir.rules.recorded import replay_recorded
from fewstep.reservoir.rules.sdp import fit_sdp
from fewstep.reservoir.rules.standard import fit_standard
from fewstep.reservoir.rules.table import TableRule, read_rule_table
from fewstep.reservoir.rules.tabulation import tabulate
from fewstep.reservoir.seasons import MONTHS, SEASONS, Calendar
from fewstep.reservoir.simulator import Simulator
from fewstep.reservoir.stages import Stages, stages_of
from fewstep.reservoir.study_settings import DAM_RULES, StudySettings
from fewstep.reservoir.works import build_works, gauge, initial_storage, stressed
lazy from fewstep.reservoir.report.dam_page import dam_page

_COLUMNS = (
    "date method inflow storage release spill end_storage evaporation energy_gwh deficit penalty "
    "demand"
)


@dataclass(frozen=True, eq=False, repr=False)
class DamResults(DamFindings, Results):
    def _page(self) -> str:
        return dam_page(self)


class _Fitting:
    """The rules that the record's first ``stop`` steps give, each fitted when first asked for."""

    def __init__(self, study: StudySettings, inputs: Inputs, stop: int | None) -> None:
        self.study, self.inputs, self.stop = inputs.duties.usual_study(study, stop), inputs, stop
        months = inputs.months if stop is None else inputs.training
        signals = None if inputs.signals is None else inputs.signals[: len(months.period)]
        # A step's own inflow tells little of its month's, which is what a rule is fitted on.
        known = study.inflow_known and inputs.calendar.is_monthly
        self.training = Training(
            self.simulator(MONTHS), months, known, replay_of(study.learner), signals
        )
        self.rule = cache(self._fit)

    def simulator(self, calendar: Calendar) -> Simulator:
        study, inputs = self.study, self.inputs
        assert study.dam
        works = build_works(
            study.dam, study.objective, inputs.unit, inputs.evaporation_is_depth, calendar
        )
        plant = works.plant._replace(price=inputs.duties.price_table(self.stop, calendar))
        demand = works.demand if calendar is MONTHS else inputs.duties.dated("", works.demand)
        return Simulator(works._replace(plant=plant, demand=demand), calendar)

    def _fit(self, method: str) -> Rule | Stages:
        study, training, signals = self.study, self.training, self.inputs.signals
        match method:
            case "learned" if signals is not None:
                informed = fit_informed(training, self.inputs.months.inflow, signals)
                return informed or self.rule("no_forecast")
            case "learned":
                return self.rule("no_forecast")
            case "no_forecast":
                return fit_learned(training, study.learner, study.seed)
            case "stages":
                return fit_stages(training, self.rule("no_forecast"), study.seed)
            case "hedging":
                return fit_hedging(training, study.seed)
        return fit_sdp(training) if method == "sdp" else fit_standard(training)


def study_dam(study: StudySettings, points: Sequence[Objective]) -> DamResults:
    assert study.dam
    if study.forecast and study.learner.name != "replay":
        raise SettingError("Only the default learner can heed a forecast.")
    replay_of(study.learner)
    inputs = read_inputs(study)
    calendar, start, test = inputs.calendar, inputs.start, inputs.test
    tested, final = _Fitting(study, inputs, start), _Fitting(study, inputs, None)
    training, simulator = tested.training, tested.simulator(calendar)
    works, storage = training.simulator.works, _initial_storage(study.dam, inputs, simulator)
    levels = gauge(study.dam, inputs.unit, works.capacity)

    def read(name: str) -> Rule | Stages:
        rule = study.rules[name]
        if rule.table:
            return read_rule_table(rule.table, final.training, inputs.unit)
        return stages_of(rule, inputs.unit, {"": works}, {"": True})

    own = own_rules(study, read)
    rules = {name: tested.rule(name) for name in DAM_RULES} | own

    def operate(rule: Rule | Stages, scenario: Scenario, dam: Simulator = simulator) -> Columns:
        if isinstance(rule, Informed) and scenario.steps is not inputs.steps:
            rule = tested.rule("no_forecast")  # Nobody forecast these inflows.
        dam = replace(dam, works=stressed(dam.works, scenario.growth, scenario.loss))
        # A rule.csv goes by the recent mean of the rule that was written, which is the final one.
        memory = final.training if isinstance(rule, TableRule) else training
        if isinstance(rule, TableRule) and rule.is_literal:
            dam = dam.with_any_cut()
        opening = dam.full(scenario.steps.period[scenario.start])
        opening = opening if scenario.made_up else min(storage, dam.works.capacity)
        return memory.operate(rule, scenario.steps, scenario.start, opening, dam)

    held_out = Scenario(inputs.steps, start)
    runs = {name: operate(rule, held_out) for name, rule in rules.items()}
    if study.forecast:
        runs["no_forecast"] = operate(tested.rule("no_forecast"), held_out)
    if inputs.recorded_release is not None:
        runs["recorded"] = replay_recorded(simulator, test, inputs.recorded_release, storage)
    runs["foresight"] = foresight(simulator, test, storage, runs.values())

    def at_weights(objective: Objective) -> Columns:
        fitting = _Fitting(study.changed(objective=objective), inputs, start)
        return operate(fitting.rule("learned"), held_out, fitting.simulator(calendar))

    years = synthetic_years(calendar)
    tests = scenarios(inputs, study.stress, years, study.seed)
    found = judge(
        study,
        inputs,
        runs,
        _methods(runs, inputs, training, rules["sdp"]),
        stress_tests(tests, rules, lambda name, it: operate(rules[name], it), calendar.per_year),
        worst_droughts(
            training.targets(simulator)[test.period], test.inflow, works.capacity - works.dead
        ),
        demand_share=works.demand[:SEASONS].mean() / inputs.months.inflow.mean(),
        throttled_months=int(np.sum((works.outlet_limits.max(axis=1) < works.demand)[:SEASONS])),
        remedy="Raising dam.smallest_cut makes cuts rarer.",
    )
    written = written_method(study, found["verdict"])

    def stages(fitting: _Fitting) -> dict[str, Stages]:
        every = {"stages": fitting.rule("stages")} | own
        return {name: it for name, it in every.items() if isinstance(it, Stages)}

    def handed_out(fitting: _Fitting) -> OperatingRule:
        rule = own.get(written) or fitting.rule(written)
        heed = float(isinstance(rule, Informed))
        return tabulate(
            rule,
            fitting.training,
            method=written,
            recommended=found["verdict"].recommended,
            unit=inputs.unit,
            rate=inputs.rate,
            gauge=levels,
            background=background(study, inputs, fitting.training.months, stages(fitting), heed),
        )

    river = ["river_short"] * bool(study.dam.river_flow)
    return DamResults(
        **found,
        learner=_learner(study, training),
        trajectories=found["totals"][[*_COLUMNS.split(), *river]],
        synthetic_years=years,
        training=training,
        storage_yield=storage_yield(training.simulator, inputs.months),
        yields=dam_yields(
            _usual(final.simulator(calendar), final), inputs.steps, study.reliability
        ),
        tradeoffs=tradeoffs(points, at_weights, calendar.per_year) if study.tradeoffs else None,
        stages=stages(final),
        tested_rule=handed_out(tested),
        rule=handed_out(final),
    )


def _usual(simulator: Simulator, fitting: _Fitting) -> Simulator:
    """Return the dam with the usual year's demand in every year."""
    demand = simulator.calendar.spread(fitting.training.simulator.works.demand)
    return replace(simulator, works=simulator.works._replace(demand=demand))


def _initial_storage(dam: Dam, inputs: Inputs, simulator: Simulator) -> float:
    """The storage given, or else the one recorded as the test starts, or else full."""
    if dam.initial_storage is not None:
        storage = float(dam.initial_storage.to(inputs.unit)[0])
    elif inputs.recorded_storage is not None and np.isfinite(inputs.recorded_storage[0]):
        storage = float(inputs.recorded_storage[0])
    else:
        return simulator.full(inputs.steps.period[inputs.start])
    return initial_storage(storage, simulator.works.capacity, inputs.unit)


def _learner(study: StudySettings, training: Training) -> dict[str, Any]:
    tuned = asdict(training.tuned) if study.learner.name == "replay" else {}
    return study.learner.by_key() | {
        key: it if math.isfinite(it) else None for key, it in tuned.items()
    }


def _methods(runs: Runs, inputs: Inputs, training: Training, sdp: Rule | Stages) -> pd.DataFrame:
    assert isinstance(sdp, Tabulated)
    recent = training.context.after(inputs.months.inflow, training.first_month)
    next_month = (training.first_month + len(inputs.months.period)) % SEASONS
    last = inputs.months.inflow[-1]

    def value(storage: float) -> float:
        steps_a_month = inputs.calendar.per_year / SEASONS
        return steps_a_month * sdp.policy.value(next_month, [storage], last, recent)

    def carryover(method: str) -> float:
        return value(training.simulator.works.capacity) - value(runs[method]["end_storage"][-1])

    return method_table(inputs, runs, carryover, ["inflow"], ["release", "spill", "evaporation"])
