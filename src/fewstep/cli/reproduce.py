"""``fewstep reproduce``"""

from pathlib import Path
from typing import Annotated

import typer

from fewstep.cli.output import JsonFlag, print_json, print_rows
from fewstep.cli.studies import Scheduler, Workers, running_study
lazy from fewstep.experiments.reproductions import reproducing


def reproduce(
    paper: Annotated[str, typer.Argument(help="actor-critic or opposition.")],
    out: Annotated[
        Path | None, typer.Option(help="The folder for results. By default, PAPER-results.")
    ] = None,
    seeds: Annotated[int | None, typer.Option(help="Runs of each agent. By default, 20.")] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    as_json: JsonFlag = False,
) -> None:
    """Run a paper's experiments, and give each of its claims a verdict."""

    folder = out or Path(f"{paper}-results")
    with running_study(folder):
        claims = reproducing.reproduce(
            paper, out=folder, seeds=seeds, workers=workers, scheduler=scheduler, progress=True
        ).claims
    report = folder / "report.html"
    if as_json:
        print_json({"paper": paper, "report": str(report), "claims": [c.as_data() for c in claims]})
        return
    print_rows({f"{k}. {c.verdict}": f"{c.text} {c.tally}" for k, c in enumerate(claims, start=1)})
    print(f"\nSee {report}")
