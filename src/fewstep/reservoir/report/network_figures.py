"""The figures of a network's reservoirs, demands and water values."""

import calendar
from collections.abc import Collection, Iterator
from contextlib import contextmanager

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from fewstep.core.arrays import Floats
from fewstep.reports.figures import COLOURS, drawing
from fewstep.reservoir.findings import NetworkFindings
from fewstep.reservoir.report.figures import compared, look_of, one_legend, years_of
from fewstep.reservoir.report.tables import label
from fewstep.reservoir.seasons import SEASONS

_OUTLOOKS = {"Dry outlook": -1.0, "Normal outlook": 0.0, "Wet outlook": 1.0}
_FILLS = (0.1, 0.25, 0.5, 0.75)
_MOST_PANELS = 60


@contextmanager
def _panels(
    names: Collection[str], columns: int, height: float
) -> Iterator[tuple[Figure, dict[str, Axes]]]:
    """A titled panel for each name, in as many as ``columns``, under one legend."""
    shown = list(names)[:_MOST_PANELS]
    rows = -(-len(shown) // columns)
    with drawing(height=0.7 + height * rows) as figure:
        panels = {
            name: figure.add_subplot(rows, min(columns, len(shown)), place, title=name)
            for place, name in enumerate(shown, start=1)
        }
        yield figure, panels
        one_legend(figure, panels[shown[0]])


def _over_time(
    results: NetworkFindings, kind: str, column: str, methods: list[str], panels: dict[str, Axes]
) -> None:
    table = results.trajectories
    rows: pd.DataFrame = table[(table["kind"] == kind) & table["method"].isin(methods)]
    for (name, method), run in rows.groupby(["name", "method"], sort=False):
        if axes := panels.get(str(name)):
            look = look_of(results, method)
            axes.plot(
                years_of(run["date"]), run[column], linewidth=0.9, label=label(method), **look
            )
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
            axes.margins(x=0.005)


def storages(results: NetworkFindings) -> Figure:
    works = results.learned.operator.network.works
    with _panels(works, 1 + (len(works) > 4) + (len(works) > 12), 1.4) as (figure, panels):
        _over_time(results, "reservoir", "storage", compared(results), panels)
        for name, axes in panels.items():
            axes.set_ylim(0, 1.02 * works[name].capacity)
        figure.supylabel(f"Storage ({results.inputs.unit})", fontsize=9)
    return figure


def shortages(results: NetworkFindings) -> Figure:
    names = results.study.demands
    with _panels(names, 1 + (len(names) > 4) + (len(names) > 12), 1.15) as (figure, panels):
        _over_time(results, "demand", "deficit", compared(results), panels)
        for axes in panels.values():
            axes.set(ylim=(0, 1), yticks=[0, 0.5, 1])
            axes.yaxis.set_major_formatter(PercentFormatter(1))
    return figure


def seasonal_values(results: NetworkFindings) -> Figure:
    learned, lakes = results.learned, len(results.study.reservoirs)
    sizes = learned.operator.network.spans[:lakes]
    fills = np.outer(_FILLS, np.ones(lakes))
    with _panels(_OUTLOOKS, 3, 2.4) as (figure, panels):
        for outlook, axes in zip(_OUTLOOKS.values(), panels.values(), strict=True):
            values = np.array([learned.worth(month, fills, outlook) for month in range(SEASONS)])
            labels = [f"{fill:.0%} full" for fill in _FILLS]
            axes.plot(values @ sizes / sizes.sum(), label=labels)
            axes.set_xticks(range(SEASONS), [it[0] for it in calendar.month_name[1:]])
            axes.set_ylim(0, panels[next(iter(panels))].get_ylim()[1] if outlook > -1 else None)
        figure.supylabel(f"Penalty for each {results.inputs.unit}", fontsize=9)
    return figure


def reservoir_values(results: NetworkFindings) -> Figure:
    learned, works = results.learned, results.rule.network.works
    shares = np.linspace(0, 1, 41)
    with _panels(works, 3 + (len(works) > 9 or len(works) == 4), 2) as (figure, panels):
        for i, (name, axes) in enumerate(panels.items()):
            fills: Floats = np.where(np.arange(len(works)) == i, shares[:, None], 0.5)
            storage = works[name].dead + shares * (works[name].capacity - works[name].dead)
            for month, colour in zip(range(0, SEASONS, 3), COLOURS, strict=False):
                values = learned.worth(month, fills, 0.0)[:, i]
                axes.plot(storage, values, color=colour, label=calendar.month_name[month + 1])
            axes.set_ylim(bottom=0)
            axes.xaxis.set_major_locator(MaxNLocator(3))
        figure.supxlabel(f"Storage ({results.inputs.unit})", fontsize=9)
        figure.supylabel(f"Penalty for each {results.inputs.unit}", fontsize=9)
    return figure
