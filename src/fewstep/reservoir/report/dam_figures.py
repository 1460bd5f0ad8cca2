"""The figures of a single dam's report."""

import calendar

import numpy as np
from matplotlib.figure import Figure

from fewstep.reports.figures import COLOURS, drawing
from fewstep.reservoir.findings import DamFindings
from fewstep.reservoir.report.figures import one_legend
from fewstep.reservoir.report.tables import NORMAL, VERY_DRY, VERY_WET
from fewstep.reservoir.seasons import SEASONS

_, _RED, _GREEN, _, _, _SKY, _DARK, _GREY = COLOURS
_WETNESS = {"very dry": (VERY_DRY, _RED), "normal": (NORMAL, _DARK), "very wet": (VERY_WET, _SKY)}


def rule_curves(results: DamFindings) -> Figure:
    rule = results.rule
    storages = np.linspace(rule.works.dead, rule.works.capacity, 120)
    with drawing(height=6) as figure:
        panels = figure.subplots(3, 4, sharex=True, sharey=True)
        for month, axes in enumerate(panels.flat):
            for name, (share, colour) in _WETNESS.items():
                curve = rule.curve(month, storages, *rule.typical_inflows(month, share))
                axes.plot(storages, curve, color=colour, label=f"Inflow {name}")
            if rule.works.demand.any():
                demand = rule.works.demand[month]
                axes.axhline(demand, color=_GREY, ls="--", linewidth=0.9, label="Demand", zorder=1)
            axes.set_title(calendar.month_name[month + 1])
        axes.set_ylim(bottom=0)
        axes.locator_params(nbins=3)
        figure.supxlabel(f"Storage as the month starts ({rule.unit})", fontsize=9)
        figure.supylabel(f"Release ({rule.unit})", fontsize=9)
        one_legend(figure, axes)
    return figure


def storage_yield(results: DamFindings) -> Figure:
    unit, works = results.inputs.unit, results.training.simulator.works
    table, active = results.storage_yield, works.capacity - works.dead
    with drawing(height=3) as figure:
        axes = figure.subplots()
        axes.plot(
            table["active_storage"], table["yearly_yield"], label="Yield without failure or losses"
        )
        axes.plot(active, results.firm_yield, "o", color=_GREEN, label="This dam's firm yield")
        if works.demand.any():
            axes.plot(active, works.demand[:SEASONS].sum(), "x", color=_RED, label="Its demand")
        axes.set(xlim=(0, 3 * active), xlabel=f"Active storage ({unit})")
        axes.set(ylim=(0, None), ylabel=f"{unit} a year")
        one_legend(figure, axes)
    return figure
