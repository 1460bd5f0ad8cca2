"""Actions, dimension by dimension, so that the work grows with their sum and not their product.

A function of one action dimension is known from its values at a few *probes*: every level of a
discrete dimension, or the ends and the middle of a continuous one, joined by a parabola.
"""

import itertools
import math
from collections.abc import Iterable

import numpy as np

from fewstep.agents.batch.bulk import SINGLE, Reals
from fewstep.core.arrays import Floats, Ints

_CROSSED_UP_TO = 24  # products of two dimensions' codes


def probe_count(shape: tuple[int, ...], continuous: tuple[bool, ...]) -> int:
    return sum(min(levels, 3) if c else levels for levels, c in zip(shape, continuous, strict=True))


class Actions:
    def __init__(self, shape: tuple[int, ...], continuous: tuple[bool, ...]) -> None:
        self.shape = shape
        self.strides = [math.prod(shape[j + 1 :]) for j in range(len(shape))]
        self.levels = np.unravel_index(np.arange(math.prod(shape)), shape)
        """For each dimension, the level of each action."""
        self.probes, self.curves, codes = zip(*map(_dimension, shape, continuous), strict=True)
        """For each dimension, the levels probed and the matrix from those to every level."""

        own = [code[level] for code, level in zip(codes, self.levels, strict=True)]
        # Products let one dimension change what another does, as steering does to thrust.
        plain = [code[:, :1] if c else code for code, c in zip(own, continuous, strict=True)]
        pairs = list(itertools.combinations(plain, 2))
        if sum(a.shape[1] * b.shape[1] for a, b in pairs) <= _CROSSED_UP_TO:
            own += [(a[:, :, None] * b[:, None, :]).reshape(len(a), -1) for a, b in pairs]
        self._codes = np.ascontiguousarray(np.hstack(own).T, SINGLE)

        self._columns, self.spans = _slices(map(len, self.probes)), _slices(shape)
        """Where each dimension lies in a row of all the probes, and in a row of all the levels."""
        self.spread: Floats = np.ascontiguousarray(
            np.vstack([c[:, level] for c, level in zip(self.curves, self.levels, strict=True)]),
            float,
        )
        """From preferences at the probes to a score for every action."""

    def codes_of(self, actions: Ints) -> Reals:
        """Each action as a row of numbers that its effects are taken to be linear in."""
        return self._codes.take(actions, axis=1).T

    def best(self, preferences: Reals, jitter: Reals | None, forbidden: Reals | None) -> Ints:
        """The action that scores highest, once ``jitter`` has been added to each level."""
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
        """From masks over actions to masks over the levels of each dimension in turn."""
        members = [np.equal.outer(level, range(level[-1] + 1)) for level in self.levels]
        return np.asarray(~(~forbidden @ np.hstack(members)))


def _slices(lengths: Iterable[int]) -> list[slice]:
    return [slice(*pair) for pair in itertools.pairwise(itertools.accumulate(lengths, initial=0))]


def _dimension(levels: int, continuous: bool) -> tuple[list[int], Reals, Reals]:
    """Its probes, the curve through them, and the codes of its levels."""
    if continuous and levels > 3:
        u, probes = np.linspace(-1, 1, levels), [0, levels // 2, levels - 1]
        curve = np.linalg.solve(np.vander(u[probes]).T, np.vander(u, 3).T)
        return probes, curve.astype(SINGLE), np.column_stack([u, u**2 - 0.5])
    # Orthonormal contrasts treat all levels alike, with one column fewer than one-hot.
    contrasts = np.linalg.qr(np.vander(np.linspace(-1, 1, levels), increasing=True))[0][:, 1:]
    return list(range(levels)), np.eye(levels, dtype=SINGLE), contrasts
