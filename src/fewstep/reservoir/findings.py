"""What a study found, as tables and as plain values."""

import math
from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from fewstep.reservoir.evidence.verdict import Verdict
from fewstep.reservoir.inputs import Inputs
from fewstep.reservoir.operating_rule import OperatingRule
from fewstep.reservoir.rules.base import Training
from fewstep.reservoir.study_settings import StudySettings


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    """Every table covers the held-out years, apart from the storage-yield of the whole record."""

    study: StudySettings
    inputs: Inputs
    training: Training
    methods: pd.DataFrame
    """A row of indices and totals for each method."""
    comparisons: pd.DataFrame
    """The learned rule's penalty less each rival's, with a 95% interval."""
    trajectories: pd.DataFrame
    droughts: pd.DataFrame
    stress: pd.DataFrame
    storage_yield: pd.DataFrame
    firm_yield: float
    verdict: Verdict
    tested_rule: OperatingRule
    """The rule as it was fitted on the training years, and tested."""
    rule: OperatingRule
    """The same kind of rule, by default the recommended, refitted on the whole record."""

    def __repr__(self) -> str:
        return f"<Results of {self.study.name!r}. {self.verdict.headline}>"

    def summary(self) -> dict[str, Any]:
        """Return the findings as plain JSON values, with None for whatever is undefined."""
        dates, start, tuned = self.inputs.dates, self.inputs.start, self.training.tuned
        learner = self.study.learner.by_key()
        if self.study.learner.name == "replay":
            learner |= {key: it if math.isfinite(it) else None for key, it in asdict(tuned).items()}
        droughts = self.droughts.astype({"first": str, "last": str})
        return {
            "format": 1,
            "name": self.study.name,
            "unit": self.inputs.unit,
            "inflow_known": self.study.inflow_known,
            "training": {"from": str(dates[0]), "until": str(dates[start - 1])},
            "test": {"from": str(dates[start]), "until": str(dates[-1])},
            "learner": learner,
            "rule": self.rule.method,
            "verdict": asdict(self.verdict),
            "methods": _plain(self.methods).to_dict("index"),
            "comparisons": _plain(self.comparisons).to_dict("index"),
            "droughts": _plain(droughts).to_dict("records"),
            "stress": _plain(self.stress).to_dict("records"),
            "firm_yield": self.firm_yield,
            "notes": list(self.inputs.notes),
        }


def _plain(table: pd.DataFrame) -> pd.DataFrame:
    return table.astype(object).where(table.notna(), None)
