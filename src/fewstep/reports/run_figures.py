"""The figure of one run: its learning curve, and maps of its values and its policy."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from fewstep.core.arrays import Floats
from fewstep.reports.figures import COLOURS, drawing

_MOST_DOTS, _MOST_ARROWS, _WINDOWS = 1_000, 900, 25


@dataclass(frozen=True)
class StateMap:
    """Values and greedy actions at ``[row, column]``. NaN marks a place where no step starts."""

    x: Floats
    y: Floats | None
    """None if the states form a line, and then there is one row."""
    x_name: str
    y_name: str
    values: Floats
    actions: Floats
    action_names: Sequence[str]
    moves: Sequence[tuple[int, int]] | None = None
    """On a grid, each action's change of row and column."""
    note: str = ""
    letters: Sequence[tuple[int, int, str]] = ()
    """On a grid, the row, column and letter of each place that is more than floor or wall."""


def run_figure(curve: tuple[Floats, Floats] | None, states: StateMap | None) -> Figure:
    """``curve`` has the step at which each episode ended, and its return."""
    count = (curve is not None) + 2 * (states is not None)
    with drawing(3 + 2.6 * count, 3.3) as figure:
        panels = list(figure.subplots(1, count, squeeze=False)[0])
        if curve is not None:
            _draw_curve(panels.pop(0), *curve)
        if states is not None:
            (_draw_lines if states.y is None else _draw_maps)(panels[0], panels[1], states)
            if states.note:
                figure.supxlabel(states.note, fontsize="small", x=0.99, ha="right")
    return figure


def _draw_curve(axes: Axes, steps: Floats, returns: Floats) -> None:
    axes.set(title="Training episodes", xlabel="steps", ylabel="return")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    if len(returns) == 0:
        axes.text(0.5, 0.5, "No episode has ended yet", ha="center", transform=axes.transAxes)
        axes.set(xticks=[], yticks=[])
        return
    shown = slice(None, None, -(-len(returns) // _MOST_DOTS))
    axes.plot(steps[shown], returns[shown], ".", markersize=3, alpha=0.35, color=COLOURS[5])
    window = max(1, len(returns) // _WINDOWS)
    total, end = np.concatenate([[0], np.cumsum(returns)]), np.arange(1, len(returns) + 1)
    start = np.maximum(end - window, 0)
    smooth = (total[end] - total[start]) / (end - start)
    axes.plot(steps[shown], smooth[shown], color=COLOURS[0])
    if window > 1:
        axes.set_title(f"Training episodes, and means of {window:,}")


def _draw_lines(left: Axes, right: Axes, states: StateMap) -> None:
    left.plot(states.x, states.values[0], ".", markersize=4)
    left.set(title="Estimated value", xlabel=states.x_name)
    right.plot(states.x, states.actions[0], ".", markersize=4)
    right.set(title="Greedy action", xlabel=states.x_name)
    for axes in (left, right):
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=states.x.dtype.kind == "i"))
    right.set_yticks(*_action_ticks(states.action_names))


def _draw_maps(left: Axes, right: Axes, states: StateMap) -> None:
    count = len(states.action_names)
    _paint(
        left, states, states.values, "Estimated value", matplotlib.colormaps["viridis"], key=True
    )
    if states.moves is not None and states.actions.size <= _MOST_ARROWS:
        _paint(right, states, 0 * states.actions, "Greedy action", ListedColormap(["#f4f6f8"]))
        row, column = np.nonzero(~np.isnan(states.actions))
        down, across = np.array(states.moves)[states.actions[row, column].astype(int)].T
        size = {"scale_units": "width", "scale": 1.5 * max(states.actions.shape)}
        right.quiver(column, row, across, -down, pivot="mid", **size)  # Rows count downward.
        for at_row, at_column, letter in states.letters:
            left.text(at_column, at_row, letter, color="white", ha="center", va="center_baseline")
        return
    colours = ListedColormap(COLOURS[:count]) if count <= 6 else matplotlib.colormaps["cividis"]
    limits = {"vmin": -0.5, "vmax": count - 0.5}
    key = _paint(right, states, states.actions, "Greedy action", colours, key=True, **limits)
    ticks, names = _action_ticks(states.action_names)
    key.set_ticks(ticks, labels=names)


def _paint(
    axes: Axes,
    states: StateMap,
    cells: Floats,
    title: str,
    colours: Any,
    key: bool = False,
    **limits: Any,
) -> Any:
    assert states.y is not None
    image = axes.imshow(
        cells,
        cmap=colours.with_extremes(bad="#8a95a1"),
        extent=(*_edges(states.x), *_edges(states.y)),
        origin="lower",
        aspect="auto",
        interpolation="none",
        **limits,
    )
    axes.set(title=title, xlabel=states.x_name, ylabel=states.y_name)
    axes.grid(False)
    if states.moves is not None:
        axes.invert_yaxis()
    for axis, places in ((axes.xaxis, states.x), (axes.yaxis, states.y)):
        axis.set_major_locator(MaxNLocator(5, integer=places.dtype.kind == "i"))
    return axes.figure.colorbar(image, ax=axes) if key else None


def _edges(centres: Floats) -> tuple[float, float]:
    half = (centres[1] - centres[0]) / 2 if len(centres) > 1 else 0.5
    return centres[0] - half, centres[-1] + half


def _action_ticks(names: Sequence[str]) -> tuple[list[int], list[str]]:
    ticks = list(range(0, len(names), -(-len(names) // 12)))
    return ticks, [names[tick] for tick in ticks]
