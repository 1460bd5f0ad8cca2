"""The transitions in memory, as points for a refit to work on."""

import copy
from typing import Protocol, Self

import numpy as np

from fewstep.agents.batch.basis import frame_around
from fewstep.agents.batch.bulk import SINGLE, Reals
from fewstep.agents.batch.visits import Visits
from fewstep.core.arrays import Flags, Floats, Ints
from fewstep.core.rows import columns_of

_TOLERATED = 4  # times the ordinary shortfall from the best reward
_LEAST_STANDING = 0.1
_CLEARLY_RELEVANT = 0.15  # of the most relevant dimension


class Kept(Protocol):
    def filled(self) -> tuple[Floats, Flags, Flags]:
        """The rows, whether each began an episode, and the mask in each successor."""


class Experience:
    """Observations lie in the frame that just holds them, and rewards within [-1, 1]."""

    def __init__(self, memory: Kept, rng: np.random.Generator) -> None:
        rows, opening, self.forbidden = memory.filled()
        columns = columns_of(rows)
        self.frame = frame_around(columns.states, columns.successors)
        self.points = np.asfortranarray(self.frame.points(columns.states))
        self.successors = np.asfortranarray(self.frame.points(columns.successors))
        self.actions, self.terminated = columns.actions, columns.terminated
        self.openings = self.points[opening] if opening.any() else self.points
        self.longest_episode = int(np.diff([0, *np.flatnonzero(opening), len(rows)]).max())

        self.reward_unit = float(np.abs(columns.rewards).max()) or 1.0
        self.rewards = (columns.rewards / self.reward_unit).astype(SINGLE)
        self._best = self.rewards[~self.terminated].max(initial=-1)
        self._tolerated = SINGLE(_TOLERATED * _ordinary(self._best - self.rewards, opening))

        persistence = _persistence(self.points, self.successors)
        self.relevance: Reals = np.diag(persistence / persistence.sum())
        """The directions that matter, as far as can be told without a value function."""
        self.visits = Visits(self.successors, self.relevance, rng)
        self._standing = np.ones(len(persistence))

    def __len__(self) -> int:
        return len(self.points)

    def evenly(self, count: int, rng: np.random.Generator) -> Ints:
        """Up to ``count`` different rows, spread evenly over the places visited."""
        return np.argsort(rng.exponential(size=len(self)) / self.visits.rarity)[:count]

    def concern(self, rewards: Reals) -> Reals:
        """One, falling toward zero for steps that cost far more than ordinary ones.

        A plant that has run away is worth neither exploring nor the precision that it would take
        from the states where a good policy lives.
        """
        excess = np.maximum((self._best - rewards) / self._tolerated, 1)
        return np.asarray(1 / np.square(excess))

    def knowing(self, explained: Reals, rng: np.random.Generator) -> Self:
        """The same steps, given the share of each dimension's changes that is not chance."""
        known = copy.copy(self)
        known._standing = np.maximum(explained, _LEAST_STANDING)
        known.relevance = _scaled(self.relevance, known._standing)
        known.visits = Visits(self.successors, known.relevance, rng)
        return known

    def sifted(self, relevance: Reals) -> Reals:
        """Dimensions that drift by chance are played down, unless they clearly matter."""
        own = relevance.diagonal()
        earned = np.minimum(own / (_CLEARLY_RELEVANT * own.max()), 1)
        return _scaled(relevance, np.maximum(self._standing, earned))


def is_monotonous(rewards: Reals, terminated: Flags) -> bool:
    """Whether no step pays or ends differently from the rest."""
    return bool(np.ptp(rewards) == 0 and not terminated.any())


def _scaled(relevance: Reals, factors: Reals) -> Reals:
    scaled = relevance * np.outer(factors, factors)
    return np.asarray(scaled / np.trace(scaled))


def _ordinary(shortfalls: Reals, opening: Flags) -> float:
    """The median shortfall, or that of a bad start to an episode if that is more."""
    usual = np.median(shortfalls[shortfalls > 0]) if (shortfalls > 0).any() else 1.0
    return float(max(usual, np.quantile(shortfalls[opening], 0.9) if opening.any() else 0))


def _persistence(points: Reals, successors: Reals) -> Floats:
    """Near zero for a dimension that is fresh noise at each step, which seldom matters."""
    before, after = points - points.mean(axis=0), successors - successors.mean(axis=0)
    explained = before @ np.linalg.lstsq(before.T @ before, before.T @ after, rcond=1e-5)[0]
    share = np.square(explained).sum(axis=0) / (np.square(after).sum(axis=0) + 1e-9)
    return np.asarray(np.minimum(share, 1.0).astype(float) ** 4 + 1e-5)
