"""The report, put together."""

from collections.abc import Callable, Mapping
from typing import Any

from matplotlib.figure import Figure

from fewstep.reports.figures import inline_svg
from fewstep.reports.page import render
from fewstep.reservoir.evidence import intervals
from fewstep.reservoir.evidence.verdict import TITLES
from fewstep.reservoir.findings import Findings
from fewstep.reservoir.report import figures, tables
from fewstep.reservoir.seasons import SEASONS
from fewstep.reservoir.simulator import yearly_inflow

type Drawn = Mapping[str, Callable[[Any], Figure]]


def report_page(results: Findings, template: str, drawn: Drawn, **context: Any) -> str:
    """``template`` extends report.html, and has the figures ``drawn`` beside the common ones."""
    inputs, summary = results.inputs, results.summary()
    test_months = len(inputs.dates) - inputs.start
    return render(
        "fewstep.reservoir.report",
        template,
        title=results.study.name,
        results=results,
        summary=summary,
        unit=inputs.unit,
        supplies=results.yearly_demand > 0,
        objective=results.study.objective,
        tables=tables,
        draw=lambda name: inline_svg((drawn.get(name) or getattr(figures, name))(results)),
        recommended=tables.LABELS[results.verdict.recommended],
        rule_title=TITLES[results.rule.method],
        training_span=_span(inputs.start),
        test_span=_span(test_months),
        has_intervals=results.comparisons["low"].notna().any(),
        fewest_years=intervals.FEWEST_YEARS,
        training_mean=yearly_inflow(inputs.training),
        test_mean=yearly_inflow(inputs.test),
        block=intervals.block_years(-(-test_months // SEASONS)),
        resamples=intervals.RESAMPLES,
        **context,
    )


def _span(months: int) -> str:
    counts = zip(divmod(months, SEASONS), ("year", "month"), strict=True)
    return " and ".join(f"{count} {word}{'s' * (count > 1)}" for count, word in counts if count)
