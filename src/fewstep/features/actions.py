"""Features of actions, dimension by dimension, so that work grows with a sum and not a product.

A function of one action dimension is known from its values at a few *probes*: every level of a
whole-numbered dimension, or the ends and the middle of a continuous one, joined by a parabola.
"""

import itertools
import math
from collections.abc import Iterable

import numpy as np

from fewstep.core.actions import Actions
from fewstep.core.arrays import Floats, Ints, Reals
from fewstep.core.bulk import SINGLE

_CROSSED_UP_TO = 24  # products of two dimensions' codes


def probe_count(actions: Actions) -> int:
    return int(np.where(actions.whole, actions.shape, np.minimum(actions.shape, 3)).sum())


class ActionFeatures:
    def __init__(self, actions: Actions) -> None:
        self.space, shape = actions, actions.shape
        self.strides = [math.prod(shape[j + 1 :]) for j in range(len(shape))]
        self.levels = np.unravel_index(np.arange(math.prod(shape)), shape)
        """For each dimension, its own level in each level of the whole."""
        self._smooth = ~actions.whole & (np.array(shape) > 1)
        self.probes, self.curves = zip(*map(_probed, shape, self._smooth, strict=True), strict=True)
        """For each dimension, the levels probed and the matrix from those to every level."""
        self._level_codes = np.ascontiguousarray(self.codes(actions.grid.points).T)

        self._columns, self.spans = _slices(map(len, self.probes)), _slices(shape)
        """Where each dimension lies in a row of all the probes, and in a row of all the levels."""
        self.spread: Floats = np.ascontiguousarray(
            np.vstack([c[:, level] for c, level in zip(self.curves, self.levels, strict=True)]),
            float,
        )
        """From preferences at the probes to a score for every level."""

    def codes(self, actions: Reals) -> Reals:
        """Each vector or level as a row of numbers that its effects are taken to be linear in."""
        if actions.ndim == 1:
            return self._level_codes.take(actions, axis=1).T
        own, plain, space = [], [], self.space
        for numbers, low, high, count, smooth in zip(
            actions.T, space.low, space.high, space.shape, self._smooth, strict=True
        ):
            if smooth:
                u = (numbers[:, None] - low) / (high - low) * 2 - 1
                own.append(np.hstack([u, u**2 - 0.5]))
            else:
                own.append(_contrasts(count)[np.clip(numbers - low, 0, count - 1).astype(int)])
            plain.append(u if smooth else own[-1])
        # Products let one dimension change what another does, as steering does to thrust.
        pairs = list(itertools.combinations(plain, 2))
        if sum(a.shape[1] * b.shape[1] for a, b in pairs) <= _CROSSED_UP_TO:
            own += [(a[:, :, None] * b[:, None, :]).reshape(len(a), -1) for a, b in pairs]
        return np.asfortranarray(np.hstack(own), SINGLE)

    def best(self, preferences: Reals, jitter: Reals | None, forbidden: Reals | None) -> Ints:
        """The level that scores highest, once ``jitter`` has been added in each dimension."""
        actions = np.zeros(len(preferences), np.int64)
        for j, levels in enumerate(self.spans):
            scores = preferences[:, self._columns[j]] @ self.curves[j]
            if jitter is not None:
                scores += jitter[:, levels]
            if forbidden is not None:
                scores[forbidden[:, levels]] = -np.inf
            actions += self.strides[j] * scores.argmax(axis=1)
        return actions

    def with_level(self, actions: Ints, dimension: int, level: int) -> Ints:
        return np.asarray(
            actions + (level - self.levels[dimension][actions]) * self.strides[dimension]
        )

    def forbidden_levels(self, forbidden: Reals) -> Reals:
        """From masks over the levels of the whole to masks over each dimension's in turn."""
        members = [np.equal.outer(level, range(level[-1] + 1)) for level in self.levels]
        return np.asarray(~(~forbidden @ np.hstack(members)))


def _slices(lengths: Iterable[int]) -> list[slice]:
    return [slice(*pair) for pair in itertools.pairwise(itertools.accumulate(lengths, initial=0))]


def _probed(levels: int, smooth: bool) -> tuple[list[int], Reals]:
    """A dimension's probes, and the curve through them."""
    if not smooth:
        return list(range(levels)), np.eye(levels, dtype=SINGLE)
    u, probes = np.linspace(-1, 1, levels), [0, levels // 2, levels - 1]
    return probes, np.linalg.solve(np.vander(u[probes]).T, np.vander(u, 3).T).astype(SINGLE)


def _contrasts(levels: int) -> Floats:
    """Orthonormal contrasts treat all levels alike, with one column fewer than one-hot."""
    return np.linalg.qr(np.vander(np.linspace(-1, 1, levels), increasing=True))[0][:, 1:]
