"""A reward for reaching seldom-visited states, and the test of whether one is needed."""

import numpy as np

from fewstep.core.arrays import Array
from fewstep.least_squares import Ridge
from fewstep.models.density import Density, Visits
from fewstep.models.ensemble.samples import Samples, Scale

_ALL_VISITS = 640


def visits_to(standard_states: Array, rng: np.random.Generator) -> Visits:
    """The counts have a fixed sum, so that the bonus keeps its scale as the data grow."""
    visits = Density(standard_states, np.eye(standard_states.shape[1]), rng).visits
    return visits._replace(counts=visits.counts * (_ALL_VISITS / len(standard_states)))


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
