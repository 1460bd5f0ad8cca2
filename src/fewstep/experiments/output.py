"""Results on disk: the files of a study's folder."""

import itertools
from collections.abc import Iterable, Iterator

lazy from matplotlib.figure import Figure

from fewstep.core.descriptions import strict_json
from fewstep.core.files import PathLike
from fewstep.experiments.fingerprints import versions
from fewstep.experiments.layout import KIND, TABLES
from fewstep.experiments.results import Results
from fewstep.reports.folder import write_folder
from fewstep.tables.writing import csv_text
lazy from fewstep.experiments.gallery import gallery
lazy from fewstep.experiments.report import report_files

_FORMAT = 1


class Comparison(Results):
    """Results that can be drawn and saved. Matplotlib is loaded only when they are drawn."""

    def figures(self) -> dict[str, Figure]:
        """The report's figures, by file name."""

        return {plate.name: plate.figure for plates in gallery(self).values() for plate in plates}

    def save(self, folder: PathLike, *, report: bool = True) -> None:
        """Write the tables as CSV and, with ``report``, the figures and ``report.html``."""
        write_results(self, folder, self._report() if report else ())

    def _report(self) -> Iterator[tuple[str, str | bytes]]:

        return report_files(self, gallery(self))


def write_results(
    results: Results, folder: PathLike, others: Iterable[tuple[str, str | bytes]]
) -> None:
    """Put the tables and the ``others`` in the place of any earlier study's files."""
    write_folder(folder, KIND, itertools.chain(_tables(results), others))


def _tables(results: Results) -> Iterator[tuple[str, str]]:
    for name in TABLES:
        table = results.differences() if name == "differences" else getattr(results, name)
        yield f"{name}.csv", csv_text(table)
    yield "study.json", strict_json(_provenance(results), indent=1)


def _provenance(results: Results) -> dict[str, object]:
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
