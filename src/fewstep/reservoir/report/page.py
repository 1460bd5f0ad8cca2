"""The report, put together."""

from fewstep.reports.figures import inline_svg
from fewstep.reports.page import render
from fewstep.reservoir.evidence import intervals, stress
from fewstep.reservoir.evidence.verdict import TITLES
from fewstep.reservoir.report import figures, tables
from fewstep.reservoir.results import Results


def report_page(results: Results) -> str:
    inputs, summary = results.inputs, results.summary()
    test_months = len(inputs.dates) - inputs.start
    return render(
        "fewstep.reservoir.report",
        "report.html",
        title=results.study.name,
        results=results,
        summary=summary,
        unit=inputs.unit,
        works=results.training.simulator.works,
        tables=tables,
        draw=lambda name: inline_svg(getattr(figures, name)(results)),
        recommended=tables.LABELS[results.verdict.recommended],
        rule_title=TITLES[results.study.rule],
        training_years=round(inputs.start / 12),
        test_years=round(test_months / 12),
        training_mean=12 * inputs.training.inflow.mean(),
        test_mean=12 * inputs.test.inflow.mean(),
        block=intervals.block_years(-(-test_months // 12)),
        resamples=intervals.RESAMPLES,
        synthetic_years=stress.SYNTHETIC_YEARS,
        recent_inflow=results.rule.context.after(inputs.months.inflow, inputs.dates[0].month - 1),
    )
