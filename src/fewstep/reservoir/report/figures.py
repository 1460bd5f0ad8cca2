"""The figures that the report of any study has."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from fewstep.reports.figures import COLOURS, drawing
from fewstep.reservoir.evidence.indices import by_year
from fewstep.reservoir.findings import Findings
from fewstep.reservoir.report.tables import LABELS
from fewstep.reservoir.seasons import SEASONS

_BLUE, _RED, _GREEN, _PINK, _ORANGE, _SKY, _DARK, _GREY = COLOURS
LOOKS: dict[str, dict[str, Any]] = {
    "learned": {"color": _BLUE, "zorder": 5},
    "sop": {"color": _RED, "zorder": 4},
    "hedging": {"color": _GREEN},
    "sdp": {"color": _PINK, "linestyle": (0, (2, 3)), "zorder": 6},
    "recorded": {"color": _ORANGE},
    "rolling": {"color": _GREEN},
    "foresight": {"color": _DARK, "linestyle": ":"},
}


def intervals(results: Findings) -> Figure:
    table = results.comparisons
    with drawing(height=0.9 + 0.36 * len(table)) as figure:
        axes = figure.subplots()
        for row, (rival, found) in enumerate(table.iterrows()):
            colour = LOOKS[str(rival)]["color"]
            axes.plot([found["low"], found["high"]], [row, row], color=colour, linewidth=3)
            axes.plot(
                found["difference"], row, "o", color=colour, markeredgecolor="white", markersize=8
            )
        axes.axvline(0, color=_DARK, linewidth=0.8)
        axes.set_yticks(range(len(table)), [LABELS[rival] for rival in table.index])
        axes.set_ylim(len(table) - 0.5, -0.5)
        axes.set_xlabel(
            "Learned rule's penalty less the rival's (left of zero: the learned rule is better)"
        )
    return figure


def operations(results: Findings, dead: float, capacity: float, flow: str, title: str) -> Figure:
    """Storage, the column ``flow`` and the running penalty through the held-out years."""
    unit, generates = results.inputs.unit, bool(results.study.objective.hydropower)
    shown = {"learned", "sop", "recorded", results.verdict.recommended}
    with drawing(height=7) as figure:
        storage, release, penalty = figure.subplots(3, sharex=True)
        for method, run in results.totals.groupby("method", sort=False):
            look, years = LOOKS[str(method)], years_of(run["date"])
            # Most of a plant's penalty is the same under any rule, and would hide the differences.
            base = _run_of(results, "sop")["penalty"].to_numpy() * generates
            penalty.plot(years, (run["penalty"] - base).cumsum(), label=LABELS[str(method)], **look)
            if method in shown:
                storage.plot(years, run["storage"], linewidth=1, **look)
            if method in shown - {"recorded"}:
                release.plot(years, run[flow], linewidth=0.9, drawstyle="steps-post", **look)
        if (measured := results.inputs.recorded_storage) is not None:
            storage.plot(years, measured, color=_GREY, linewidth=0.8, label="Measured storage")
        if dead:
            storage.axhspan(0, dead, color=_GREY, alpha=0.2, linewidth=0, label="Dead storage")
        storage.set(title=f"Storage ({unit})", ylim=(0, 1.04 * capacity))
        release.set(title=f"{title} ({unit} a month)", ylim=(0, None))
        penalty.set_title("Penalty so far" + ", less the standard policy's" * generates)
        penalty.xaxis.set_major_locator(MaxNLocator(integer=True))
        penalty.margins(x=0.005)
        figure.legend(loc="outside upper center", ncols=4)
    return figure


def deficits(results: Findings) -> Figure:
    methods = results.methods.index
    with drawing(height=0.4 + 0.85 * len(methods)) as figure:
        panels = figure.subplots(len(methods), sharex=True, sharey=True)
        for axes, method in zip(panels, methods, strict=True):
            run = _run_of(results, method)
            edges = years_of(run["date"]).min() + np.arange(len(run) + 1) / SEASONS
            colour = LOOKS[method]["color"]
            axes.stairs(run["deficit"], edges, fill=True, color=colour)
            axes.set_ylabel(LABELS[method].replace(" ", "\n"), rotation=0, ha="right", va="center")
        axes.set(ylim=(0, 1), yticks=[0, 0.5, 1], xlim=(edges[0], edges[-1]))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def inflow(results: Findings) -> Figure:
    inputs = results.inputs
    years = years_of(pd.Series(inputs.dates))
    total = inputs.months.inflow.reshape(len(years), -1).sum(axis=1)
    with drawing(height=2.6) as figure:
        axes = figure.subplots()
        parts = {
            "Training years": (inputs.start % SEASONS, inputs.start),
            "Held-out years": (inputs.start, len(years)),
        }
        for (label, (first, stop)), colour in zip(parts.items(), (_GREY, _BLUE), strict=True):
            totals = by_year(total[first:stop])[: (stop - first) // SEASONS]
            edges = years[first] + np.arange(len(totals) + 1)
            axes.stairs(totals, edges, fill=True, color=colour, label=label)
        if demand := results.yearly_demand:
            axes.axhline(demand, color=_RED, linestyle="--", linewidth=1, label="Demand")
        axes.set_ylabel(f"{inputs.unit} a year")
        axes.margins(x=0.005)
        one_legend(figure, axes)
    return figure


def _run_of(results: Findings, method: str) -> pd.DataFrame:
    return results.totals[results.totals["method"] == method]


def years_of(dates: pd.Series[Any]) -> Any:
    return (dates.dt.year + (dates.dt.month - 1) / SEASONS).to_numpy()


def one_legend(figure: Figure, axes: Axes) -> None:
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=4)
