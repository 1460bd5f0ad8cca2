"""The figures of a fit's report."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from fewstep.logs.report.findings import MOST_PANELS, Findings
from fewstep.reports.figures import COLOURS, drawing

_POLICY, _UNCOVERED, _MODELLED, _LOGGED = COLOURS[0], COLOURS[1], COLOURS[4], COLOURS[7]


class Labels(NamedTuple):
    readings: list[str]
    actions: list[str]
    limits: dict[str, list[float | None]]


def back_test(findings: Findings, labels: Labels) -> Figure:
    return _traces(findings, labels, "modelled", "Logged behaviour in the model", _MODELLED)


def replay(findings: Findings, labels: Labels) -> Figure:
    return _traces(findings, labels, "policy", "Policy in the model", _POLICY)


def coverage(findings: Findings, labels: Labels) -> Figure:
    _, logged, steps, covered, _ = findings.evidence
    clouds = {
        "Logged": (logged, _LOGGED),
        "Policy, covered": (steps[covered], _POLICY),
        "Policy, not covered": (steps[~covered], _UNCOVERED),
    }
    with drawing(height=_height(labels)) as figure:
        for axes, reading, action in _panels(figure, labels):
            for label, (points, colour) in clouds.items():
                pairs = points[:, reading], points[:, len(labels.readings) + action]
                axes.plot(*pairs, ".", ms=3, alpha=0.5, color=colour, label=label, rasterized=True)
        _legend(figure, markerscale=4)
    return figure


def policy(findings: Findings, labels: Labels) -> Figure:
    with drawing(height=_height(labels)) as figure:
        for axes, reading, action in _panels(figure, labels):
            values, actions = findings.slices[reading]
            style = "o" if findings.is_table else "-"
            axes.plot(values, actions[:, action], style, ms=3, color=_POLICY)
    return figure


def _traces(findings: Findings, labels: Labels, field: str, label: str, colour: str) -> Figure:
    assert findings.evidence.traces is not None
    traces, names = findings.evidence.traces, labels.readings + labels.actions
    shown = [*range(len(labels.readings))[:MOST_PANELS], *range(len(labels.readings), len(names))]
    with drawing(height=0.8 + 1.25 * len(shown)) as figure:
        for axes, at in zip(figure.subplots(len(shown), sharex=True), shown, strict=True):
            axes.plot(traces.logged[:, at], color=_LOGGED, label="Logged")
            axes.plot(getattr(traces, field)[:, at], color=colour, label=label, lw=1.1)
            axes.set_title(_short(names[at], 90))
            for limit in labels.limits.get(names[at], ()):
                if limit is not None:
                    axes.axhline(limit, color=_UNCOVERED, ls="--", lw=1)
        axes.set_xlabel(f"Steps from line {traces.first_line:,}")
        _legend(figure)
    return figure


def _panels(figure: Figure, labels: Labels) -> list[tuple[Any, int, int]]:
    """Axes with a reading across and an action up, for each pair."""
    rows, columns = _grid(labels)
    grid = figure.subplots(len(labels.actions) * rows, columns, squeeze=False, sharey="row")
    panels = []
    for (action, reading), axes in np.ndenumerate(grid.reshape(len(labels.actions), -1)):
        if reading >= len(labels.readings):
            axes.remove()
            continue
        axes.set_xlabel(_short(labels.readings[reading], 40))
        axes.set_ylabel("" if reading % columns else _short(labels.actions[action], 30))
        for limit in labels.limits.get(labels.readings[reading], ()):
            if limit is not None:
                axes.axvline(limit, color=_UNCOVERED, ls="--", lw=1)
        panels.append((axes, reading, action))
    return panels


def _grid(labels: Labels) -> tuple[int, int]:
    count = min(len(labels.readings), MOST_PANELS)
    rows = 1 if count <= 3 else 2
    return rows, -(-count // rows)


def _height(labels: Labels) -> float:
    return 0.6 + 2.4 * _grid(labels)[0] * len(labels.actions)


def _legend(figure: Figure, **style: Any) -> None:
    handles = figure.axes[0].get_legend_handles_labels()
    figure.legend(*handles, loc="outside upper right", ncols=3, **style)


def _short(name: str, width: int) -> str:
    return name if len(name) <= width else f"{name[: width - 1]}…"
