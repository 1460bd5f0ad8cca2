"""``fewstep compare``"""

from pathlib import Path
from typing import Annotated

import typer

import fewstep as fs
from fewstep.cli.output import JsonFlag, print_json
from fewstep.cli.studies import Imports, Scheduler, Workers, print_table, running_study
lazy from fewstep.experiments.displays import pooled_table, score_table
lazy from fewstep.experiments.results import Results
lazy from fewstep.reports.page import number

_MOST_ENVIRONMENTS = 20


def compare(
    study: Annotated[Path, typer.Argument(help="A study file, in TOML.")],
    out: Annotated[
        Path | None, typer.Option(help="The folder for results. By default, STUDY-results.")
    ] = None,
    workers: Workers = None,
    engine: Annotated[str, typer.Option(help="auto, threads or processes.")] = "auto",
    scheduler: Scheduler = None,
    imports: Imports = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Discard the runs kept so far.")] = False,
    report: Annotated[bool, typer.Option(help="Draw the figures and report.html.")] = True,
    as_json: JsonFlag = False,
) -> None:
    """Run agents on environments over many seeds, and report. A stopped study goes on."""
    folder = out or Path(f"{study.stem}-results")
    with running_study(folder, imports):
        results = fs.compare(
            study,
            out=folder,
            report=report,
            workers=workers,
            engine=engine,
            scheduler=scheduler,
            fresh=fresh,
            progress=True,
        )
    if not as_json:
        _print_results(results)
        print(f"{results.computed:,} runs made and {results.reused:,} kept from before.")
        print(f"See {folder / ('report.html' if report else 'summary.csv')}")
        return
    print_json(
        {
            "out": str(folder),
            "report": str(folder / "report.html") if report else None,
            "runs": len(results.runs),
            "computed": results.computed,
            "reused": results.reused,
            "failed": results.runs["failed"].sum(),
            "summary": results.summary.to_dict("records"),
            "differences": results.differences().to_dict("records"),
            "pooled": results.pooled.to_dict("records"),
        }
    )


def _print_results(results: Results) -> None:

    gaps = results.differences()
    for label, group in [*results.groups.items()][:_MOST_ENVIRONMENTS]:
        table = score_table(results, group).drop(columns=["Final, mean"], errors="ignore")
        own = gaps[gaps["environment"] == label].set_index("agent")
        if len(own):
            verdicts = own["verdict"] + ", mean difference " + own["difference"].map(number)
            table[f"Against {own['baseline'].iloc[0]}"] = table["Agent"].map(verdicts).fillna("")
        print(label)
        print_table(table)
        print()
    if len(pooled := pooled_table(results)):
        print("Over all environments")
        print_table(pooled)
        print()
