"""What an outlook finds, as tables and as plain values."""

import calendar
from dataclasses import dataclass
from typing import Any

import pandas as pd

from fewstep.reservoir.evidence.case import title
from fewstep.reservoir.evidence.indices import SEVERE
from fewstep.reservoir.stages import Stages

TRACES = 1_000


@dataclass(frozen=True, eq=False, repr=False)
class Chances:
    name: str
    unit: str
    rule: str
    """The rule that is followed."""
    stages_of: str | None
    stages: Stages | None
    """The stages whose chances are given, and the rule that they belong to."""
    capacity: float
    opening: float
    months: pd.DataFrame
    """Percentiles of each month's inflow and end storage, and its chances."""
    reservoirs: pd.DataFrame
    """In a network, the percentiles of each reservoir's end storage."""
    chances: dict[str, float]
    """Of each event, at some time in the twelve months."""
    inflow: dict[str, float]
    """Percentiles of the twelve months' total."""
    basis: str
    """The inflow and the forecasts that it was given, as a sentence."""
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        return f"<Outlook. {self.headline}>"

    @property
    def headline(self) -> str:
        first, last = (calendar.month_name[it] for it in self.months["month"].iloc[[0, -1]])
        opening = f"From {first} to {last}, under {title(self.rule)}, the chance of"
        if "shortage" not in self.chances:
            return f"{opening} spill is {percent(self.chances['spill'])}."
        short, severe = (percent(self.chances[it]) for it in ("shortage", "severe_shortage"))
        return (
            f"{opening} a cut or shortage in supply is {short}, and that of a month over "
            f"{SEVERE:.0%} short is {severe}."
        )

    def summary(self) -> dict[str, Any]:
        """Return it as plain JSON values."""
        plain = ("name", "unit", "rule", "stages_of", "chances", "inflow", "basis", "notes")
        tables = {it: getattr(self, it).to_dict("records") for it in ("months", "reservoirs")}
        return {"format": 1, **{it: getattr(self, it) for it in plain}, **tables}


def percent(chance: float) -> str:
    """A thousand traces cannot show that something is impossible, or certain."""
    return "under 1%" if chance < 0.01 else "over 99%" if chance > 0.99 else f"{chance:.0%}"
