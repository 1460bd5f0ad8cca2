"""The results' tables, headed and rounded for reading."""

import calendar
import textwrap
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fewstep.reports.page import number
from fewstep.reservoir.evidence.indices import SEVERE, SLIGHT
from fewstep.reservoir.evidence.verdict import TITLES
from fewstep.reservoir.findings import DamFindings, Findings
from fewstep.reservoir.network.layout import PARTS
from fewstep.reservoir.seasons import SEASONS
from fewstep.reservoir.settings import Settings

LABELS = {
    method: "SDP" if method == "sdp" else title.removeprefix("the ").capitalize()
    for method, title in TITLES.items()
}
VERY_DRY, NORMAL, VERY_WET = 0.15, 0.5, 0.85
"""Places along a rule's range of inflow. In a long record the outer two come one year in 25."""
_LONGEST_SETTING = 300
_SHARES = {
    "time_reliability": "Months met (%)",
    "near_reliability": f"Months within {SLIGHT:.0%} (%)",
    "annual_reliability": "Years met (%)",
    "volume_reliability": "Volume met (%)",
    "vulnerability": "Vulnerability (%)",
    "worst_deficit": "Worst month short (%)",
}
_AMOUNTS = {
    "penalty": "Penalty",
    "resilience": "Resilience",
    "severe_months": f"Months over {SEVERE:.0%} short",
    "energy_gwh_per_year": "GWh a year",
    "carryover": "Carry-over cost",
    "balance_error": "Error",
    "energy_gwh": "GWh",
}


def readable(table: pd.DataFrame, *columns: str) -> pd.DataFrame:
    """Return these columns of a table that is indexed by method, under plain headings."""
    shown: dict[str, Any] = {"Method": [LABELS[method] for method in table.index]}
    for column in columns:
        heading = (_SHARES | _AMOUNTS).get(column, column.replace("_", " ").capitalize())
        shown[heading] = table[column].to_numpy() * (100 if column in _SHARES else 1)
    return pd.DataFrame(shown)


def headline(results: Findings) -> pd.DataFrame:
    columns = ["penalty"]
    if results.yearly_demand:
        columns += ["near_reliability", "volume_reliability", "worst_deficit"]
    if results.has_turbines:
        columns.append("energy_gwh_per_year")
    return readable(results.methods, *columns, "final_storage", "carryover")


def indices(results: Findings) -> pd.DataFrame:
    reliabilities = (f"{kind}_reliability" for kind in ("time", "near", "annual", "volume"))
    return readable(results.methods, *reliabilities, "resilience", "vulnerability", "severe_months")


def comparisons(results: Findings) -> pd.DataFrame:
    table = readable(results.comparisons.round(9), "difference", "low", "high")
    if table["Low"].isna().all():
        return table[["Method", "Difference"]].rename(columns={"Method": "Rival"})
    words = {
        "better": "Learned is better",
        "worse": "Learned is worse",
        "tied": "Cannot be told apart",
    }
    table["Finding"] = results.comparisons["outcome"].map(words).to_numpy()
    return table.rename(columns={"Method": "Rival", "Low": "95% from", "High": "95% to"})


def droughts(results: Findings) -> dict[str, pd.DataFrame]:
    shortage = ["worst_deficit"] if results.yearly_demand else []
    return {
        f"{rows['first'].iloc[0]} to {rows['last'].iloc[0]}": readable(
            rows.set_index("method"), "penalty", *shortage, "lowest_storage"
        )
        for _, rows in results.droughts.groupby("first", sort=False)
    }


def stress(results: Findings, column: str) -> pd.DataFrame:
    rows = results.stress
    table = rows.pivot_table(column, "method", "scenario", sort=False)
    return readable(table * (100 if column in _SHARES else 1), *rows["scenario"].unique())


def balance(results: Findings) -> pd.DataFrame:
    return readable(results.methods, *results.methods.loc[:, "initial_storage":"balance_error"])


def by_part(table: pd.DataFrame, methods: list[str], *columns: str) -> pd.DataFrame:
    """Return these methods' rows of a table of a network's parts, with each part's together."""
    rows = table[table["method"].isin(methods)]
    rows = rows.iloc[np.argsort(pd.factorize(rows["name"])[0], kind="stable")]
    shown = readable(rows.set_index("method"), *columns)
    shown.insert(0, "Name", rows["name"].mask(rows["name"].duplicated(), "").to_numpy())
    return shown


def rule_at_a_glance(results: DamFindings, wetness: float) -> pd.DataFrame:
    """The release by month and storage, after inflow of that ``wetness``."""
    rule = results.rule
    active = rule.works.capacity - rule.works.dead
    storages = rule.works.dead + active * np.array([0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1])
    rows = []
    for month in range(SEASONS):
        latest, recent = rule.typical_inflows(month, wetness)
        releases = rule.curve(month, storages, latest, recent)
        rows.append(
            (calendar.month_name[month + 1], rule.works.demand[month], latest, recent, *releases)
        )
    latest_name = "This inflow" if rule.inflow_known else "Last inflow"
    headings = ["Month", "Demand", latest_name, "Recent mean"]
    return pd.DataFrame(rows, columns=[*headings, *(f"At {number(each)}" for each in storages)])


def settings(results: Findings) -> pd.DataFrame:
    return pd.DataFrame(_flattened(results.study), columns=["Setting", "Value"])


def _in_one_line(part: Settings) -> str:
    return "; ".join(f"{key} = {value}" for key, value in _flattened(part))


def _flattened(group: Settings, prefix: str = "") -> list[tuple[str, str]]:
    rows = []
    for key, value in group.by_key().items():
        if key in PARTS:
            named = value.items() if isinstance(value, dict) else enumerate(value, start=1)
            rows += [(f"{key}.{name}", _in_one_line(part)) for name, part in named]
        elif isinstance(value, Settings):
            rows += _flattened(value, f"{prefix}{key}.")
        elif key == "file" and value is not None:
            # A report gets passed on, so it names the file but not the folders above it.
            name = (
                Path(value).name if isinstance(value, str | Path) else f"a {type(value).__name__}"
            )
            rows.append((prefix + key, name))
        elif value is not None:
            text = ", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
            rows.append((prefix + key, textwrap.shorten(text, _LONGEST_SETTING)))
    return rows
