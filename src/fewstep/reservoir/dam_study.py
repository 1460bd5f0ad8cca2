"""A dam's study: fit on the training years, judge on the rest, and refit for use."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from fewstep.reservoir.dam import Dam
from fewstep.reservoir.evidence.droughts import firm_yield, storage_yield, worst_droughts
from fewstep.reservoir.evidence.stress import SYNTHETIC_YEARS, scenarios, stress_tests
from fewstep.reservoir.findings import DamFindings
from fewstep.reservoir.inputs import Inputs, read_inputs
from fewstep.reservoir.physics import Columns, Months
from fewstep.reservoir.procedure import Runs, judge, method_table, written_method
from fewstep.reservoir.results import Results
from fewstep.reservoir.rules.base import Rule, Tabulated, Training
from fewstep.reservoir.rules.foresight import foresight
from fewstep.reservoir.rules.hedging import fit_hedging
from fewstep.reservoir.rules.learned import fit_learned, replay_of
from fewstep.reservoir.rules.recorded import replay_recorded
from fewstep.reservoir.rules.sdp import fit_sdp
from fewstep.reservoir.rules.standard import fit_standard
from fewstep.reservoir.rules.tabulation import tabulate
from fewstep.reservoir.seasons import SEASONS
from fewstep.reservoir.simulator import Simulator
from fewstep.reservoir.study_settings import StudySettings
from fewstep.reservoir.works import build_works, gauge, initial_storage
lazy from fewstep.reservoir.report.dam_page import dam_page

_COLUMNS = (
    "date method inflow storage release spill end_storage evaporation energy_gwh deficit penalty "
    "demand"
)


@dataclass(frozen=True, eq=False, repr=False)
class DamResults(DamFindings, Results):
    def _page(self) -> str:
        return dam_page(self)


def study_dam(study: StudySettings, dam: Dam) -> DamResults:
    replay = replay_of(study.learner)
    inputs = read_inputs(study)
    works = build_works(dam, study.objective, inputs.unit, inputs.evaporation_is_depth)
    simulator, months, start = Simulator(works), inputs.months, inputs.start
    test, storage = inputs.test, _initial_storage(dam, inputs, simulator)
    levels = gauge(dam, inputs.unit, works.capacity)

    training = Training(simulator, inputs.training, study.inflow_known, replay)
    fitters: dict[str, Callable[[Training], Rule]] = {
        "learned": lambda years: fit_learned(years, study.learner, study.seed),
        "sop": fit_standard,
        "hedging": lambda years: fit_hedging(years, study.seed),
        "sdp": fit_sdp,
    }
    rules = {name: fit(training) for name, fit in fitters.items()}

    def operate(method: str, series: Months, first: int, starts_full: bool = False) -> Columns:
        opening = simulator.full(series.period[first]) if starts_full else storage
        return training.operate(rules[method], series, first, opening)

    runs = {name: operate(name, months, start) for name in rules}
    if inputs.recorded_release is not None:
        runs["recorded"] = replay_recorded(simulator, test, inputs.recorded_release, storage)
    runs["foresight"] = foresight(simulator, test, storage, runs.values())

    draft = fit_standard(training).targets[test.period]
    found = judge(
        study,
        inputs,
        runs,
        _methods(runs, inputs, training, rules["sdp"]),
        stress_tests(scenarios(months, start, SYNTHETIC_YEARS, study.seed), rules, operate),
        worst_droughts(draft, test.inflow, works.capacity - works.dead),
        demand_share=works.demand[:SEASONS].mean() / months.inflow.mean(),
        throttled_months=int(np.sum((works.outlet_limits.max(axis=1) < works.demand)[:SEASONS])),
        remedy="Raising dam.smallest_cut makes cuts rarer.",
    )
    everything, written = replace(training, months=months), written_method(study, found["verdict"])
    as_table = partial(tabulate, unit=inputs.unit, rate=inputs.rate, gauge=levels)
    as_table = partial(as_table, method=written, recommended=found["verdict"].recommended)
    return DamResults(
        **found,
        learner=_learner(study, training),
        trajectories=found["totals"][_COLUMNS.split()],
        synthetic_years=SYNTHETIC_YEARS,
        training=training,
        storage_yield=storage_yield(simulator, months),
        firm_yield=firm_yield(simulator, months),
        tested_rule=as_table(rules[written], training),
        rule=as_table(fitters[written](everything), everything),
    )


def _initial_storage(dam: Dam, inputs: Inputs, simulator: Simulator) -> float:
    """The storage given, or else the one recorded as the test starts, or else full."""
    if dam.initial_storage is not None:
        storage = float(dam.initial_storage.to(inputs.unit)[0])
    elif inputs.recorded_storage is not None and np.isfinite(inputs.recorded_storage[0]):
        storage = float(inputs.recorded_storage[0])
    else:
        return simulator.full(inputs.months.period[inputs.start])
    return initial_storage(storage, simulator.works.capacity, inputs.unit)


def _learner(study: StudySettings, training: Training) -> dict[str, Any]:
    tuned = asdict(training.tuned) if study.learner.name == "replay" else {}
    return study.learner.by_key() | {
        key: it if math.isfinite(it) else None for key, it in tuned.items()
    }


def _methods(runs: Runs, inputs: Inputs, training: Training, sdp: Rule) -> pd.DataFrame:
    assert isinstance(sdp, Tabulated)
    recent = training.context.after(inputs.months.inflow, training.first_month)
    next_month, last = inputs.dates[-1].month % SEASONS, inputs.months.inflow[-1]

    def value(storage: float) -> float:
        return sdp.policy.value(next_month, [storage], last, recent)

    def carryover(method: str) -> float:
        return value(training.simulator.works.capacity) - value(runs[method]["end_storage"][-1])

    return method_table(runs, carryover, ["inflow"], ["release", "spill", "evaporation"])
