"""A buffer's transitions, scaled for a fit to work on."""

import copy
import warnings
from typing import Self

import numpy as np

from fewstep.core.arrays import Flags, Floats, Ints, Reals
from fewstep.core.buffer import EPISODE, IMAGINED, STEP, Buffer
from fewstep.core.bulk import SINGLE
from fewstep.features.placed import frame_around
from fewstep.least_squares import Ridge
from fewstep.models.density import Density

_TOLERATED = 4  # times the ordinary shortfall from the best reward
_LEAST_SIGNAL = 0.1
_CLEARLY_RELEVANT = 0.15  # of the most relevant dimension
_WILD = 5.0  # how far outside the other readings a wild one lies, in units of their range
_STRETCH = 32  # consecutive steps that are kept or dropped together


class Dataset:
    """Observations lie in the frame that just holds them, and rewards within [-1, 1]."""

    def __init__(self, buffer: Buffer, rng: np.random.Generator) -> None:
        steps, labels, self.forbidden = buffer.filled()
        self.frame = frame_around(steps.states, steps.successors)
        self.points = np.asfortranarray(self.frame.points(steps.states))
        self.successors = np.asfortranarray(self.frame.points(steps.successors))
        self.actions, self.terminated = steps.actions, steps.terminated
        first = (labels[:, STEP] == 0) & (labels[:, IMAGINED] == 0)
        self.starts = self.points[first] if first.any() else self.points
        self.longest_episode = int(labels[:, STEP].max()) + 1

        # Where no episode terminates, a constant added to every reward changes no choice.
        self.reward_offset = 0.0 if steps.terminated.any() else float(steps.rewards.max())
        rewards = steps.rewards - self.reward_offset
        self.reward_unit = float(np.abs(rewards).max()) or 1.0
        self.rewards = (rewards / self.reward_unit).astype(SINGLE)
        self._best = self.rewards[~self.terminated].max(initial=-1)
        self._tolerated = SINGLE(_TOLERATED * _ordinary(self._best - self.rewards, first))

        persistence = _persistence(self.points, self.successors)
        self.relevance: Reals = np.diag(persistence / persistence.sum())
        """The directions that matter, as far as can be told without a value function."""
        self.density = Density(self.successors, self.relevance, rng)
        self._signal = np.ones(len(persistence))

    def __len__(self) -> int:
        return len(self.points)

    def value_offset(self, gamma: float) -> float:
        """What the offset of the rewards adds to every value."""
        return self.reward_offset / max(1 - gamma, 1e-4)

    def evenly(self, count: int, rng: np.random.Generator) -> Ints:
        """Up to ``count`` different rows, spread evenly over the places visited."""
        return np.argsort(rng.exponential(size=len(self)) / self.density.rarity)[:count]

    def sample_weights(self, rewards: Reals) -> Reals:
        """One, falling toward zero for steps that cost far more than ordinary ones.

        A plant that has run away is worth neither exploring nor the precision that it would take
        from the states where a good policy lives.
        """
        excess = np.maximum((self._best - rewards) / self._tolerated, 1)
        return np.asarray(1 / np.square(excess))

    def given_signal(self, explained: Reals, rng: np.random.Generator) -> Self:
        """The same steps, given the share of each dimension's changes that is not chance."""
        known = copy.copy(self)
        known._signal = np.maximum(explained, _LEAST_SIGNAL)
        known.relevance = _scaled(self.relevance, known._signal)
        known.density = Density(self.successors, known.relevance, rng)
        return known

    def denoised(self, relevance: Reals) -> Reals:
        """Dimensions that drift by chance are played down, unless they clearly matter."""
        own = relevance.diagonal()
        earned = np.minimum(own / (_CLEARLY_RELEVANT * own.max()), 1)
        return _scaled(relevance, np.maximum(self._signal, earned))


def tamed(buffer: Buffer) -> Buffer:
    """Without the steps that have a reading far outside all but a handful of the others."""
    steps = buffer.filled()[0]
    count = len(steps.rewards)
    rank = min(max(2, count // 500), (count - 1) // 2)
    low, high = np.partition(steps.successors, [rank, -1 - rank], axis=0)[[rank, -1 - rank]]
    reach = np.where(high > low, (0.5 + _WILD) * (high - low), np.inf)
    both = np.stack([steps.states, steps.successors])
    wild = np.abs(both - (low + high) / 2) > reach
    if not wild.any() or wild.any(axis=(0, 2)).mean() > 0.5:
        return buffer
    # A spike is gone a step later. A plant that runs away stays out, and draws no warning.
    spikes = wild[1, :-1] & wild[0, 1:] & ~wild[0, :-1] & ~wild[1, 1:]
    for row, reading in np.argwhere(spikes)[:1]:
        message = (
            f"Reading {reading} was once {both[1, row, reading]:g}, far outside all its others."
        )
        warnings.warn(f"{message} The steps to it and from it were left out.", stacklevel=1)
    return buffer.keeping(~wild.any(axis=(0, 2)))


def thinned(buffer: Buffer, capacity: int, rng: np.random.Generator) -> Buffer:
    """At most ``capacity`` rows. Whole stretches of episodes go, from crowded places first."""
    if buffer.size() <= capacity:
        return buffer
    labels, rarity = buffer.filled()[1], Dataset(buffer, rng).density.rarity
    keys = np.column_stack([labels[:, EPISODE], labels[:, STEP] // _STRETCH])
    stretch = np.cumsum(np.append(False, (keys[1:] != keys[:-1]).any(axis=1)))
    appeal = np.bincount(stretch, rarity) / np.bincount(stretch)
    turn = rng.exponential(size=len(appeal)) / appeal
    return buffer.keeping(np.sort(np.argsort(turn[stretch], kind="stable")[:capacity]))


def is_monotonous(rewards: Reals, terminated: Flags) -> bool:
    """Whether no step pays or ends differently from the rest."""
    return bool(np.ptp(rewards) == 0 and not terminated.any())


def _scaled(relevance: Reals, factors: Reals) -> Reals:
    scaled = relevance * np.outer(factors, factors)
    return np.asarray(scaled / np.trace(scaled))


def _ordinary(shortfalls: Reals, first: Flags) -> float:
    """The median shortfall, or that of a bad start to an episode if that is more."""
    usual = np.median(shortfalls[shortfalls > 0]) if (shortfalls > 0).any() else 1.0
    return float(max(usual, np.quantile(shortfalls[first], 0.9) if first.any() else 0))


def _persistence(points: Reals, successors: Reals) -> Floats:
    """Near zero for a dimension that is fresh noise at each step, which seldom matters."""
    before, after = points - points.mean(axis=0), successors - successors.mean(axis=0)
    explained = before @ Ridge(before, 1e-7 * len(before)).fit(after)
    share = np.square(explained).sum(axis=0) / (np.square(after).sum(axis=0) + 1e-9)
    return np.asarray(np.minimum(share, 1.0) ** 4 + 1e-5)
