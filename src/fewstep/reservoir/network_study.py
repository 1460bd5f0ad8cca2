"""A network's study: fit on the training years, judge on the rest, and refit for use."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache, cached_property

import numpy as np
import pandas as pd

from fewstep.agents.water_values import WaterValues
from fewstep.core.arrays import Floats
from fewstep.core.limits import refuse_past
from fewstep.core.settings import call_with
from fewstep.reservoir.dam import Objective
from fewstep.reservoir.evidence.droughts import worst_droughts, yields
from fewstep.reservoir.evidence.parts import by_part, minimums_missed, never_met, trajectories_of
from fewstep.reservoir.evidence.stress import (
    MODELLED,
    SYNTHETIC_YEARS,
    Scenario,
    modelled_months,
    scenarios,
    stress_tests,
    synthetic_years,
)
from fewstep.reservoir.evidence.tradeoffs import tradeoffs
from fewstep.reservoir.findings import NetworkFindings
from fewstep.reservoir.inputs import Inputs, read_inputs
from fewstep.reservoir.network.accounts import totals
from fewstep.reservoir.network.control import Control
from fewstep.reservoir.network.graph import Network
from fewstep.reservoir.network.minimums import check_minimums
from fewstep.reservoir.network.month import Run
from fewstep.reservoir.network.operator import Operator
from fewstep.reservoir.network.plans import foresight
from fewstep.reservoir.network.rules import (
    Learned,
    Priorities,
    fit_learned,
    fit_priorities,
    follow_forecast,
)
from fewstep.reservoir.network.simulator import full
from fewstep.reservoir.network.variants import fit_heed, fit_stages, read_water_values
from fewstep.reservoir.operating.network_rule import NetworkRule
from fewstep.reservoir.physics import Columns, Months
from fewstep.reservoir.procedure import background, judge, method_table, own_rules, written_method
from fewstep.reservoir.results import Results
from fewstep.reservoir.seasons import MONTHS, SEASON_OF_PERIOD, SEASONS
from fewstep.reservoir.simulator import part_of
from fewstep.reservoir.stages import Stages, stages_of
from fewstep.reservoir.study_settings import NETWORK_LEARNER, NETWORK_RULES, StudySettings
from fewstep.reservoir.works import initial_storage
lazy from fewstep.reservoir.report.network_page import network_page

MAX_ARC_STEPS = 2_000_000
_YIELD_TRIES = 9
_SYNTHETIC_STORE_YEARS = 10_000
_NEARLY = 0.005


@dataclass(frozen=True, eq=False, repr=False)
class NetworkResults(NetworkFindings, Results):
    def _page(self) -> str:
        return network_page(self)


class _Fitting:
    """The rules that the record's first ``stop`` steps give, each fitted when first asked for."""

    def __init__(self, study: StudySettings, inputs: Inputs, stop: int | None) -> None:
        self.study, self.inputs, self.stop = inputs.duties.usual_study(study, stop), inputs, stop
        self.months = inputs.months if stop is None else inputs.training
        self.heed, calendar = 0.0, inputs.calendar
        self.plan = Network(
            self.study, study.objective, inputs.unit, prices=inputs.duties.price_table(stop)
        )
        if not calendar.is_monthly:
            self.plan = replace(self.plan.without_delays(), steps=calendar.per_year / SEASONS)
        self.control, self.network = cache(self._fit), cache(self._network)

    def _network(self, spares: bool = False, growth: float = 0.0, loss: float = 0.0) -> Network:
        """Return the network that is operated."""
        study, duties, calendar = self.study, self.inputs.duties, self.inputs.calendar
        usual = Network(study, study.objective, self.inputs.unit, calendar=calendar)
        return replace(
            usual,
            series={name: duties.dated(name, usual.wanted[name]) for name in duties.demands},
            prices=duties.price_table(self.stop, calendar),
            spares=spares,
            growth=growth,
            loss=loss,
        )

    @cached_property
    def operator(self) -> Operator:
        first = int(SEASON_OF_PERIOD[self.months.period[0]])
        inflows = learner_of(self.study).model(self.months.inflow, first, SEASONS)
        # A step's own inflow tells little of its month's, which is what a rule is fitted on.
        return Operator(
            self.plan, inflows, self.study.inflow_known and self.inputs.calendar.is_monthly
        )

    @cached_property
    def learned(self) -> Learned:
        operator = replace(self.operator, network=replace(self.plan, spares=True))
        return fit_learned(operator, learner_of(self.study), self.study.seed)

    @cached_property
    def priorities(self) -> Priorities:
        return fit_priorities(self.operator, self.months)

    def _fit(self, method: str) -> Control:
        study, signals = self.study, self.inputs.signals
        if method == "sop":
            return Control(self.priorities)
        if method == "stages":
            return Control(
                self.priorities, fit_stages(self.learned, self.priorities, self.months, study.seed)
            )
        if method == "learned" and signals is not None:
            self.heed, shifts = fit_heed(self.learned, self.months, self.inputs.months, signals)
            return Control(self.learned, shifts=shifts)
        if method not in study.rules:
            return Control(self.learned)
        if table := study.rules[method].table:
            return Control(read_water_values(table, self.learned))
        is_cut = {name: not it.in_stream for name, it in study.demands.items()}
        return Control(
            self.priorities,
            stages_of(study.rules[method], self.inputs.unit, self.plan.works, is_cut),
        )

    def run(self, method: str, scenario: Scenario) -> tuple[Network, Run]:
        control, (steps, start, growth, loss, made_up) = self.control(method), scenario
        if steps is not self.inputs.steps:
            control = replace(control, shifts=None)  # Nobody forecast these inflows.
        network = self.network(control.rule.operator.network.spares, growth, loss)
        stored = full(network, steps.period[start])
        if not made_up:
            tops = np.pad(network.graph.works.capacity, (0, len(stored) - len(network.works)))
            stored = np.minimum(opening_storage(self.network(), steps.period[start]), tops)
        return network, control.follow(network, steps, start, stored, self.study.inflow_known)

    def totals(self, method: str, scenario: Scenario) -> Columns:
        network, run = self.run(method, scenario)
        return totals(network, part_of(scenario.steps, scenario.start), run)


def study_network(study: StudySettings, points: Sequence[Objective]) -> NetworkResults:
    learner = learner_of(study)
    inputs = read_inputs(study)
    calendar, start, test = inputs.calendar, inputs.start, inputs.test
    tested, final = _Fitting(study, inputs, start), _Fitting(study, inputs, None)
    size = len(inputs.steps.period) * len(tested.plan.wiring.tails)
    refuse_past(
        MAX_ARC_STEPS, size, "steps times arcs of a network", "Use fewer years, or a longer step."
    )
    network = tested.network()
    stored = opening_storage(network, test.period[0])
    check_minimums(tested.plan, inputs.training)
    own = own_rules(study, tested.control)

    methods, held_out = [*NETWORK_RULES, *own], Scenario(inputs.steps, start)
    runs = {
        it: tested.run(it, held_out)[1] for it in methods + ["no_forecast"] * bool(study.forecast)
    }
    learned = tested.learned
    if calendar is MONTHS:
        runs["rolling"] = follow_forecast(tested.operator, inputs.months, start, stored)
    runs["foresight"] = foresight(network, test, runs.values())
    wholes = {name: totals(network, test, run) for name, run in runs.items()}

    inflows = learned.operator.inflows
    years = synthetic_years(
        calendar, min(SYNTHETIC_YEARS, _SYNTHETIC_STORE_YEARS // len(network.stores))
    )
    tests = scenarios(inputs, study.stress, years, study.seed)
    if calendar.is_monthly:
        modelled = modelled_months(inflows, inputs.training, years + 1, study.seed)
        tests[MODELLED] = Scenario(modelled, SEASONS, made_up=True)

    last, stores = learned.operator.known(inputs.months, 1)[-1:], len(tested.plan.stores)
    balance = ["inflow", "supplied"], ["delivered", "outflow", "evaporation"]
    sop = wholes["sop"]
    # A network is seldom full everywhere at once, so a spell ends when it nearly is.
    drawn = sop["storage"] - sop["end_storage"] + sop["deficit"] * sop["demand"]
    drawn -= _NEARLY * network.spans[-1] / tested.plan.steps
    found = judge(
        study,
        inputs,
        wholes,
        method_table(
            inputs,
            wholes,
            lambda it: learned.to_fill(last, runs[it].closing[-1, :stores]),
            *balance,
        ),
        _stress(tested, tests, methods),
        worst_droughts(drawn, 0 * drawn, network.spans[-1]),
        demand_share=_demand_share(tested.plan, inputs.months),
    )
    verdict, written = found["verdict"], written_method(study, found["verdict"])

    def stages(fitting: _Fitting) -> dict[str, Stages]:
        every = {"stages": fitting.control("stages")} | own
        return {name: it.stages for name, it in every.items() if it.stages}

    def handed_out(fitting: _Fitting) -> NetworkRule:
        rule, heed = fitting.control(written).rule, fitting.heed * (written == "learned")
        told = background(study, inputs, fitting.months, stages(fitting), heed)
        return NetworkRule(written, verdict.recommended, rule, told, inputs.rate)

    def at_weights(objective: Objective) -> Columns:
        fitting = _Fitting(study.changed(objective=objective), inputs, start)
        return fitting.totals("learned", held_out)

    trajectories = trajectories_of(network, inputs, runs)
    parts = by_part(trajectories, calendar.per_year)
    missed = minimums_missed(network, test, runs[verdict.recommended])
    cautions = (*never_met(parts["demands"]), *verdict.cautions, *missed)
    return NetworkResults(
        **found | {"verdict": replace(verdict, cautions=cautions)},
        learner={"name": NETWORK_LEARNER, **asdict(learner)},
        trajectories=trajectories,
        synthetic_years=years,
        yields=_yields(final, study.reliability),
        tradeoffs=tradeoffs(points, at_weights, calendar.per_year) if study.tradeoffs else None,
        stages=stages(final),
        tested_rule=handed_out(tested),
        rule=handed_out(final),
        learned=final.learned,
        **parts,
    )


def _stress(fitting: _Fitting, tests: dict[str, Scenario], methods: list[str]) -> pd.DataFrame:
    """A staged rule that found no use for a stage is the standard policy, which is run once."""
    stages, latest = fitting.control("stages").stages, dict[str, Columns]()
    assert stages

    def operate(method: str, scenario: Scenario) -> Columns:
        is_repeat = method == "sop" and not len(stages.shares)
        latest[method] = latest["stages"] if is_repeat else fitting.totals(method, scenario)
        return latest[method]

    return stress_tests(tests, methods, operate, fitting.inputs.calendar.per_year)


def _yields(fitting: _Fitting, reliability: float) -> pd.DataFrame:
    """The demands that take water grow or shrink together. It goes by months, each inflow known."""
    plan, months = fitting.plan, fitting.months
    yearly = float(_taken(plan)[:SEASONS].sum())
    operator = replace(fitting.priorities.operator, inflow_known=True)
    rule = replace(fitting.priorities, operator=operator)

    def operate(demand: float) -> Columns:
        network = replace(plan, growth=demand / yearly - 1)
        run = Control(rule).follow(network, months, 1, full(network, months.period[1]), known=True)
        whole = totals(network, part_of(months, 1), run)
        return {key: whole[f"taken_{key}"] for key in ("deficit", "demand")}

    most = yearly / max(_demand_share(plan, months), 0.05) / max(reliability, 0.1)
    return yields(operate, 1.1 * most, reliability, SEASONS, _YIELD_TRIES * bool(yearly))


def learner_of(study: StudySettings) -> WaterValues:
    """A discount would have plants draw their heads down, so by default hydropower has none."""
    defaults = {"gamma": 1.0} if study.objective.hydropower else {}
    return call_with(WaterValues, "learner", defaults | study.learner.others)


def opening_storage(network: Network, period: int) -> Floats:
    """Each reservoir's initial storage, or else full, with nothing on its way."""
    stored, unit = full(network, period), network.unit
    for i, (name, reservoir) in enumerate(network.layout.reservoirs.items()):
        if reservoir.initial_storage is not None:
            given, capacity = reservoir.initial_storage.to(unit)[0], network.works[name].capacity
            stored[i] = initial_storage(given, capacity, unit, f"reservoirs.{name}")
    return stored


def _demand_share(network: Network, months: Months) -> float:
    """What the demands take, over all that the rivers and the supplies could bring."""
    layout, inflow = network.layout, (months.inflow @ network.feeds).sum(axis=1).mean()
    bought = [network.limits(*supply)[:, 1].mean() for supply in layout.named_supplies.items()]
    return float(_taken(network).mean() / (inflow + sum(bought)))


def _taken(network: Network) -> Floats:
    """What the demands that take water ask for in each period."""
    demands = network.layout.demands
    asked = (it for name, it in network.wanted.items() if not demands[name].in_stream)
    return sum(asked, np.zeros(len(network.calendar.days)))
