"""What a study found, as tables, as JSON and as a folder of files."""

import json
import math
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from fewstep.core.ctrl_c import interruptible
from fewstep.core.files import PathLike
from fewstep.reports.folder import check_folder, write_folder
from fewstep.reservoir.evidence.verdict import Verdict
from fewstep.reservoir.inputs import Inputs
from fewstep.reservoir.operating_rule import OperatingRule
from fewstep.reservoir.rule_file import RULE_FILE, rule_text
from fewstep.reservoir.rules.base import Training
from fewstep.reservoir.study_settings import StudySettings
from fewstep.tables.writing import csv_text

_KIND = "reservoir study"
FILES = ("report.html", "rule.csv", "trajectories.csv", "results.json", RULE_FILE)


def check_output(folder: PathLike) -> None:
    """Refuse a folder in which the results would replace a file that no study wrote."""
    check_folder(folder, _KIND, FILES)


@dataclass(frozen=True, eq=False, repr=False)
class Results:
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
        learner = (
            {key: value if math.isfinite(value) else None for key, value in asdict(tuned).items()}
            if self.study.learner.name == "replay"
            else {}
        )
        return {
            "format": 1,
            "name": self.study.name,
            "unit": self.inputs.unit,
            "inflow_known": self.study.inflow_known,
            "training": {"from": str(dates[0]), "until": str(dates[start - 1])},
            "test": {"from": str(dates[start]), "until": str(dates[-1])},
            "learner": self.study.learner.by_key() | learner,
            "rule": self.rule.method,
            "verdict": asdict(self.verdict),
            "methods": _plain(self.methods).to_dict("index"),
            "comparisons": _plain(self.comparisons).to_dict("index"),
            "droughts": _plain(self.droughts.astype({"first": str, "last": str})).to_dict(
                "records"
            ),
            "stress": _plain(self.stress).to_dict("records"),
            "firm_yield": self.firm_yield,
            "notes": list(self.inputs.notes),
        }

    def report(self) -> str:
        """Return the report: one HTML page that needs no other file."""
        from fewstep.reservoir.report.page import report_page

        with interruptible():
            return report_page(self)

    def write(self, folder: PathLike) -> Path:
        """Write the report, the rule and the trajectories to ``folder``. Return the first."""
        days = self.trajectories["date"].astype(str).str.zfill(7) + "-01"
        texts = {
            "report.html": self.report(),
            "rule.csv": csv_text(self.rule.table()),
            "trajectories.csv": csv_text(self.trajectories.assign(date=days)),
            "results.json": json.dumps(self.summary(), indent=1, default=str),
            RULE_FILE: rule_text(vars(self.rule)),
        }
        return write_folder(folder, _KIND, texts.items()) / "report.html"


def _plain(table: pd.DataFrame) -> pd.DataFrame:
    return table.astype(object).where(table.notna(), None)
