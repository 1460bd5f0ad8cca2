"""Which figures a study gets."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from fewstep.core.arrays import Floats
from fewstep.experiments import statistics
from fewstep.experiments.cells import spell, spell_all
from fewstep.experiments.figures import (
    Points,
    View,
    curves_figure,
    ranking_figure,
    sensitivity_figure,
    trials_figure,
)
from fewstep.experiments.layout import DRAWN_ENVIRONMENTS, figure_prefix, slug
from fewstep.experiments.protocol import MEASURES, METRICS
from fewstep.experiments.results import Results
from fewstep.experiments.scores import Scores, measured, ranked
from fewstep.experiments.study import Study
from fewstep.reports.run_figures import run_figure
from fewstep.training.evaluation.plotting import state_map

_PANELS, _LINES, _ROWS, _SETTINGS = 6, 8, 30, 4


class Plate(NamedTuple):
    name: str
    figure: Figure
    caption: str


Gallery = Mapping[str, Sequence[Plate]]
"""Plates by the environment that they show, or under "" if they span several."""


def gallery(results: Results) -> Gallery:
    plates = {"": [*_across_environments(results)]}
    for number, (label, group) in enumerate(
        [*results.groups.items()][:DRAWN_ENVIRONMENTS], start=1
    ):
        tried = [scores for scores in results.candidates if scores.cell.place.label == label]
        own = [
            _curves(group),
            *_ranking(group),
            *_sensitivities(group, lambda scores: scores.cell.swept, "sensitivity"),
            *_tuning(tried, results.study),
            *_maps(results, group),
        ]
        plates[label] = [p._replace(name=f"{figure_prefix(number, label)}-{p.name}") for p in own]
    return plates


def _best(group: Sequence[Scores], most: int) -> list[Scores]:
    """The best few, in the study's order."""
    kept = {id(scores) for scores in ranked(group)[:most]}
    return [scores for scores in group if id(scores) in kept]


def _curves(group: Sequence[Scores]) -> Plate:
    families: dict[str, list[Scores]] = {}
    for scores in group:
        families.setdefault(scores.cell.family, []).append(scores)
    panels = {group[0].cell.place.label: {s.cell.label: s for s in _best(group, _LINES)}}
    if len(group) > _LINES and 1 < len(families) <= _PANELS:
        panels = {
            family: {spell_all(s.cell.swept) or family: s for s in _best(members, _LINES)}
            for family, members in families.items()
        }
    shown, protocol = sum(map(len, panels.values())), group[0].cell.place.protocol
    caption = f"The interquartile mean of the {METRICS[protocol.metric]}."
    if shown < len(group):
        caption += f" The best {shown} of {len(group):,} agents are drawn."
    if protocol.threshold is not None:
        caption += " The thin dashed line is the threshold."
    view = View(METRICS[protocol.metric], level=protocol.threshold)
    return Plate(
        "curves", curves_figure(panels, view, columns=2 if len(panels) == 4 else 3), caption
    )


def _ranking(group: Sequence[Scores]) -> Iterator[Plate]:
    if len(group) < 2:
        return
    best, measure = ranked(group)[:_ROWS], group[0].cell.place.protocol.rank_by
    name, estimator = {
        "final": ("interquartile mean", statistics.interquartile_mean),
        "average": ("mean", statistics.mean),
        "steps_to_threshold": ("median", statistics.median),
    }[measure]
    estimate = estimator(np.array([getattr(scores, measure) for scores in best]))
    order = np.argsort(estimate.value * (1 if name == "median" else -1), kind="stable")
    labels = [
        s.cell.label + (f" ({s.failed.sum()} failed)" if s.failed.any() else "") for s in best
    ]
    estimate = statistics.Estimate(*(part[order] for part in estimate))
    figure = ranking_figure([labels[k] for k in order], estimate, MEASURES[measure])
    some = f", for the best {len(best)} agents" if len(best) < len(group) else ""
    yield Plate("ranking", figure, f"The {name} of the {MEASURES[measure]}{some}.")


def _sensitivities(
    group: Sequence[Scores], varied: Callable[[Scores], Mapping[str, Any]], kind: str
) -> Iterator[Plate]:
    settings = {setting: None for scores in group for setting in varied(scores)}
    for number, setting in enumerate([*settings][:_SETTINGS], start=1):
        measure = group[0].cell.place.protocol.rank_by
        rows = [
            (scores.cell, samples)
            for scores, samples in zip(group, measured(group, measure), strict=True)
            if setting in varied(scores)
        ]
        others = [
            spell_all({k: v for k, v in {**cell.swept, **cell.tuned}.items() if k != setting})
            for cell, _ in rows
        ]
        labels = [
            f"{c.family} ({o})" if o else c.family for (c, _), o in zip(rows, others, strict=True)
        ]
        caption = f"The mean {MEASURES[measure]} for each value of {setting}"
        if len(set(labels)) > _LINES and any(others):
            labels, caption = [c.family for c, _ in rows], f"{caption}, over the other settings"
        lines = _lines(labels, [(cell.given[setting], samples) for cell, samples in rows])
        figure = sensitivity_figure({group[0].cell.place.label: lines}, setting, MEASURES[measure])
        caption += ", on the tuning seeds." if kind == "tuning" else "."
        yield Plate(f"{kind}-{number}-{slug(setting)}", figure, caption)


def _tuning(tried: Sequence[Scores], study: Study) -> Iterator[Plate]:
    """A study tunes over a grid, but a search does not."""
    if not tried or any(entry.tune for entry in study.agents):
        yield from _sensitivities(tried, lambda scores: scores.cell.tuned, "tuning")
        return
    measure = tried[0].cell.place.protocol.rank_by
    rows = [*zip(tried, measured(tried, measure), strict=True)]
    for number, setting in enumerate(tried[0].cell.tuned, start=1):
        points = [(scores.cell.tuned[setting], samples) for scores, samples in rows]
        figure = trials_figure(points, setting, MEASURES[measure])
        caption = f"Each trial's mean on the tuning seeds, by its {setting}."
        yield Plate(f"tuning-{number}-{slug(setting)}", figure, caption)


def _lines(labels: Sequence[str], points: Points) -> dict[str, Points]:
    """Points that share a label and a value are averaged, seed by seed."""
    piles: dict[str, dict[str, list[tuple[Any, Floats]]]] = {}
    for label, point in zip(labels, points, strict=True):
        piles.setdefault(label, {}).setdefault(spell(point[0]), []).append(point)
    return {
        label: [(pile[0][0], np.mean([row for _, row in pile], axis=0)) for pile in line.values()]
        for label, line in [*piles.items()][:_LINES]
    }


def _across_environments(results: Results) -> Iterator[Plate]:
    """For each environment with one swept option, how the agents fare as it changes."""
    families: dict[str, list[list[Scores]]] = {}
    for group in results.groups.values():
        if len(group[0].cell.place.swept) == 1:
            families.setdefault(group[0].cell.place.family, []).append(group)
    for number, (family, groups) in enumerate([*families.items()][:_SETTINGS], start=1):
        (option,), measure = groups[0][0].cell.place.swept, groups[0][0].cell.place.protocol.rank_by
        points = [
            (scores.cell.place.swept[option], samples)
            for group in groups
            for scores, samples in zip(group, measured(group, measure), strict=True)
        ]
        lines = _lines([scores.cell.label for group in groups for scores in group], points)
        figure = sensitivity_figure({family: lines}, option, MEASURES[measure])
        some = f", for the first {_LINES} agents" if len(groups[0]) > _LINES else ""
        caption = f"The mean {MEASURES[measure]} for each value of {option}{some}."
        yield Plate(f"across-{number}-{slug(option)}", figure, caption)


def _maps(results: Results, group: Sequence[Scores]) -> Iterator[Plate]:
    """These take one more run, so by default only a compiled environment with a plane gets them."""
    best = ranked(group)[0]
    place, wanted = best.cell.place, results.study.maps
    if wanted is None and place.source.compiled:
        env: Any = place.source.environment()
        wanted = len(env.shape or ()) == 2 or env.observation_space.shape == (2,)
    if wanted and not best.failed[0]:
        with closing(results.replay(place.label, best.cell.label)) as run:
            figure = run_figure(None, state_map(run.session, run.env))
        seed = results.study.seeds[0]
        yield Plate("maps", figure, f"What {best.cell.label} learned from seed {seed}.")
