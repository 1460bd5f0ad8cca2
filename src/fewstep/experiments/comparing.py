"""Running a whole study."""

import itertools
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fewstep.core.errors import SettingError
from fewstep.core.files import PathLike
from fewstep.experiments.cells import Cell, plan
from fewstep.experiments.layout import check_output, report_names
from fewstep.experiments.runner import runner_for
from fewstep.experiments.scores import ranked, scored
from fewstep.experiments.store import close_study
from fewstep.experiments.study import Study
lazy from fewstep.experiments.output import Comparison


def compare(
    study: PathLike | Mapping[str, Any] | None = None,
    *,
    out: PathLike | None = None,
    report: bool = True,
    workers: int | None = None,
    engine: str = "auto",
    scheduler: Any = None,
    fresh: bool = False,
    progress: bool = False,
    **settings: Any,
) -> Comparison:
    """Run every agent on every environment from every seed.

    ``study`` is a TOML file or a mapping with the same keys, which may also be given, or changed,
    as keywords: ``compare(environments=["Taxi-v4"], agents=["sarsa", "auto"], steps=20_000)``.

    The folder ``out`` keeps each run as it ends, and a later call makes only the runs that are
    missing, unless it is ``fresh``. The tables and the ``report`` go there too. By default
    there are as many ``workers`` as cores; ``scheduler`` is a Dask cluster's address or client.
    """
    if isinstance(study, str | os.PathLike):
        asked = Study.read(study, **settings)
    elif isinstance(study, Mapping | None):
        asked = Study.of({**(study or {}), **settings})
    else:
        raise SettingError("Give a study file, or environments=[...] and agents=[...].")
    choices = plan(asked)
    folder = check_output(out, report_names([cells[0] for cells in choices]) if report else ())
    options = {"engine": engine, "workers": workers, "scheduler": scheduler, "fresh": fresh}
    results = run_study(asked, choices, folder, progress=progress, **options)
    if folder is not None:
        results.save(folder, report=report)
        close_study(folder)
    return results


def run_study(
    study: Study, choices: Sequence[Sequence[Cell]], folder: Path | None, **options: Any
) -> Comparison:
    """Tune where a cell has several candidates, then run every cell. ``folder`` keeps the runs."""
    cells, runs = [*itertools.chain(*choices)], len(choices) * len(study.seeds)
    with runner_for(cells, runs, folder, **options) as runner:
        finish = Comparison  # Its libraries load now, while the workers' processes are starting.
        tried = [cell for cells in choices if len(cells) > 1 for cell in cells]
        candidates = []
        if tried:
            candidates = scored(tried, runner.records(tried, study.tuning_seeds, "Tuning"))
        remaining = iter(candidates)
        chosen = [
            ranked([*itertools.islice(remaining, len(cells))])[0].cell if cells[1:] else cells[0]
            for cells in choices
        ]
        scores = scored(chosen, runner.records(chosen, study.seeds, "Running"))
    return finish(study, scores, candidates, runner.tally.computed, runner.tally.reused)
