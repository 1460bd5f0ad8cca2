"""The results' tables, headed and rounded for reading."""

import calendar
import textwrap
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fewstep.reports.page import number
from fewstep.reservoir.evidence.case import is_own, title
from fewstep.reservoir.evidence.indices import SEVERE, SLIGHT
from fewstep.reservoir.findings import DamFindings, Findings
from fewstep.reservoir.network.layout import PARTS
from fewstep.reservoir.seasons import SEASONS, noun
from fewstep.reservoir.settings import Settings
from fewstep.reservoir.stages import Stages

VERY_DRY, NORMAL, VERY_WET = 0.15, 0.5, 0.85
"""Places along a rule's range of inflow. In a long record the outer two come one year in 25."""
_LONGEST_SETTING = 300
_SHARES = {
    "time_reliability": "Months met (%)",
    "near_reliability": f"Months within {SLIGHT:.0%} (%)",
    "annual_reliability": "Years met (%)",
    "volume_reliability": "Volume met (%)",
    "river_reliability": "River flow met (%)",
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
    "revenue_per_year": "Revenue a year",
    "failing_months": "Months short",
}


def label(method: object) -> str:
    name = title(str(method)).removeprefix("the ")
    return str(method) if is_own(str(method)) else name[0].upper() + name[1:]


def readable(table: pd.DataFrame, *columns: str, step: str = "month") -> pd.DataFrame:
    """Return these columns of a table that is indexed by method, under plain headings."""
    shown: dict[str, Any] = {"Method": list(map(label, table.index))}
    for column in columns:
        heading = (_SHARES | _AMOUNTS).get(column, column.replace("_", " ").capitalize())
        heading = heading.replace("Month", noun(step).capitalize()).replace("month", noun(step))
        shown[heading] = table[column].to_numpy() * (100 if column in _SHARES else 1)
    return pd.DataFrame(shown)


def _main_columns(results: Findings, often: str) -> list[str]:
    supply = [often, "volume_reliability", "worst_deficit"] * bool(results.yearly_demand)
    others = [it for it in ("revenue_per_year", "river_reliability") if it in results.methods]
    return ["penalty", *supply, *["energy_gwh_per_year"] * results.study.has_turbines, *others]


def headline(results: Findings) -> pd.DataFrame:
    columns = *_main_columns(results, "near_reliability"), "final_storage", "carryover"
    return readable(results.methods, *columns, step=results.study.step)


def choices(results: Findings) -> pd.DataFrame:
    """The present rule, beside those that the reader may adopt."""
    verdict = results.verdict
    names = list(dict.fromkeys([verdict.baseline, verdict.recommended, "stages", "learned"]))
    columns = _main_columns(results, "failing_months")
    columns[2:2] = ["severe_months"] * bool(results.yearly_demand)
    table = readable(results.methods.loc[names], *columns, step=results.study.step)
    table.loc[0, "Method"] = label(verdict.baseline) + " (present)" * is_own(verdict.baseline)
    return table.rename(columns={"Method": "Rule"})


def stage_action(stages: Stages, stage: int, demands: list[str]) -> str:
    cuts = 1 - stages.shares[stage]
    if not demands:
        return f"cut {cuts[0]:.0%}"
    named = pd.Series(demands).groupby(cuts, sort=False).agg(", ".join)
    words = "; ".join(f"{names} {it:.0%}" for it, names in named.items() if it)
    return f"cut {words or 'nothing'}"


def triggers(results: Findings, name: str) -> pd.DataFrame:
    stages = results.stages[name]
    table = pd.DataFrame(stages.triggers.T, columns=calendar.month_abbr[1:])
    table = table.map(lambda it: f"{it:,.10g}")
    actions = [
        f"{it + 1}: {stage_action(stages, it, list(results.study.demands))}" for it in table.index
    ]
    table.insert(0, "Stage", [textwrap.shorten(it, 60) for it in actions])
    return table


def yields(results: Findings) -> pd.DataFrame:
    steps = noun(results.study.step if results.study.dam else "month")
    kinds = {"time": f"{steps}s", "annual": "years", "volume": "its volume"}
    table = results.yields
    met = [
        f"{100 * it:g}% of {kinds[kind]}"
        for kind, it in zip(table["measure"], table["reliability"], strict=True)
    ]
    heading = f"Yield ({results.inputs.unit} a year)"
    return pd.DataFrame({"The demand is met in": met, heading: table["yearly_yield"]})


def tradeoffs(results: Findings) -> pd.DataFrame:
    table, study = results.tradeoffs, results.study
    assert table is not None
    power, river = study.has_turbines, study.has_river
    columns = {
        "Point": (True, [f"{it}{' (beaten)' * (not ok)}" for it, ok in table["efficient"].items()]),
        "Hydropower weight": (power, table["hydropower"].map("{:g}".format)),
        "River weight": (river, table["river"].map("{:g}".format)),
        "Supply penalty": (True, table["supply_penalty"]),
        "Volume met (%)": (True, 100 * table["volume_reliability"]),
        "GWh a year": (power, table["energy_gwh_per_year"]),
        "River flow met (%)": (river, 100 * table["river_reliability"]),
    }
    return pd.DataFrame({name: values for name, (counts, values) in columns.items() if counts})


def indices(results: Findings) -> pd.DataFrame:
    columns = [f"{kind}_reliability" for kind in ("time", "near", "annual", "volume")]
    columns += ["resilience", "vulnerability", "severe_months"]
    return readable(results.methods, *columns, step=results.study.step)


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
    columns = ["penalty", *["worst_deficit"] * bool(results.yearly_demand), "lowest_storage"]
    spells = results.droughts.set_index("method").groupby(["first", "last"], sort=False)
    step = results.study.step
    return {f"{a} to {b}": readable(rows, *columns, step=step) for (a, b), rows in spells}


def stress(results: Findings, column: str) -> pd.DataFrame:
    rows = results.stress
    table = rows.pivot_table(column, "scenario", "method", sort=False)[rows["method"].unique()]
    table = table.rename(columns=label, index=str.capitalize) * (100 if column in _SHARES else 1)
    return pd.DataFrame(table.rename_axis(index="What if").reset_index(allow_duplicates=True))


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


def _lines(parts: Any) -> list[tuple[object, str]]:
    """Return each part's name or number, with its settings in one line."""
    named = parts.items() if isinstance(parts, dict) else enumerate(parts, start=1)
    return [(name, "; ".join(map(" = ".join, _flattened(it)))) for name, it in named]


def _flattened(group: Settings, prefix: str = "") -> list[tuple[str, str]]:
    rows = []
    for key, value in group.by_key().items():
        if key in (*PARTS, "rules"):
            rows += [(f"{key}.{name}", line) for name, line in _lines(value)]
        elif isinstance(value, Settings):
            rows += _flattened(value, f"{prefix}{key}.")
        elif key == "file" and value is not None:
            # A report gets passed on, so it names the file but not the folders above it.
            name = (
                Path(value).name if isinstance(value, str | Path) else f"a {type(value).__name__}"
            )
            rows.append((prefix + key, name))
        elif key in ("stages", "rule_curve") and value:
            rows += [(f"{key} {name}".strip(), f"({line})") for name, line in _lines(value)]
        elif value is not None and not (isinstance(value, tuple) and not value):
            text = ", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
            rows.append((prefix + key, textwrap.shorten(text, _LONGEST_SETTING)))
    return rows
