"""The report, put together."""

from pathlib import Path

import pandas as pd

from fewstep.core.files import FileKind, PathLike, write_text
from fewstep.logs.report import figures
from fewstep.logs.report.findings import MOST_PANELS, Findings
from fewstep.reports.figures import inline_svg
from fewstep.reports.page import render
from fewstep.training.assessment import Assessment

_MARK, _HEAD = '<p id="fewstep-fit"', 8192


def _is_report(path: Path) -> bool:
    with path.open("rb") as file:
        return _MARK.encode() in file.read(_HEAD)


REPORT = FileKind("a report of fewstep fit", _is_report)


def write_report(path: PathLike, assessment: Assessment, findings: Findings | None) -> None:
    columns = assessment.columns
    names = ["state number"] if findings and findings.is_table else columns["observation"]
    labels = figures.Labels(names, columns["action"], assessment.limits)
    stretches = pd.DataFrame(
        findings.evidence.stretches if findings else [],
        columns=["Rows", "Logged", "Logged behaviour in the model", "Policy in the model"],
    )
    page = render(
        "fewstep.logs.report",
        "fit.html",
        title=f"A policy for {', '.join(columns['action'])}",
        it=assessment,
        words=assessment.in_words(),
        findings=findings,
        stretches=stretches if assessment.replayed else stretches.iloc[:, :-1],
        draw=lambda name: inline_svg(getattr(figures, name)(findings, labels)),
        panels=MOST_PANELS,
    )
    write_text(path, page, REPORT)
