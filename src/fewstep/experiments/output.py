"""A study's output folder."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from fewstep.core.files import PathLike, write_text
from fewstep.experiments.fingerprints import versions
from fewstep.experiments.store import STORE_FILE
from fewstep.reports.folder import claim_folder, owned_by
from fewstep.tables.writing import write_csv

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from fewstep.experiments.results import Results

KIND, REPORT, CLAIMS = "comparison", "report.html", "claims.json"
_TABLES = ("summary", "differences", "runs", "curves", "tuning", "timings")
_FILES = (STORE_FILE, REPORT, CLAIMS, "study.json", *(f"{name}.csv" for name in _TABLES))
_FORMAT = 1


def claim_output(path: PathLike, *extra: str) -> Path:
    return claim_folder(path, KIND, (*_FILES, *extra))


def write_tables(results: "Results", path: PathLike) -> None:
    """Write the tables, and remove the report, claims and figures of any earlier study."""
    folder = claim_output(path)
    ours = owned_by(folder, KIND)
    for file in (folder / REPORT, folder / CLAIMS, *folder.glob("figures/*")):
        if file.relative_to(folder).as_posix() in ours:
            file.unlink(missing_ok=True)
    for name in _TABLES:
        table = results.differences() if name == "differences" else getattr(results, name)
        write_csv(table, folder / f"{name}.csv")
    write_text(folder / "study.json", json.dumps(_provenance(results), indent=1))


def write_figures(drawn: Mapping[str, tuple["Figure", str]], path: PathLike) -> None:
    """Write each figure, which comes with its SVG, as SVG and PDF."""
    from fewstep.reports.figures import save_figure

    folder = claim_output(path, *(f"figures/{n}.{kind}" for n in drawn for kind in ("svg", "pdf")))
    for name, (figure, svg) in drawn.items():
        write_text(folder / "figures" / f"{name}.svg", svg)
        figure.set_layout_engine("none")  # It has been laid out, which is half the cost of saving.
        save_figure(figure, folder / "figures" / f"{name}.pdf")


def _provenance(results: "Results") -> dict[str, object]:
    study = results.study
    return {
        "format": _FORMAT,
        "title": study.title,
        "versions": versions(),
        "seeds": list(study.seeds),
        "tuning_seeds": list(study.tuning_seeds) if results.candidates else [],
        "environments": {
            label: {
                "environment": group[0].cell.place.source.description,
                "protocol": group[0].cell.place.protocol.as_data(),
                "floor": group[0].floor,
                "agents": {s.cell.label: s.cell.description["agent"] for s in group},
            }
            for label, group in results.groups.items()
        },
    }
