"""What a study found, as tables and as plain values."""

from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from fewstep.reservoir.evidence.verdict import Verdict
from fewstep.reservoir.inputs import Inputs
from fewstep.reservoir.operating.dam_rule import OperatingRule
from fewstep.reservoir.rules.base import Training
from fewstep.reservoir.stages import Stages
from fewstep.reservoir.study_settings import StudySettings
lazy from fewstep.reservoir.network.rules import Learned
lazy from fewstep.reservoir.operating.network_rule import NetworkRule


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    """What a study of a dam or of a network finds. Every table covers the held-out years."""

    study: StudySettings
    inputs: Inputs
    learner: dict[str, Any]
    """Its name, and its settings as they were tested."""
    methods: pd.DataFrame
    """A row of indices and totals for each method."""
    comparisons: pd.DataFrame
    """The learned rule's penalty less each rival's, with a 95% interval."""
    gains: pd.DataFrame
    """Each rule's penalty less the baseline's, likewise."""
    trajectories: pd.DataFrame
    totals: pd.DataFrame
    """The whole system in each month. A network's ``trajectories`` have each of its parts."""
    droughts: pd.DataFrame
    stress: pd.DataFrame
    synthetic_years: int
    yields: pd.DataFrame
    """The largest yearly demand that the whole record meets, at several reliabilities."""
    tradeoffs: pd.DataFrame | None
    stages: dict[str, Stages]
    """The staged rule, refitted on the whole record, and the user's own stages."""
    verdict: Verdict
    tested_rule: OperatingRule | NetworkRule
    """The rule as it was fitted on the training years, and tested."""
    rule: OperatingRule | NetworkRule
    """The same kind of rule, by default the recommended, refitted on the whole record."""

    def __repr__(self) -> str:
        return f"<Results of {self.study.name!r}. {self.verdict.headline}>"

    @property
    def yearly_demand(self) -> float:
        return float(self.inputs.calendar.per_year * self.totals["demand"].mean())

    @property
    def firm_yield(self) -> float:
        return float(self.yields["yearly_yield"].iloc[0])

    def stage_table(self, name: str = "stages") -> pd.DataFrame:
        return self.stages[name].table(list(self.study.demands))

    def summary(self) -> dict[str, Any]:
        """Return the findings as plain JSON values, with None for whatever is undefined."""
        dates, start, points = self.inputs.dates, self.inputs.start, self.tradeoffs
        droughts = self.droughts.astype({"first": str, "last": str})
        return {
            "format": 1,
            "name": self.study.name,
            "unit": self.inputs.unit,
            "step": self.study.step,
            "objective": self.study.objective.by_key(),
            "inflow_known": self.study.inflow_known,
            "training": {"from": str(dates[0]), "until": str(dates[start - 1])},
            "test": {"from": str(dates[start]), "until": str(dates[-1])},
            "learner": self.learner,
            "rule": self.rule.method,
            "verdict": asdict(self.verdict),
            "methods": _plain(self.methods).to_dict("index"),
            "comparisons": _plain(self.comparisons).to_dict("index"),
            "gains": _plain(self.gains).to_dict("index"),
            "stages": self.stage_table().to_dict("records"),
            "firm_yield": self.firm_yield,
            "yields": self.yields.to_dict("records"),
            "tradeoffs": None
            if points is None
            else _plain(points.reset_index()).to_dict("records"),
            "droughts": _plain(droughts).to_dict("records"),
            "stress": _plain(self.stress).to_dict("records"),
            "notes": list(self.inputs.notes),
        }


@dataclass(frozen=True, eq=False, repr=False)
class DamFindings(Findings):
    tested_rule: OperatingRule
    rule: OperatingRule
    training: Training
    storage_yield: pd.DataFrame
    """That of the whole record."""


@dataclass(frozen=True, eq=False, repr=False)
class NetworkFindings(Findings):
    tested_rule: NetworkRule
    rule: NetworkRule
    learned: Learned
    """The learned rule: the one that is handed out, or else the one that was tested."""
    reservoirs: pd.DataFrame
    demands: pd.DataFrame
    conduits: pd.DataFrame
    """These have a row for each method and each reservoir, demand, and link or supply."""

    def summary(self) -> dict[str, Any]:
        parts = ("reservoirs", "demands", "conduits")
        return super().summary() | {
            it: _plain(getattr(self, it)).to_dict("records") for it in parts
        }


def _plain(table: pd.DataFrame) -> pd.DataFrame:
    return table.astype(object).where(table.notna(), None)
