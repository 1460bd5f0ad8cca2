"""``fewstep reservoir study``."""

import sys
import textwrap
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from fewstep.cli import reservoir_inflow as reading
from fewstep.cli.output import JsonFlag, print_json
from fewstep.core.errors import SettingError

if TYPE_CHECKING:
    from fewstep.reservoir.results import Results

Text = reading.Text


def study(
    out: Annotated[Path, Option(help="The folder for the report, the rule and the trajectories.")],
    file: Annotated[Path | None, Argument(help="A study file. Options override it.")] = None,
    inflow: Annotated[Path | None, Option(help="The inflow record.")] = None,
    unit: Annotated[Text, Option(help="Its unit: a volume per row, or a rate.")] = None,
    capacity: Annotated[
        Text, Option(help="A volume; a bare number is in the inflow's unit.")
    ] = None,
    demand: Annotated[
        Text, Option(help="A volume a month or a rate; or twelve, with commas.")
    ] = None,
    test_from: Annotated[
        Text, Option(metavar="YYYY-MM", help="The first held-out month. By default the last 30%.")
    ] = None,
    inflow_known: Annotated[
        bool | None,
        Option(
            "--inflow-known/--inflow-unknown",
            help="Whether a month's inflow is known as its release is chosen (default: not).",
        ),
    ] = None,
    use_spill: Annotated[
        bool | None,
        Option(
            "--use-spill/--lose-spill",
            help="Whether water that would spill first meets the demand (default: it does).",
        ),
    ] = None,
    learner: Annotated[
        Text, Option(help="For one dam: replay (the default), or an agent such as q-learning.")
    ] = None,
    rule: Annotated[
        Text,
        Option(
            help="The rule to write: recommended (the default), learned, stages, sop or another."
        ),
    ] = None,
    step: reading.Step = None,
    tradeoffs: Annotated[
        bool | None, Option("--tradeoffs", help="Trace supply against hydropower and river flow.")
    ] = None,
    point: Annotated[
        int | None, Option(help="Take this point of the trade-off as the rule.")
    ] = None,
    reliability: Annotated[
        Text, Option(help="State the yield at this share (default: 0.95).")
    ] = None,
    seed: Annotated[
        int | None, Option(help="Seeds the fitting, the intervals and the stress test.")
    ] = None,
    to: Annotated[Text, Option(help="The volume unit of bare numbers and of the results.")] = None,
    column: reading.Column = None,
    sheet: reading.Sheet = None,
    where: reading.Where = None,
    start: reading.From = None,
    until: reading.Until = None,
    fill: reading.Fill = None,
    missing: reading.Missing = None,
    negatives: reading.Negatives = None,
    duplicates: reading.Duplicates = None,
    date_order: reading.DateOrder = None,
    decimal: reading.Decimal = None,
    first_month: reading.FirstMonth = None,
    as_json: JsonFlag = False,
) -> None:
    """Learn a release rule, test it against its rivals on held-out years, and write a report."""
    options = {name: value for name, value in locals().items() if value is not None}
    required = {"--inflow": inflow, "--capacity": capacity, "--demand": demand}
    if file is None and (missing := [name for name, value in required.items() if value is None]):
        raise SettingError(f"Give a study file, or else {' and '.join(missing)}.")

    from fewstep.core.jit import on_compile
    from fewstep.reservoir.records import Options
    from fewstep.reservoir.results import check_output
    from fewstep.reservoir.study import Study
    from fewstep.reservoir.units import split_quantities

    def given(*names: str) -> dict[str, Any]:
        return {name: options[name] for name in names if name in options}

    settings = given("test_from", "inflow_known", "learner", "rule", "seed")
    settings |= given("step", "tradeoffs", "point", "reliability")
    settings["inflow"] = given("unit", *Options.__annotations__)
    if inflow is not None:
        settings["inflow"]["file"] = inflow
    settings["dam"] = given("capacity", "demand", "use_spill")
    if demand is not None and demand.count(",") > 2:
        settings["dam"]["demand"] = split_quantities(demand)
    if file is None:
        chosen = Study(name=f"Reservoir study: {Path(str(inflow)).stem}", **settings)
    else:
        chosen = Study.from_file(
            file, **{key: value for key, value in settings.items() if value != {}}
        )
    check_output(out)
    announce = cache(lambda: print("Compiling, on this first run only...", file=sys.stderr))
    with on_compile(announce):
        results = chosen.run()
    report = results.write(out)
    if as_json:
        print_json(results.summary() | {"report": str(report)})
    else:
        _show(results, report)


def _show(results: Results, report: Path) -> None:
    from fewstep.reports.page import number
    from fewstep.reservoir.report.tables import headline, tradeoffs
    from fewstep.reservoir.seasons import noun

    verdict, dates = results.verdict, results.inputs.dates[results.inputs.start :]
    print(
        f"Held-out {noun(results.study.step)}s {dates[0]} to {dates[-1]}; "
        f"volumes in {results.inputs.unit}.\n"
    )
    table = headline(results).iloc[:, :-2].set_index("Method").rename_axis(None)
    print(table.map(number).to_string(), end="\n\n")
    if results.tradeoffs is not None:
        print(tradeoffs(results).map(number).to_string(index=False), end="\n\n")
    print(textwrap.fill(f"{verdict.headline} {verdict.gain} {verdict.reason}", 100))
    more = filter(None, [verdict.stages_cost, verdict.forecast_worth])
    for line in (*more, *verdict.findings, *verdict.cautions, *results.inputs.notes):
        print(textwrap.fill(line, 100, initial_indent="- ", subsequent_indent="  "))
    print(f"\nReport: {report}")
