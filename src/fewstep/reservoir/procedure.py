"""A study from start to finish: fit on the training years, judge on the rest, refit for use."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from fewstep.core.arrays import Floats
from fewstep.core.errors import SettingError
from fewstep.reservoir.evidence.droughts import firm_yield, storage_yield, worst_droughts
from fewstep.reservoir.evidence.indices import supply_indices, water_account
from fewstep.reservoir.evidence.stress import stress_tests
from fewstep.reservoir.evidence.verdict import TITLES, Case, Verdict
from fewstep.reservoir.findings import Findings
from fewstep.reservoir.inputs import Inputs, read_inputs
from fewstep.reservoir.rules.base import Rule, Tabulated, Training
from fewstep.reservoir.rules.foresight import foresight
from fewstep.reservoir.rules.hedging import fit_hedging
from fewstep.reservoir.rules.learned import fit_learned, replay_of
from fewstep.reservoir.rules.recorded import replay_recorded
from fewstep.reservoir.rules.sdp import fit_sdp
from fewstep.reservoir.rules.standard import fit_standard
from fewstep.reservoir.rules.tabulation import tabulate
from fewstep.reservoir.seasons import SEASONS
from fewstep.reservoir.simulator import Simulator, yearly_inflow
from fewstep.reservoir.study_settings import StudySettings
from fewstep.reservoir.works import build_works, gauge

Runs = dict[str, dict[str, Floats]]


def run_study(study: StudySettings) -> Findings:
    replay = replay_of(study.learner)
    inputs = read_inputs(study)
    works = build_works(study.dam, study.objective, inputs.unit, inputs.evaporation_is_depth)
    simulator, months, start = Simulator(works), inputs.months, inputs.start
    test, storage = inputs.test, _initial_storage(study, inputs, simulator)
    levels = gauge(study.dam, inputs.unit, works.capacity)

    training = Training(simulator, inputs.training, study.inflow_known, replay)
    fitters: dict[str, Callable[[Training], Rule]] = {
        "learned": lambda years: fit_learned(years, study.learner, study.seed),
        "sop": fit_standard,
        "hedging": lambda years: fit_hedging(years, study.seed),
        "sdp": fit_sdp,
    }
    rules = {name: fit(training) for name, fit in fitters.items()}
    runs = {name: training.operate(rule, months, start, storage) for name, rule in rules.items()}
    if inputs.recorded_release is not None:
        runs["recorded"] = replay_recorded(simulator, test, inputs.recorded_release, storage)
    runs["foresight"] = foresight(simulator, test, storage, runs.values())

    methods = _methods(runs, inputs, training, rules["sdp"])
    stress = stress_tests(training, rules, months, storage, study.seed)
    case = Case(
        {name: run["penalty"] for name, run in runs.items()},
        methods,
        synthetic=stress[stress["scenario"] == "synthetic"].set_index("method"),
        training_years=start / SEASONS,
        supplies=works.supply_weight > 0,
        generates=works.power_weight > 0,
        demand_share=works.demand[:SEASONS].mean() / months.inflow.mean(),
        inflow_ratio=yearly_inflow(test) / yearly_inflow(inputs.training),
        throttled_months=int(np.sum((works.outlet_limits.max(axis=1) < works.demand)[:SEASONS])),
        seed=study.seed,
    )
    everything = replace(training, months=months)
    verdict = _verdict(case, study.rule)
    written = verdict.recommended if study.rule == "recommended" else study.rule
    as_table = partial(tabulate, unit=inputs.unit, rate=inputs.rate, gauge=levels)
    as_table = partial(as_table, method=written, recommended=verdict.recommended)
    return Findings(
        study=study,
        inputs=inputs,
        training=training,
        methods=methods,
        comparisons=case.comparisons(),
        trajectories=_trajectories(runs, inputs, works.demand),
        droughts=_droughts(runs, inputs, training),
        stress=stress,
        storage_yield=storage_yield(simulator, months),
        firm_yield=firm_yield(simulator, months),
        verdict=verdict,
        tested_rule=as_table(rules[written], training),
        rule=as_table(fitters[written](everything), everything),
    )


def _initial_storage(study: StudySettings, inputs: Inputs, simulator: Simulator) -> float:
    """The storage given, or else the one recorded as the test starts, or else full."""
    capacity = simulator.works.capacity
    if study.dam.initial_storage is not None:
        storage = float(study.dam.initial_storage.to(inputs.unit)[0])
    elif inputs.recorded_storage is not None and np.isfinite(inputs.recorded_storage[0]):
        storage = float(inputs.recorded_storage[0])
    else:
        return simulator.full(inputs.months.period[inputs.start])
    if not 0 <= storage <= capacity * (1 + 1e-9):
        raise SettingError(
            f"The storage as the test starts, {storage:g} {inputs.unit}, must lie between zero "
            f"and the capacity of {capacity:g}. Set dam.initial_storage."
        )
    return min(storage, capacity)


def _methods(runs: Runs, inputs: Inputs, training: Training, sdp: Rule) -> pd.DataFrame:
    assert isinstance(sdp, Tabulated)
    test, works = inputs.test, training.simulator.works
    recent = training.context.after(inputs.months.inflow, training.first_month)
    next_month = inputs.dates[-1].month % SEASONS

    def value(storage: float) -> float:
        return sdp.policy.value(next_month, [storage], test.inflow[-1], recent)

    rows = {
        name: {
            "penalty": run["penalty"].sum(),
            **supply_indices(run["deficit"], works.demand[test.period]),
            "energy_gwh_per_year": SEASONS * run["energy_gwh"].mean(),
            "lowest_storage": run["end_storage"].min(),
            "carryover": round(value(works.capacity) - value(run["end_storage"][-1]), 9),
            **water_account(run, test.inflow),
        }
        for name, run in runs.items()
    }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("method")


def _trajectories(runs: Runs, inputs: Inputs, demand: Floats) -> pd.DataFrame:
    test, dates = inputs.test, inputs.dates[inputs.start :]
    given = {"date": dates, "inflow": test.inflow, "demand": demand[test.period]}
    frames = [pd.DataFrame({"method": name, **given, **run}) for name, run in runs.items()]
    first = ["date", "method", "inflow", "storage", "release", "spill"]
    table = pd.concat(frames, ignore_index=True)
    return table[[*first, *table.columns.drop([*first, "demand"]), "demand"]]


def _droughts(runs: Runs, inputs: Inputs, training: Training) -> pd.DataFrame:
    test, dates = inputs.test, inputs.dates[inputs.start :]
    works, draft = training.simulator.works, fit_standard(training).targets[test.period]
    rows = [
        (
            dates[span.start],
            dates[span.stop - 1],
            name,
            run["penalty"][span].sum(),
            run["deficit"][span].max(),
            run["end_storage"][span].min(),
        )
        for span in worst_droughts(draft, test.inflow, works.capacity - works.dead)
        for name, run in runs.items()
    ]
    return pd.DataFrame(
        rows, columns=["first", "last", "method", "penalty", "worst_deficit", "lowest_storage"]
    )


def _verdict(case: Case, written: str) -> Verdict:
    verdict = case.verdict()
    if written in ("recommended", verdict.recommended):
        return verdict
    advice = (
        f"The table written for use is that of {TITLES[written]}. For the recommended rule, "
        f'run again with --rule {verdict.recommended} (rule = "{verdict.recommended}").'
    )
    return replace(verdict, cautions=(*verdict.cautions, advice))
