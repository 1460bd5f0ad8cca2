"""The report of a single dam."""

from functools import partial
from typing import Any

from fewstep.reservoir.findings import DamFindings
from fewstep.reservoir.report.dam_figures import rule_curves, storage_yield
from fewstep.reservoir.report.figures import operations
from fewstep.reservoir.report.page import Drawn, report_page


def dam_page(results: DamFindings) -> str:
    works, inputs = results.training.simulator.works, results.inputs
    sizes: dict[str, Any] = {"dead": works.dead, "capacity": works.capacity}
    drawn: Drawn = {
        "operations": partial(operations, **sizes, flow="release", title="Release, without spill"),
        "rule_curves": rule_curves,
        "storage_yield": storage_yield,
    }
    recent = results.rule.context.after(inputs.months.inflow, results.training.first_month)
    return report_page(results, "dam.html", drawn, works=works, recent_inflow=recent)
