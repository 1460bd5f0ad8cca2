"""The figures that the report of any study has."""

import calendar
import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from fewstep.reports.figures import COLOURS, drawing
from fewstep.reservoir.evidence.indices import by_year
from fewstep.reservoir.findings import DamFindings, Findings, NetworkFindings
from fewstep.reservoir.physics import UNLIMITED, Works
from fewstep.reservoir.report.tables import label, stage_action
from fewstep.reservoir.seasons import SEASONS, noun
from fewstep.reservoir.zone_chart import zones

_BLUE, _RED, _GREEN, _PINK, _ORANGE, _SKY, _DARK, _GREY = COLOURS
_LOOKS: dict[str, dict[str, Any]] = {
    "learned": {"color": _BLUE, "zorder": 5},
    "stages": {"color": _SKY, "zorder": 3},
    "no_forecast": {"color": _BLUE, "linestyle": "--"},
    "sop": {"color": _RED, "zorder": 4},
    "hedging": {"color": _GREEN},
    "sdp": {"color": _PINK, "linestyle": (0, (2, 3)), "zorder": 6},
    "recorded": {"color": _ORANGE},
    "rolling": {"color": _GREEN},
    "foresight": {"color": _DARK, "linestyle": ":"},
}


_OWN_COLOURS = ("#7b3294", "#8c510a", "#01665e", "#c51b7d")


def look_of(results: Findings, method: object) -> dict[str, Any]:
    if method in _LOOKS:
        return _LOOKS[str(method)]
    return {"color": _OWN_COLOURS[list(results.study.rules).index(str(method)) % len(_OWN_COLOURS)]}


def compared(results: Findings) -> list[str]:
    """The recommended rule and the present one, or the learned rule if those are the same."""
    verdict = results.verdict
    return list(dict.fromkeys([verdict.recommended, verdict.baseline, "learned", "sop"]))[:2]


def stage_chart(results: Findings, name: str = "stages") -> Figure:
    stages, demands = results.stages[name], list(results.study.demands)
    lakes = [results.rule.works] if isinstance(results, DamFindings) else _lakes(results)
    tops = stages.watched @ [np.roll(it.flood_curve[:SEASONS], 1) for it in lakes]
    dead = stages.watched @ [it.dead for it in lakes]
    with drawing(height=3.1) as figure:
        axes, months = figure.subplots(), np.arange(SEASONS)
        axes.stairs(tops, fill=True, color="#d9ecf7", label="Full supply")
        actions = (stage_action(stages, it, demands) for it in range(len(stages.shares)))
        names = [textwrap.shorten(f"Stage {n}: {it}", 46) for n, it in enumerate(actions, 1)]
        zones(axes, stages, months, names)
        if dead:
            axes.stairs(0 * tops + dead, fill=True, color=_GREY, label="Dead storage")
        if stages.has_curves and stages.curves.max() < UNLIMITED:
            curve = stages.watched @ stages.curves
            axes.plot(np.linspace(0, SEASONS, len(curve)), curve, color=_DARK, label="Rule curve")
        axes.set_xticks(months + 0.5, calendar.month_abbr[1:])
        axes.set(xlim=(0, SEASONS), ylim=(0, None), ylabel=f"Storage ({results.inputs.unit})")
        axes.grid(visible=False)
        figure.legend(loc="outside right center")
    return figure


def _lakes(results: Findings) -> list[Works]:
    assert isinstance(results, NetworkFindings)
    return list(results.rule.network.works.values())


def tradeoffs(results: Findings) -> Figure:
    table, study = results.tradeoffs, results.study
    assert table is not None
    aims = [("Energy (GWh a year)", table["energy_gwh_per_year"], "river")] * study.has_turbines
    aims += [
        ("River flow met (%)", 100 * table["river_reliability"], "hydropower")
    ] * study.has_river
    with drawing(height=3.4) as figure:
        for axes, (name, values, fixed) in zip(
            figure.subplots(1, len(aims), squeeze=False)[0], aims, strict=True
        ):
            for weight, rows in table.groupby(fixed):
                best, name_of = rows[rows["efficient"]], f"{fixed.capitalize()} weight {weight:g}"
                [line] = axes.plot(best["supply_penalty"], values[best.index], "o-", label=name_of)
                hollow: dict[str, Any] = {"color": line.get_color(), "fillstyle": "none"}
                axes.plot(rows["supply_penalty"], values[rows.index], "o", **hollow)
            for point, place in zip(
                table.index, zip(table["supply_penalty"], values, strict=True), strict=True
            ):
                axes.annotate(str(point), place, (4, -10), textcoords="offset points")
            axes.set(xlabel="Supply penalty (lower is better)", ylabel=name)
            axes.margins(0.08)
            if len(aims) > 1:
                axes.legend(fontsize=8)
    return figure


def intervals(results: Findings) -> Figure:
    table = results.comparisons
    with drawing(height=0.9 + 0.36 * len(table)) as figure:
        axes = figure.subplots()
        for row, (rival, found) in enumerate(table.iterrows()):
            colour = look_of(results, rival)["color"]
            axes.plot([found["low"], found["high"]], [row, row], color=colour, linewidth=3)
            axes.plot(
                found["difference"], row, "o", color=colour, markeredgecolor="white", markersize=8
            )
        axes.axvline(0, color=_DARK, linewidth=0.8)
        axes.set_yticks(range(len(table)), [label(rival) for rival in table.index])
        axes.set_ylim(len(table) - 0.5, -0.5)
        axes.set_xlabel(
            "Learned rule's penalty less the rival's (left of zero: the learned rule is better)"
        )
    return figure


def operations(results: Findings, dead: float, capacity: float, flow: str, title: str) -> Figure:
    """Storage, the column ``flow`` and the running penalty through the held-out years."""
    unit, generates = results.inputs.unit, bool(results.study.objective.hydropower)
    shown = {"recorded", *compared(results)}
    with drawing(height=7) as figure:
        storage, release, penalty = figure.subplots(3, sharex=True)
        for method, run in results.totals.groupby("method", sort=False):
            look, years = look_of(results, method), years_of(run["date"])
            # Most of a plant's penalty is the same under any rule, and would hide the differences.
            base = _run_of(results, "sop")["penalty"].to_numpy() * generates
            penalty.plot(years, (run["penalty"] - base).cumsum(), label=label(method), **look)
            if method in shown:
                storage.plot(years, run["storage"], linewidth=1, **look)
            if method in shown - {"recorded"}:
                release.plot(years, run[flow], linewidth=0.9, drawstyle="steps-post", **look)
        if (measured := results.inputs.recorded_storage) is not None:
            storage.plot(years, measured, color=_GREY, linewidth=0.8, label="Measured storage")
        if dead:
            storage.axhspan(0, dead, color=_GREY, alpha=0.2, linewidth=0, label="Dead storage")
        storage.set(title=f"Storage ({unit})", ylim=(0, 1.04 * capacity))
        release.set(title=f"{title} ({unit} a {noun(results.study.step)})", ylim=(0, None))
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
            spans = np.arange(len(run) + 1) / results.inputs.calendar.per_year
            edges = years_of(run["date"]).min() + spans
            colour = look_of(results, method)["color"]
            # ``stairs`` would find its limits segment by segment, which is slow.
            axes.fill_between(edges, [*run["deficit"], 0], step="post", color=colour, linewidth=0)
            axes.set_ylabel(
                textwrap.fill(label(method), 12, max_lines=3), rotation=0, ha="right", va="center"
            )
        axes.set(ylim=(0, 1), yticks=[0, 0.5, 1], xlim=(edges[0], edges[-1]))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.xaxis.set_major_locator(MaxNLocator(7, integer=True, steps=[1, 2, 5, 10]))
    return figure


def inflow(results: Findings) -> Figure:
    inputs, per_year = results.inputs, results.inputs.calendar.per_year
    years = years_of(pd.Series(inputs.dates))
    total = inputs.steps.inflow.reshape(len(years), -1).sum(axis=1)
    with drawing(height=2.6) as figure:
        axes = figure.subplots()
        parts = {
            "Training years": (int(inputs.start % per_year), inputs.start),
            "Held-out years": (inputs.start, len(years)),
        }
        for (name, (first, stop)), colour in zip(parts.items(), (_GREY, _BLUE), strict=True):
            totals = by_year(total[first:stop], per_year)[: int((stop - first + 0.9) / per_year)]
            edges = years[first] + np.arange(len(totals) + 1)
            axes.stairs(totals, edges, fill=True, color=colour, label=name)
        if demand := results.yearly_demand:
            axes.axhline(demand, color=_RED, linestyle="--", linewidth=1, label="Demand")
        axes.set_ylabel(f"{inputs.unit} a year")
        axes.margins(x=0.005)
        one_legend(figure, axes)
    return figure


def _run_of(results: Findings, method: str) -> pd.DataFrame:
    return results.totals[results.totals["method"] == method]


def years_of(dates: pd.Series[Any]) -> Any:
    days = dates.dt.asfreq("D", "start").dt
    return (days.year + (days.day_of_year - 1) / (365 + days.is_leap_year)).to_numpy()


def one_legend(figure: Figure, axes: Axes) -> None:
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=4)
