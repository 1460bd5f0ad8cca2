"""From the runs of the held-out years to the findings, alike for a dam and a network."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from fewstep.reservoir.evidence.indices import run_indices, water_account
from fewstep.reservoir.evidence.stress import SYNTHETIC
from fewstep.reservoir.evidence.verdict import TITLES, Case, Verdict
from fewstep.reservoir.inputs import Inputs
from fewstep.reservoir.physics import Columns
from fewstep.reservoir.seasons import SEASONS
from fewstep.reservoir.simulator import yearly_inflow
from fewstep.reservoir.study_settings import StudySettings

Runs = Mapping[str, Columns]


def method_table(
    runs: Runs, carryover: Callable[[str], float], gains: list[str], uses: list[str]
) -> pd.DataFrame:
    """``gains`` and ``uses`` are the columns of the water balance."""
    rows = {
        name: {
            "penalty": run["penalty"].sum(),
            **run_indices(run),
            "energy_gwh_per_year": SEASONS * run["energy_gwh"].mean(),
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
        training_years=inputs.start / SEASONS,
        supplies=study.objective.supply > 0,
        generates=study.objective.hydropower > 0,
        inflow_ratio=yearly_inflow(inputs.test) / yearly_inflow(inputs.training),
        seed=study.seed,
        **circumstances,
    )
    dates = inputs.dates[inputs.start :]
    totals = [pd.DataFrame({"date": dates, "method": name, **run}) for name, run in runs.items()]
    return {
        "study": study,
        "inputs": inputs,
        "methods": methods,
        "comparisons": case.comparisons(),
        "totals": pd.concat(totals, ignore_index=True),
        "droughts": _drought_table(runs, dates, droughts),
        "stress": stress,
        "verdict": _verdict(case, study.rule),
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


def _verdict(case: Case, written: str) -> Verdict:
    verdict = case.verdict()
    if written in ("recommended", verdict.recommended):
        return verdict
    advice = (
        f"The table written for use is that of {TITLES[written]}. For the recommended rule, "
        f'run again with --rule {verdict.recommended} (rule = "{verdict.recommended}").'
    )
    return replace(verdict, cautions=(*verdict.cautions, advice))
