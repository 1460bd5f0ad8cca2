"""A study's page."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from fewstep.experiments.cells import spell
from fewstep.experiments.displays import (
    MOST_ROWS,
    paired_table,
    pooled_table,
    score_table,
    unbroken,
)
from fewstep.experiments.fingerprints import versions
from fewstep.experiments.gallery import Gallery
from fewstep.experiments.layout import REPORT
from fewstep.experiments.protocol import MEASURES, METRICS
from fewstep.experiments.results import Results
from fewstep.experiments.scores import Scores, ranked
from fewstep.experiments.statistics import FEWEST_SEEDS
from fewstep.reports.figures import encode, inline_svg
from fewstep.reports.page import render
from fewstep.training.evaluation.scoring import LONGEST_UNLIMITED

_SECTIONS = 50


def report_files(
    results: Results, plates: Gallery, template: str = "study.html", **extra: Any
) -> Iterator[tuple[str, str | bytes]]:
    """The name and the content of each figure, as SVG and as PDF, and of the page."""
    pictures: dict[str, list[tuple[str, str]]] = {label: [] for label in plates}
    for label, own in plates.items():
        for name, figure, caption in own:
            pictures[label].append((svg := inline_svg(figure), caption))
            yield f"figures/{name}.svg", svg
            figure.set_layout_engine("none")  # It has been laid out, which is half the cost.
            yield f"figures/{name}.pdf", encode(figure, "pdf")
    gaps = results.differences()
    sections = [
        _section(results, group, gaps[gaps["environment"] == label])
        for label, group in [*results.groups.items()][:_SECTIONS]
    ]
    page = render(
        "fewstep.experiments",
        template,
        title=results.study.title,
        results=results,
        sections=sections,
        pictures=pictures,
        pooled=unbroken(pooled_table(results)),
        failed=sum(int(scores.failed.sum()) for scores in results.scores),
        count=len(results.study.seeds),
        fewest_seeds=FEWEST_SEEDS,
        seeds=_spelled_seeds(results.study.seeds),
        tuning_seeds=_spelled_seeds(results.study.tuning_seeds),
        versions=versions(),
        **extra,
    )
    yield REPORT, page


def _section(results: Results, group: Sequence[Scores], gaps: pd.DataFrame) -> dict[str, Any]:
    best, place = ranked(group)[:MOST_ROWS], group[0].cell.place
    labels = [scores.cell.label for scores in best]
    paired = gaps.set_index("agent").reindex(labels).dropna(subset="verdict")
    return {
        "place": place,
        "agents": len(group),
        "floor": group[0].floor,
        "cut_off": _cut_off(group),
        "metric": METRICS[place.protocol.metric],
        "measure": MEASURES[place.protocol.rank_by],
        "table": unbroken(score_table(results, group)),
        "baseline": paired["baseline"].iloc[0] if len(paired) else None,
        "paired": paired_table(paired),
        "failures": [
            (scores.cell.label, next(record.failure for record in scores.records if record.failure))
            for scores in group
            if scores.failed.any()
        ][:5],
        "settings": [(s.cell.label, spell(s.cell.description["agent"])) for s in best],
        "environment": spell(place.source.description),
    }


def _cut_off(group: Sequence[Scores]) -> int | None:
    """The length at which test episodes were stopped, other than by the environment, if any."""
    limit = group[0].cell.place.protocol.test_steps or LONGEST_UNLIMITED
    return limit if any((scores.column("length") == limit).any() for scores in group) else None


def _spelled_seeds(seeds: Sequence[int]) -> str:
    if len(seeds) > 2 and [*seeds] == [*range(seeds[0], seeds[0] + len(seeds))]:
        return f"{seeds[0]:,} to {seeds[-1]:,}"
    return ", ".join(map(str, seeds[:20])) + (" and more" if seeds[20:] else "")
