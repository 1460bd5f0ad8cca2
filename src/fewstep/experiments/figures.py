"""Figures that compare cells. Every band and bar is a 95% interval."""

import math
import operator
import textwrap
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, NullLocator

from fewstep.core.arrays import Floats
from fewstep.experiments import statistics
from fewstep.experiments.cells import spell
from fewstep.experiments.scores import Scores
from fewstep.reports.figures import COLOURS, drawing

Lines = Mapping[str, Scores]
Points = Sequence[tuple[Any, Floats]]
"""Values of a setting, each with a number for every seed."""

_BAND_RESAMPLES = 500
_STYLES = ("-", "--", "-.", ":")  # Lines stay apart in grey print, and where they coincide.


class View(NamedTuple):
    """What a learning curve shows."""

    name: str
    read: Callable[[Scores], Floats] = operator.attrgetter("score")
    estimator: Callable[[Floats, int], statistics.Estimate] = statistics.interquartile_mean
    scale: str = "linear"
    level: float | None = None
    """Where to draw a thin line across."""


def curves_figure(panels: Mapping[str, Lines], view: View, columns: int = 3) -> Figure:
    columns = min(columns, len(panels))
    rows, first = math.ceil(len(panels) / columns), [*next(iter(panels.values()))]
    one_legend = all(label in first for lines in panels.values() for label in lines)
    # A count of failures belongs to one panel.
    failures = any(scores.failed.any() for lines in panels.values() for scores in lines.values())
    one_legend &= len(panels) == 1 or not failures
    with drawing(9, 3.6 if columns == 1 else 0.7 + 2.4 * rows) as figure:
        grid = figure.subplots(rows, columns, squeeze=False, sharey=True).ravel()
        for axes, (title, lines) in zip(grid, panels.items(), strict=False):
            for k, (label, scores) in enumerate(lines.items()):
                _draw_curve(axes, first.index(label) if one_legend else k, label, scores, view)
            protocol = scores.cell.place.protocol
            axes.set(
                title=shortened(title, 110 // columns), xlabel=protocol.unit, yscale=view.scale
            )
            if protocol.spacing == "log":
                axes.set_xscale("log")
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
            if view.level is not None:
                axes.axhline(view.level, color="#1c2530", linewidth=0.7, dashes=(2, 3))
            if not one_legend:
                axes.legend(fontsize="x-small")
        for axes in grid[::columns]:
            axes.set_ylabel(view.name)
        for axes in grid[len(panels) :]:
            axes.remove()
        if one_legend:
            _legend_below(figure, grid[0])
    return figure


def ranking_figure(labels: Sequence[str], estimate: statistics.Estimate, what: str) -> Figure:
    """A dot and a bar for each label, top down. Whatever is infinite lies off the right edge."""
    with drawing(9, 0.8 + 0.26 * len(labels)) as figure:
        axes, rows = figure.subplots(), np.arange(len(labels))
        axes.plot(np.where(np.isinf(estimate.value), np.nan, estimate.value), rows, "o")
        finite = np.array(estimate)[np.isfinite(estimate)]
        if len(finite) and 0 < 30 * finite.min() < finite.max():
            axes.set_xscale("log")
        low, high = (np.minimum(bound, 1.3 * finite.max(initial=1)) for bound in estimate[1:])
        axes.hlines(rows, low, high)
        for row in rows[np.isinf(estimate.value)]:
            axes.text(1, row, "not reached", transform=axes.get_yaxis_transform(), va="center")
        axes.set_yticks(rows, [shortened(label, 50) for label in labels])
        axes.set(xlabel=what, ylim=(len(labels) - 0.4, -0.6))
    return figure


def sensitivity_figure(
    panels: Mapping[str, Mapping[str, Points]], setting: str, what: str, scale: str = "linear"
) -> Figure:
    """The mean of a measure against the value of a ``setting``; on a log scale, the geometric."""
    labels = [*{label: None for lines in panels.values() for label in lines}]
    with drawing(9, 3.4) as figure:
        grid = figure.subplots(1, len(panels), squeeze=False, sharey=scale == "log")[0]
        for axes, (title, lines) in zip(grid, panels.items(), strict=True):
            places = _places(axes, [value for points in lines.values() for value, _ in points])
            for label, points in lines.items():
                ordered = sorted(points, key=lambda point: places[spell(point[0])])
                mean = statistics.geometric_mean if scale == "log" else statistics.mean
                estimate = mean(np.array([samples for _, samples in ordered]))
                x = [places[spell(value)] for value, _ in ordered]
                _draw_band(axes, labels.index(label), label, x, estimate, marker="o")
            axes.set(title=shortened(title, 110 // len(panels)), xlabel=setting, yscale=scale)
        grid[0].set_ylabel(textwrap.fill(what, 40))
        _legend_below(figure, grid[0])
    return figure


def trials_figure(points: Points, setting: str, what: str) -> Figure:
    """A dot for each trial of a search. Their other settings differ, so no line joins them."""
    with drawing(9, 2.6) as figure:
        axes = figure.subplots()
        places = _places(axes, [value for value, _ in points])
        x, y = zip(*((places[spell(value)], row.mean()) for value, row in points), strict=True)
        axes.plot(x, y, "o", markersize=4, alpha=0.6)
        axes.set(xlabel=setting, ylabel=textwrap.fill(what, 30))
    return figure


def shortened(text: str, width: int) -> str:
    """Cut in the middle, since labels tend to differ at their ends.

    >>> shortened("q-learning (alpha=0.25)", 13)
    'q-lear…=0.25)'
    """
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    return text if len(text) <= width else f"{text[: width // 2]}…{text[-((width - 1) // 2) :]}"


def _draw_curve(axes: Axes, k: int, label: str, scores: Scores, view: View) -> None:
    protocol = scores.cell.place.protocol
    # Before training there is no training score, and no place on a log axis.
    first = int(protocol.spacing == "log" or protocol.metric.startswith("training"))
    estimate = view.estimator(view.read(scores).T[first:], _BAND_RESAMPLES)
    failures = f" ({scores.failed.sum()} failed)" if scores.failed.any() else ""
    _draw_band(axes, k, shortened(label, 44) + failures, protocol.marks[first:], estimate)


def _draw_band(
    axes: Axes, k: int, label: str, x: Sequence[float], estimate: statistics.Estimate, **style: Any
) -> None:
    colour, dashes = COLOURS[k % len(COLOURS)], _STYLES[k % len(_STYLES)]
    shown = f" {shortened(label, 60)}"  # Matplotlib hides a label that starts with _.
    axes.plot(x, estimate.value, color=colour, linestyle=dashes, markersize=4, label=shown, **style)
    axes.fill_between(x, estimate.low, estimate.high, color=colour, alpha=0.15, linewidth=0)


def _legend_below(figure: Figure, axes: Axes) -> None:
    handles, labels = axes.get_legend_handles_labels()
    fitting = max(1, 130 // (max(map(len, labels)) + 7))
    columns = math.ceil(len(labels) / math.ceil(len(labels) / fitting))
    figure.legend(handles, labels, loc="outside lower center", ncols=columns)


def _places(axes: Axes, values: Sequence[Any]) -> dict[str, float]:
    """Where each value lies on the x axis, by its spelling. This also marks the axis."""
    distinct = {spell(value): value for value in values}
    numeric = all(type(value) in (int, float) and math.isfinite(value) for value in values)
    places: dict[str, Any] = distinct if numeric else {text: k for k, text in enumerate(distinct)}
    if numeric and 0 < 10 * min(values) < max(values):
        axes.set_xscale("log")
    if len(places) <= 12:
        axes.set_xticks([*places.values()], [shortened(t, 100 // len(places)) for t in places])
        axes.xaxis.set_minor_locator(NullLocator())
    return places
