"""From what runs recorded to the numbers by which they are judged."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewstep.core.arrays import Flags, Floats
from fewstep.core.errors import SettingError
from fewstep.experiments.cells import Cell, Place
from fewstep.experiments.protocol import COLUMNS
from fewstep.experiments.trial import Record


@dataclass(frozen=True)
class Scores:
    """One cell's runs. Every array has a row for each seed."""

    cell: Cell
    records: Sequence[Record]
    curves: Floats
    """Seeds x checkpoints x ``COLUMNS``, as recorded."""
    floors: Floats
    """For each column, what stands in where a run has no score, as after diverging."""

    def column(self, name: str) -> Floats:
        return self.curves[:, :, COLUMNS.index(name)]

    def filled(self, name: str) -> Floats:
        values = self.column(name)
        return np.where(np.isnan(values), self.floors[COLUMNS.index(name)], values)

    @property
    def floor(self) -> float:
        return float(self.floors[COLUMNS.index(self.cell.place.protocol.column)])

    @property
    def failed(self) -> Flags:
        return np.array([bool(record.failure) for record in self.records])

    @property
    def score(self) -> Floats:
        """The study's metric at each checkpoint, with no gaps."""
        return self.filled(self.cell.place.protocol.column)

    @property
    def final(self) -> Floats:
        return self.score[:, -1]

    @property
    def average(self) -> Floats:
        return np.asarray(self.score[:, 1:].mean(axis=1))

    @property
    def steps_to_threshold(self) -> Floats:
        """Infinite for a run that never got there or that diverged, and NaN with no threshold."""
        protocol = self.cell.place.protocol
        if protocol.threshold is None:
            return np.full(len(self.records), np.nan)
        there = (self.column(protocol.column) >= protocol.threshold) & ~self.failed[:, None]
        return np.asarray(np.where(there, self.column("steps"), np.inf).min(axis=1))


def scored(cells: Sequence[Cell], records: Sequence[Sequence[Record]]) -> list[Scores]:
    """Unless the study sets it, an environment's floor is the worst score of any run on it."""
    curves = [np.array([record.curve for record in runs]) for runs in records]
    worst: dict[str, Floats] = defaultdict(lambda: np.full(len(COLUMNS), np.nan))
    for cell, curve in zip(cells, curves, strict=True):
        worst[cell.place.label] = np.fmin(worst[cell.place.label], np.fmin.reduce(curve, (0, 1)))
    floors = [_floors(cell.place, worst[cell.place.label]) for cell in cells]
    return [Scores(*parts) for parts in zip(cells, records, curves, floors, strict=True)]


def _floors(place: Place, worst: Floats) -> Floats:
    floors, metric = worst.copy(), COLUMNS.index(place.protocol.column)
    if place.protocol.failure_score is not None:
        floors[metric] = place.protocol.failure_score
    if np.isnan(floors[metric]):
        raise SettingError(
            f"No run finished a training episode on {place.label}, so there is no "
            f"{place.protocol.metric}. Train for longer, or use metric = 'return'."
        )
    return floors


def measured(group: Sequence[Scores], measure: str) -> Floats:
    """Cells x seeds, all finite: a run that missed the threshold counts the longest run's steps."""
    values = np.array([getattr(scores, measure) for scores in group])
    return np.where(np.isinf(values), _budget(group), values)


def merit(group: Sequence[Scores]) -> Floats:
    """For cells on one environment, its ``rank_by`` measure, signed so that more is better."""
    measure = group[0].cell.place.protocol.rank_by
    return measured(group, measure) * (-1 if measure == "steps_to_threshold" else 1)


def normalised(group: Sequence[Scores]) -> Floats:
    """The ``merit`` on a scale that environments share, from 0 for poor to 1 for good."""
    protocol = group[0].cell.place.protocol
    if protocol.rank_by == "steps_to_threshold":
        return np.asarray(1 + merit(group) / _budget(group))
    seen = np.array([scores.score for scores in group])
    low, high = protocol.score_range or (seen.min(), seen.max())
    return (merit(group) - low) / (high - low) if high > low else np.full(seen.shape[:2], 0.5)


def _budget(group: Sequence[Scores]) -> float:
    steps = group[0].cell.place.protocol.steps
    return float(steps or max(scores.column("steps").max() for scores in group))


def ranked(group: Sequence[Scores]) -> list[Scores]:
    """Best first: by fewest failures, then by the mean ``merit``, then by the other scores."""
    keys = [
        (scores.failed.sum(), -mean, -scores.final.mean(), -scores.average.mean())
        for scores, mean in zip(group, merit(group).mean(axis=1), strict=True)
    ]
    return [group[k] for k in sorted(range(len(group)), key=keys.__getitem__)]
