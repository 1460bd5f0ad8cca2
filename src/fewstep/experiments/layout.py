"""The names in a study's folder, which are checked before any run is made."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from fewstep.core.files import PathLike
from fewstep.experiments.cells import Cell
from fewstep.reports.folder import check_folder

KIND, REPORT = "comparison", "report.html"
TABLES = ("summary", "differences", "pooled", "runs", "curves", "tuning", "timings")
DRAWN_ENVIRONMENTS = 8


def check_output(out: PathLike | None, others: Iterable[str]) -> Path | None:
    """Refuse a folder that cannot take the tables, or files that match the glob ``others``."""
    tables = ("study.json", *(f"{name}.csv" for name in TABLES))
    return None if out is None else check_folder(out, KIND, (*tables, *others))


def report_names(cells: Sequence[Cell]) -> list[str]:
    """Globs for the report on ``cells``, since some figures depend on how the runs turn out."""
    labels = [*dict.fromkeys(cell.place.label for cell in cells)][:DRAWN_ENVIRONMENTS]
    starts = ["across-?", *(figure_prefix(k, label) for k, label in enumerate(labels, start=1))]
    return [REPORT, *(f"figures/{start}-*.{kind}" for start in starts for kind in ("svg", "pdf"))]


def figure_prefix(number: int, environment: str) -> str:
    return f"{number}-{slug(environment)}"


def slug(text: str) -> str:
    """Safe as part of a file's name on any system."""
    return "-".join(re.findall(r"[a-z0-9]+", text.lower().removeprefix("fewstep/")))[:40]
