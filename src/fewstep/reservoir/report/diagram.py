"""The drawing of a network, in columns from source to sea (after Sugiyama et al., 1981)."""

import textwrap
from collections import Counter, defaultdict
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch
from scipy.optimize import isotonic_regression

from fewstep.reports.figures import COLOURS, drawing
from fewstep.reservoir.findings import NetworkFindings
from fewstep.reservoir.network.layout import SEA
from fewstep.reservoir.network.topology import reached

_BLUE, _RED, _GREEN, _PINK, _ORANGE, _SKY, _DARK, _GREY = COLOURS
_NODES: dict[str, dict[str, Any]] = {
    "Reservoir": {"marker": "^", "color": _BLUE, "markersize": 13},
    "Junction": {"marker": "o", "color": _DARK, "markersize": 6},
    "Demand": {"marker": "s", "color": _RED, "markersize": 8},
    "In-stream demand": {"marker": "s", "color": _GREEN, "markersize": 8},
    "Supply": {"marker": "D", "color": _PINK, "markersize": 7},
    "Sea": {"marker": "o", "color": _SKY, "markersize": 9},
}
_LINES: dict[str, dict[str, Any]] = {"River": {"color": _SKY}, "Link": {"color": _ORANGE}}
_ARROW: dict[str, Any] = {"shrinkA": 8, "shrinkB": 8, "arrowstyle": "-|>", "mutation_scale": 9}
_BACKING = {"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 0.5}
type Node = tuple[str, str]


class _Edge(NamedTuple):
    tail: Node
    head: Node
    kind: str
    flow: float


def diagram(results: NetworkFindings) -> Figure:
    edges = _edges(results)
    places = _places(edges)
    columns, rows = (np.ptp([it[axis] for it in places.values()]) + 1 for axis in (0, 1))
    small, widest = columns > 8, max(edge.flow for edge in edges) or 1.0
    with drawing(height=0.8 + (0.45 if small else 0.62) * rows) as figure:
        axes = figure.subplots()
        for tail, head, kind, flow in edges:
            # A line that skips a column, or runs back, bows so as to miss what lies between.
            span = places[head][0] - places[tail][0]
            style = _ARROW | _LINES.get(kind, {"color": _GREY})
            style["linewidth"] = 0.6 + 2.6 * (flow / widest) ** 0.5
            bow = f"arc3,rad={0 if span == 1 else 0.3 / max(abs(span), 1) ** 0.5}"
            axes.add_patch(
                FancyArrowPatch(places[tail], places[head], connectionstyle=bow, **style)
            )
        for (kind, name), place in places.items():
            axes.plot(*place, **_NODES[kind], zorder=3)
            label = textwrap.fill(
                name * (kind != "Sea"), 12 if small else 20, max_lines=2, placeholder="…"
            )
            text: dict[str, Any] = {"ha": "center", "va": "top", "fontsize": 6 if small else 8}
            axes.annotate(label, place, (0, -8), textcoords="offset points", bbox=_BACKING, **text)
        axes.set(xlim=(-0.5, columns - 0.5))
        axes.set_ylim(rows - 0.2, -0.5)
        axes.set_axis_off()
        kinds = {kind for kind, _ in places} | {edge.kind for edge in edges}
        keys = {kind: look | {"linestyle": ""} for kind, look in _NODES.items()} | _LINES
        handles = [
            Line2D([], [], label=kind, **look) for kind, look in keys.items() if kind in kinds
        ]
        figure.legend(
            handles=handles, loc="outside upper center", ncols=len(handles), markerscale=0.8
        )
    return figure


def _edges(results: NetworkFindings) -> list[_Edge]:
    """Rivers come first. Each river's end is a sea of its own, and a node's supplies are one."""
    study, table = results.study, results.trajectories
    rows = table[table["method"] == results.verdict.recommended].groupby(["kind", "name"])
    flows = rows[["release", "spill", "flow"]].sum().sum(axis=1).to_dict()

    def node(name: str, upstream: str = "") -> Node:
        if name == SEA:
            return "Sea", upstream
        return "Reservoir" if name in study.reservoirs else "Junction", name

    edges = [
        _Edge(node(name), node(it.to, name), "River", flows[node(name)[0].lower(), name])
        for name, it in study.places.items()
        if it.to
    ]
    for name, link in study.named_links.items():
        edges.append(
            _Edge(node(link.from_), node(link.to, link.from_), "Link", flows["link", name])
        )
    for name, demand in study.demands.items():
        kind = "In-stream demand" if demand.in_stream else "Demand"
        flow = flows["demand", name] * (not demand.in_stream)
        edges.append(_Edge(node(demand.at), (kind, name), "", flow))
    for place, count in Counter(it.to for it in study.supplies).items():
        names = [name for name, it in study.named_supplies.items() if it.to == place]
        label = names[0] if count == 1 else f"{count} supplies to {place}"
        edges.append(
            _Edge(("Supply", label), node(place), "", sum(flows["supply", it] for it in names))
        )
    return edges


def _places(edges: list[_Edge]) -> dict[Node, tuple[float, float]]:
    """Each node lies to the right of all that feed it, and about level with its neighbours."""
    forward: list[tuple[Node, Node]] = []
    for edge in edges:
        if edge.tail not in reached([edge.head], forward):
            forward.append((edge.tail, edge.head))
    column = dict.fromkeys((node for pair in forward for node in pair), 0)
    while late := [(tail, head) for tail, head in forward if column[head] <= column[tail]]:
        column |= {head: column[tail] + 1 for tail, head in late}
    for node in sorted(column, key=lambda it: -column[it]):
        # What feeds the network from the side moves up to where it joins.
        column[node] = min(
            (column[head] - 1 for tail, head in forward if tail == node), default=column[node]
        )

    neighbours, layers = defaultdict[Node, list[Node]](list), defaultdict[int, list[Node]](list)
    for tail, head in forward:
        neighbours[tail].append(head)
        neighbours[head].append(tail)
    for node, place in column.items():
        layers[place].append(node)
    row = {node: place - len(it) / 2 for it in layers.values() for place, node in enumerate(it)}
    for layer in [*sorted(layers.items())[::-1], *sorted(layers.items())] * 6:
        wanted = {node: np.mean([row[it] for it in neighbours[node]]) for node in layer[1]}
        order, ranks = sorted(wanted, key=wanted.__getitem__), np.arange(len(wanted))
        row |= dict(
            zip(
                order,
                isotonic_regression([wanted[it] for it in order] - ranks).x + ranks,
                strict=True,
            )
        )
    return {node: (column[node], row[node] - min(row.values())) for node in column}
