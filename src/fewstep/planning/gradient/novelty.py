"""A reward for reaching seldom-visited states, and the test of whether one is needed."""

from typing import NamedTuple

import numpy as np

from fewstep.core.arrays import Array
from fewstep.least_squares import Ridge
from fewstep.models.ensemble.samples import Samples, Scale

_CELLS, _SAMPLE = 64, 2048


class Novelty(NamedTuple):
    """Counts of visits to cells that cover the data, smoothed into a count for any state."""

    centres: Array
    counts: Array
    sharpness: Array

    @classmethod
    def of(cls, standard_states: Array, rng: np.random.Generator) -> Novelty:
        points = rng.permutation(standard_states)[:_SAMPLE]
        # Each centre is the point farthest from the earlier ones (Gonzalez, 1985).
        centres, gaps = [], np.full(len(points), np.inf)
        nearest = np.zeros(len(points), int)
        for cell in range(_CELLS):
            centres.append(points[gaps.argmax()])
            distances = ((points - centres[-1]) ** 2).sum(axis=1)
            nearest[distances < gaps] = cell
            gaps = np.minimum(gaps, distances)
        counts = np.bincount(nearest, minlength=_CELLS) * _CELLS / len(points)
        parts = centres, counts, 0.5 / max(gaps.max(), 1e-3)
        return cls(*(np.asarray(part, np.float32) for part in parts))

    def __call__(self, standard_states: Array) -> Array:
        """Between 0 and 1, and highest where no step has been (Strehl and Littman, 2008)."""
        xp = standard_states.__array_namespace__()
        squares = (standard_states**2).sum(axis=-1, keepdims=True) + (self.centres**2).sum(axis=-1)
        distances = squares - 2 * standard_states @ self.centres.T
        return (1 + 10 * xp.exp(-self.sharpness * distances) @ self.counts) ** -0.5


def count_clues(data: Samples) -> int:
    """The steps that terminated, or whose reward is not just a function of the action."""
    inputs, rewards = data.action_terms().astype(float), data.rewards.astype(float)
    ordinary = np.ones(len(rewards), bool)
    for _ in range(3):
        weights = Ridge(inputs[ordinary], 1e-9).fit(rewards[ordinary])
        errors = np.abs(rewards - inputs @ weights)
        ordinary = errors <= np.quantile(errors, 0.8)
    rounding = 1e-4 * Scale.of(rewards).spread + 1e-6 * np.abs(rewards).max()
    return int((data.terminated | (errors > rounding)).sum())
