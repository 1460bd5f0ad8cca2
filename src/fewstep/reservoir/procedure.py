"""From the runs of the held-out years to the findings, alike for a dam and a network."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from fewstep.core.errors import blamed_on
from fewstep.reservoir.evidence.case import Case, title
from fewstep.reservoir.evidence.indices import run_indices, water_account
from fewstep.reservoir.evidence.stress import SYNTHETIC
from fewstep.reservoir.evidence.verdict import Verdict, verdict_on
from fewstep.reservoir.inputs import Inputs
from fewstep.reservoir.operating.background import Background
from fewstep.reservoir.physics import Columns, Months
from fewstep.reservoir.seasons import SEASON_OF_PERIOD
from fewstep.reservoir.simulator import yearly_inflow
from fewstep.reservoir.stages import Stages
from fewstep.reservoir.study_settings import StudySettings

Runs = Mapping[str, Columns]


def method_table(
    inputs: Inputs, runs: Runs, carryover: Callable[[str], float], gains: list[str], uses: list[str]
) -> pd.DataFrame:
    """``gains`` and ``uses`` are the columns of the water balance."""
    per_year, prices = inputs.calendar.per_year, inputs.duties.price_of_steps()

    def revenue(run: Columns) -> dict[str, float]:
        if prices is None:
            return {}
        return {
            "revenue_per_year": per_year * 1e3 * (run["energy_gwh"] * prices[inputs.start :]).mean()
        }

    rows = {
        name: {
            "penalty": run["penalty"].sum(),
            **run_indices(run, per_year),
            "energy_gwh_per_year": per_year * run["energy_gwh"].mean(),
            **revenue(run),
            "lowest_storage": run["end_storage"].min(),
            "carryover": round(carryover(name), 9),
            **water_account(run, gains, uses),
        }
        for name, run in runs.items()
    }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("method")


def judge(
    study: StudySettings,
    inputs: Inputs,
    runs: Runs,
    methods: pd.DataFrame,
    stress: pd.DataFrame,
    droughts: list[slice],
    **circumstances: Any,
) -> dict[str, Any]:
    """Return the fields of ``Findings`` that these give. ``circumstances`` go to ``Case``."""
    case = Case(
        {name: run["penalty"] for name, run in runs.items()},
        methods,
        synthetic=stress[stress["scenario"] == SYNTHETIC].set_index("method"),
        training_years=inputs.start / inputs.calendar.per_year,
        supplies=study.objective.supply > 0,
        generates=study.objective.hydropower > 0,
        inflow_ratio=yearly_inflow(inputs.test, inputs.calendar) / yearly_inflow(inputs.training),
        seed=study.seed,
        step=study.step,
        baseline=study.present_rule,
        **circumstances,
    )
    dates = inputs.dates[inputs.start :]
    totals = [pd.DataFrame({"date": dates, "method": name, **run}) for name, run in runs.items()]
    return {
        "study": study,
        "inputs": inputs,
        "methods": methods,
        "comparisons": case.comparisons(),
        "gains": case.gains(),
        "totals": pd.concat(totals, ignore_index=True),
        "droughts": _drought_table(runs, dates, droughts),
        "stress": stress,
        "verdict": _verdict(case, study),
    }


def written_method(study: StudySettings, verdict: Verdict) -> str:
    return verdict.recommended if study.rule == "recommended" else study.rule


def _drought_table(runs: Runs, dates: pd.PeriodIndex, spans: list[slice]) -> pd.DataFrame:
    rows = [
        (
            dates[span.start],
            dates[span.stop - 1],
            name,
            run["penalty"][span].sum(),
            run["deficit"][span].max(),
            run["end_storage"][span].min(),
        )
        for span in spans
        for name, run in runs.items()
    ]
    return pd.DataFrame(
        rows, columns=["first", "last", "method", "penalty", "worst_deficit", "lowest_storage"]
    )


def _verdict(case: Case, study: StudySettings) -> Verdict:
    verdict = verdict_on(case)
    cautions = []
    if tables := " or ".join(f"'{name}'" for name, it in study.rules.items() if it.table):
        cautions.append(
            f"If the table of {tables} began as a study's rule.csv, it was fitted on the held-out "
            "years too, which flatters it."
        )
    if study.rule not in ("recommended", verdict.recommended):
        cautions.append(
            f"The table written for use is that of {title(study.rule)}. For the recommended rule, "
            f'run again with --rule {verdict.recommended} (rule = "{verdict.recommended}").'
        )
    return replace(verdict, cautions=(*verdict.cautions, *cautions))


def own_rules[T](study: StudySettings, build: Callable[[str], T]) -> dict[str, T]:
    rules = {}
    for name in study.rules:
        with blamed_on(f"rules.{name}"):
            rules[name] = build(name)
    return rules


def background(
    study: StudySettings, inputs: Inputs, months: Months, stages: dict[str, Stages], heed: float
) -> Background:
    """Return what a rule that was fitted on ``months`` takes with it."""
    signals = None if inputs.signals is None else inputs.signals[: len(months.period)]
    record = months.inflow.reshape(len(months.period), -1)
    first = int(SEASON_OF_PERIOD[months.period[0]])
    return Background(
        study.name, study.step, record, first, signals, heed, stages, study.present_rule
    )
