"""The transitions that a learner keeps, and the same as points for a refit to work on."""

from typing import NamedTuple

import numpy as np

from fewstep.agents.batch.basis import SINGLE, frame_around, metric_for, spread_out
from fewstep.agents.batch.regression import Reals
from fewstep.core.admissible import Admissible
from fewstep.core.arrays import Flags, Floats, Ints, State, check_saved
from fewstep.core.jit import part
from fewstep.core.rows import columns_of, empty_rows, write_row
from fewstep.core.task import Transition

KEPT = 2**15
"""Rows that a refit works on. Past this many, those in crowded places are thinned."""
_MASKED_UP_TO = 256
_CELLS = 128
_SHARP = 0.25


@part(grows=["rows", "opening", "forbidden"])
class Memory(NamedTuple):
    rows: Floats
    opening: Flags  # whether the row began an episode
    forbidden: Flags  # the mask in the successor
    used: Ints

    def add(self, step: Transition, opening: bool, admissible: Admissible) -> None:
        row = self.used[0]
        if row < len(self.rows):
            write_row(self.rows[row], step)
            self.opening[row] = opening
            for action in range(self.forbidden.shape[1]):
                self.forbidden[row, action] = not admissible.allows(step.successor, action)
            self.used[0] += 1

    def room(self) -> int:
        return int(len(self.rows) - self.used[0])

    def keeping(self, chosen: Ints | slice, room: int = 0) -> "Memory":
        """Python only: the ``chosen`` rows, and ``room`` for more."""
        kept = [array[: self.used[0]][chosen] for array in self[:3]]
        return memory_of(*kept, room=room)

    def thinned(self, rng: np.random.Generator) -> "Memory":
        """Python only: at most ``KEPT`` rows, chosen by place so that outcomes keep their odds."""
        if self.used[0] <= KEPT:
            return self
        return self.keeping(np.sort(Experience(self, rng).evenly(KEPT, rng)))

    def with_log(self, rows: Floats, rng: np.random.Generator) -> "Memory":
        """Python only: with consecutive transitions added."""
        columns, memory = columns_of(rows), self.keeping(slice(None))
        opening = np.concatenate([[True], (columns.terminated | columns.truncated)[:-1]])
        for first in range(0, len(rows), KEPT):
            piece = slice(first, first + KEPT)
            unmasked = np.zeros((len(rows[piece]), self.forbidden.shape[1]), bool)
            pairs = zip(memory[:3], (rows[piece], opening[piece], unmasked), strict=True)
            memory = memory_of(*map(np.concatenate, pairs)).thinned(rng)
        return memory

    def check(self) -> None:
        same = len(self.rows) == len(self.opening) == len(self.forbidden)
        check_saved(same and 0 <= self.used[0] <= len(self.rows), "memory")


def memory_of(*columns: Reals, room: int = 0) -> Memory:
    rows, opening, forbidden = (
        np.concatenate([column, np.zeros((room, *column.shape[1:]), column.dtype)])
        for column in columns
    )
    return Memory(rows, opening, forbidden, np.array([len(columns[0])]))


def empty_memory(like: State, actions: int) -> Memory:
    masks = np.zeros((0, actions if actions <= _MASKED_UP_TO else 0), bool)
    return memory_of(empty_rows(0, like), np.zeros(0, bool), masks)


class Experience:
    """A memory as points in the frame that just holds it, and how densely they cover it."""

    def __init__(self, memory: Memory, rng: np.random.Generator) -> None:
        count = int(memory.used[0])
        columns = columns_of(memory.rows[:count])
        self.frame = frame_around(columns.states, columns.successors)
        self.points = self.frame.points(columns.states)
        self.successors = self.frame.points(columns.successors)
        self.actions, self.terminated = columns.actions, columns.terminated
        self.reward_unit = float(np.abs(columns.rewards).max()) or 1.0
        self.rewards = (columns.rewards / self.reward_unit).astype(SINGLE)
        self.forbidden, opening = memory.forbidden[:count], memory.opening[:count]
        self.openings = self.points[opening] if opening.any() else self.points
        self.longest_episode = int(np.diff([0, *np.flatnonzero(opening), count]).max())

        # A dimension that is fresh noise at each step is seldom worth spending features on.
        before, after = (x - x.mean(axis=0) for x in (self.points, self.successors))
        explained = before @ np.linalg.lstsq(before.T @ before, before.T @ after, rcond=1e-5)[0]
        share = np.square(explained).sum(axis=0) / (np.square(after).sum(axis=0) + 1e-9)
        persistence = np.minimum(share, 1.0).astype(float) ** 4 + 1e-5
        self.relevance: Reals = np.diag(persistence / persistence.sum())
        """The directions that matter, as far as can be told before any fit."""
        self.visits = Visits(self.successors, self.relevance, rng)

    def __len__(self) -> int:
        return len(self.points)

    def evenly(self, count: int, rng: np.random.Generator) -> Ints:
        """Up to ``count`` different rows, spread evenly over the places visited."""
        return np.argsort(rng.exponential(size=len(self)) / self.visits.rarity)[:count]


class Visits:
    """Counts of visits to cells that cover the data, smoothed into a count for any point."""

    def __init__(self, points: Reals, relevance: Reals, rng: np.random.Generator) -> None:
        sample = points[rng.permutation(len(points))[:4096]]
        self._metric = metric_for(relevance, sample).astype(SINGLE)
        places = sample @ self._metric
        picked, gaps = spread_out(places, _CELLS, np.ones(len(places), SINGLE))
        self._centres, self._sharpness = places[picked], SINGLE(_SHARP / (gaps[-1] + 0.02) ** 2)
        cells = self._gaps(points).argmin(axis=1)
        self._counts = np.bincount(cells, minlength=len(picked)).astype(SINGLE)
        self.rarity: Floats = 1 / self._counts[cells].astype(float)
        """For each row, one over the number of rows in its cell."""

    def _gaps(self, points: Reals) -> Reals:
        places = points @ self._metric
        gaps: Reals = places @ (-2 * self._centres.T)
        gaps += np.square(self._centres).sum(axis=1)
        gaps += np.square(places).sum(axis=1)[:, None]
        return gaps

    def near(self, points: Reals) -> Reals:
        exponents = np.maximum(-self._sharpness * self._gaps(points), -20)
        return np.asarray(np.exp(exponents, out=exponents) @ self._counts)

    def novelty(self, points: Reals) -> Reals:
        """A reward for exploring. It averages zero, so that it neither seeks nor shuns an ending."""
        novelty = 1 / np.sqrt(1 + self.near(points))
        return np.asarray(novelty / novelty.mean() - 1)
