"""The report, put together."""

from collections.abc import Callable, Mapping
from typing import Any

from matplotlib.figure import Figure

from fewstep.reports.figures import inline_svg
from fewstep.reports.page import render
from fewstep.reservoir.evidence import intervals
from fewstep.reservoir.evidence.case import title
from fewstep.reservoir.findings import Findings
from fewstep.reservoir.report import figures, tables
from fewstep.reservoir.seasons import SEASONS, noun
from fewstep.reservoir.simulator import yearly_inflow

type Drawn = Mapping[str, Callable[..., Figure]]


def report_page(results: Findings, template: str, drawn: Drawn, **context: Any) -> str:
    """``template`` extends report.html, and has the figures ``drawn`` beside the common ones."""
    inputs, summary = results.inputs, results.summary()
    per_month = inputs.calendar.per_year / SEASONS
    test_months = round((len(inputs.dates) - inputs.start) / per_month)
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
        draw=lambda name, *more: inline_svg(
            (drawn.get(name) or getattr(figures, name))(results, *more)
        ),
        step=noun(results.study.step),
        title_of=title,
        recommended=tables.label(results.verdict.recommended),
        rule_title=title(results.rule.method),
        training_span=_span(round(inputs.start / per_month)),
        test_span=_span(test_months),
        has_intervals=results.comparisons["low"].notna().any(),
        fewest_years=intervals.FEWEST_YEARS,
        training_mean=yearly_inflow(inputs.training),
        test_mean=yearly_inflow(inputs.test, inputs.calendar),
        block=intervals.block_years(-(-test_months // SEASONS)),
        resamples=intervals.RESAMPLES,
        **context,
    )


def _span(months: int) -> str:
    counts = zip(divmod(months, SEASONS), ("year", "month"), strict=True)
    return " and ".join(f"{count} {word}{'s' * (count > 1)}" for count, word in counts if count)
