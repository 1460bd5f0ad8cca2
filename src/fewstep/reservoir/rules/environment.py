"""The dam and its training years as a compiled environment, for agents that learn step by step."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from fewstep.core.arrays import Floats, Ints
from fewstep.core.jit import part
from fewstep.core.rng import Rng
from fewstep.core.task import Structure
from fewstep.envs import Environment
from fewstep.models.seasonal.context import Contexts
from fewstep.reservoir.physics import Works, interpolate
from fewstep.reservoir.rules.base import Training
from fewstep.reservoir.seasons import SEASONS
from fewstep.reservoir.simulator import monthly_means

CLASSES = 5
_STORAGES = 21
_RELEASES = 15


@dataclass(frozen=True)
class RecordedYears(Environment):
    """Operate the dam through months drawn from the record.

    Spaces: (month, class of the latest known inflow, storage), numbered row by row; a release.
    Dynamics: a recorded month of the same month and class gives the inflow and the next class.
    The dam's own equation gives the storage, which is rounded up or down without bias.
    Reward and end: minus the penalty. It never terminates.
    """

    training: Training
    max_steps: int | None = 20 * SEASONS

    @cached_property
    def storages(self) -> Floats:
        return self.training.simulator.storage_grid(_STORAGES)

    @cached_property
    def releases(self) -> Floats:
        return self.training.simulator.release_grid(_RELEASES)

    @property
    def shape(self) -> tuple[int, ...]:
        return SEASONS, CLASSES, len(self.storages)

    @property
    def observation_space(self) -> spaces.Space[Any]:
        return spaces.Discrete(int(np.prod(self.shape)))

    @property
    def actions(self) -> int:
        return int(self.releases.shape[1])

    @property
    def structure(self) -> Structure:
        return Structure(peers=len(self.storages))

    @cached_property
    def _recorded(self) -> Contexts:
        return self.training.known(self.training.months, 1)

    def groups(self, known: Contexts) -> Ints:
        """Return ``month * CLASSES + class``. The classes are equally common in the record."""
        recorded, shares = self._recorded, np.arange(1, CLASSES) / CLASSES
        edges = np.array(
            [np.quantile(recorded.latest[recorded.season == m], shares) for m in range(SEASONS)]
        )
        return np.asarray(
            known.season * CLASSES + (known.latest[:, None] > edges[known.season]).sum(axis=1)
        )

    @cached_property
    def dynamics(self) -> _Dynamics:
        months, groups = self.training.months, self.groups(self._recorded)
        steps = np.argsort(groups[:-1], kind="stable")
        ends = np.searchsorted(groups[steps], np.arange(SEASONS * CLASSES + 1))
        spans = np.column_stack([ends[:-1], ends[1:]])
        # A class that ties or a short record leave empty draws on all of its month.
        for group in np.flatnonzero(ends[:-1] == ends[1:]):
            first = group - group % CLASSES
            spans[group] = ends[first], ends[first + CLASSES]
        return _Dynamics(
            self.training.simulator.works,
            self.storages,
            np.arange(len(self.storages), dtype=float),
            self.releases,
            monthly_means(months, months.evaporation),
            spans,
            months.inflow[1:][steps],
            groups[1:][steps],
        )


@part
class _Dynamics(NamedTuple):
    works: Works
    storages: Floats
    places: Floats
    releases: Floats
    evaporation: Floats
    spans: Ints
    """For each group, where its recorded months lie in ``inflows`` and ``next_groups``."""
    inflows: Floats
    next_groups: Ints

    def start(self, rng: Rng) -> int:
        return int(rng.uniform() * len(self.spans) * len(self.storages))

    def disturbance(self, state: int, rng: Rng) -> float:
        """The whole part picks a recorded month, and the fraction rounds the storage."""
        first, stop = self.spans[state // len(self.storages)]
        return float(min(first + rng.uniform() * (stop - first), stop - 1e-9))

    def outcome(self, state: int, action: int, drawn: float) -> tuple[int, float, bool]:
        group, place = divmod(state, len(self.storages))
        month, step = group // CLASSES, int(drawn)
        release = self.releases[month, action]
        outcome = self.works.operate(
            month, self.storages[place], self.inflows[step], self.evaporation[month], release
        )
        place = int(interpolate(outcome[0], self.storages, self.places) + (drawn - step))
        return self.next_groups[step] * len(self.storages) + place, -outcome[-1], False
