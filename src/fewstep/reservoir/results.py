"""A study's findings, joined to their report and their folder of files."""

import json
from pathlib import Path

import pandas as pd

from fewstep.core.files import PathLike
from fewstep.core.interrupts import interruptible
from fewstep.reports.folder import check_folder, write_folder
from fewstep.reservoir.findings import Findings
from fewstep.reservoir.operating.rule_file import RULE_FILE
from fewstep.tables.writing import csv_text

_KIND = "reservoir study"
FILES = (
    "report.html",
    "rule.csv",
    "trajectories.csv",
    "results.json",
    RULE_FILE,
    "stages.csv",
    "tradeoffs.csv",
)


def check_output(folder: PathLike) -> None:
    """Refuse a folder in which the results would replace a file that no study wrote."""
    check_folder(folder, _KIND, FILES)


class Results(Findings):
    """What ``Study.run`` returns, for a dam or for a network."""

    def report(self) -> str:
        """Return the report: one HTML page that needs no other file."""
        with interruptible():
            return self._page()

    def _page(self) -> str:
        raise NotImplementedError

    def write(self, folder: PathLike) -> Path:
        """Write the report, the rule and the trajectories to ``folder``. Return the first."""
        codes, dates = self.trajectories["date"].factorize()
        days = pd.PeriodIndex(dates).asfreq("D", "S").asi8.view("M8[D]").astype(str)[codes]
        texts = {
            "report.html": self.report(),
            "rule.csv": csv_text(self.rule.table()),
            "trajectories.csv": csv_text(self.trajectories.assign(date=days)),
            "results.json": json.dumps(self.summary(), indent=1, default=str),
            RULE_FILE: self.rule.text(),
        }
        texts["stages.csv"] = csv_text(self.stage_table())
        if self.tradeoffs is not None:
            texts["tradeoffs.csv"] = csv_text(self.tradeoffs.reset_index())
        return write_folder(folder, _KIND, texts.items()) / "report.html"
