"""What an operator should know about a dam's release: what was assumed, and what limits it."""

from collections.abc import Iterator

import numpy as np

from fewstep.reports.page import number as shown
from fewstep.reservoir.operating.asking import (
    not_recommended,
)
from fewstep.reservoir.operating.release_table import ReleaseTable

_WORTH_SAYING = 0.005


def spill_to_come(
    rule: ReleaseTable, month: int, storage: float, latest: float, recent: float
) -> Iterator[str]:
    least, most = rule.decide(month, storage, latest, recent, rule.context.levels[month, -1])
    if most - least > _WORTH_SAYING * most:
        yield (
            f"Release {shown(least, 4)} {rule.unit} whatever the inflow, and more only from "
            f"water that would spill: up to {shown(most, 4)} in a very wet month. The figure "
            f"given is for an inflow of {shown(rule.forecast(month, latest, recent))}: "
            "settle it with --inflow."
        )


def sensitivity(
    rule: ReleaseTable,
    month: int,
    storage: float,
    latest: float,
    assumed: float,
    inflow: float | None,
) -> Iterator[str]:
    """Say how much it matters that the recent mean inflow was assumed."""
    nodes = rule.context.averages[month - 1]
    places = np.arange(len(nodes))
    nearby = np.interp(np.interp(assumed, nodes, places) + np.array([-1, 1]), places, nodes)
    low, high = sorted(rule.decide(month, storage, latest, u, inflow)[1] for u in nearby)
    if high - low > _WORTH_SAYING * high:
        yield (
            "The months before last were taken as usual. Other likely ones would give "
            f"{shown(low)} to {shown(high)}: settle it with --earlier-inflows."
        )


def out_of_range(rule: ReleaseTable, month: int, inflow: float) -> Iterator[str]:
    least, most = rule.context.levels[month, [0, -1]]
    if not least <= inflow <= most:
        yield (
            f"An inflow of {inflow:g} {rule.unit} is outside the rule's range for that month, "
            f"{shown(least)} to {shown(most)}, so the nearer end was used."
        )


def cautions(
    rule: ReleaseTable, month: int, storage: float, release: float, inflow: float | None
) -> Iterator[str]:
    works = rule.works
    if rule.recommended != rule.method:
        yield not_recommended(rule.method, rule.recommended)
    if (limit := works.outlet_limits[month].max()) < works.demand[month]:
        yield f"The outlets pass at most {shown(limit, 4)} {rule.unit}, short of the demand."
    if release > max(storage - works.dead, 0) and not rule.inflow_known:
        yield "That is more than the active storage, so it depends on this month's inflow."
    ceiling, end = works.flood_curve[month], storage - release + (inflow or 0)
    if ceiling < works.capacity and (inflow is None or end > ceiling):
        yield f"Also let go enough to end the month at or below {shown(ceiling)} {rule.unit}."
    if rule.stages and rule.stages.has_curves and inflow is None:
        curve = shown(rule.zones.curve[month])
        yield f"Also let go whatever would end the month above {curve} {rule.unit}."
    if not (works.demand.any() or works.plant.flow.any()):
        yield (
            "Also pass through the turbines any water that would spill. This rule's file "
            "does not describe them: run the study again to have that flow counted."
        )
