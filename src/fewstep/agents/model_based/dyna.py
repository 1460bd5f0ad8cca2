"""The refit of ``auto``: fit a model, improve the policies in it, and choose among them."""

import math
from typing import NamedTuple

import numpy as np

from fewstep.agents.batch.learner import EXPLORATION_GAMMA, Policies
from fewstep.core.jit import part
from fewstep.features.actions import ActionFeatures
from fewstep.models.dataset import Dataset
from fewstep.models.ridge.dynamics import RidgeModel
from fewstep.planning.improvement import FLAT_REWARD, GRADED_REWARD, NOVELTY, Improvement
from fewstep.planning.linear_policy import LinearPolicy
from fewstep.planning.selection import select

_CANDIDATES, _ROUNDS = 2, 5  # the new policies to choose from, and the rounds between them
_EXPLORATION_ROUNDS = 3
_RELIABLE_FROM = 1000  # rows; a model of fewer is too poor to choose by, or to stay long in


@part(saved_as={"learning": "policies.learning"})
class Dyna(NamedTuple):
    """Learning from a model's steps as if they were real (Sutton, 1991)."""

    gamma: float
    effort: float
    learning: LinearPolicy  # the policy that goes on improving, even while an older one is better

    def refit(
        self, data: Dataset, actions: ActionFeatures, policies: Policies, rng: np.random.Generator
    ) -> tuple["Dyna", Policies]:
        """Python only."""
        model = RidgeModel(data, actions, rng)
        rounds = math.ceil(self.effort * _ROUNDS * min(1, 0.2 + len(data) / _RELIABLE_FROM))
        objective = GRADED_REWARD if model.graded else FLAT_REWARD
        learning = Improvement(model, objective, self.learning, self.gamma, rng)
        candidates = [learning.improved(rounds) for _ in range(_CANDIDATES)]
        best = behaviour = candidates[-1]
        if policies.best.fitted() and len(data) >= _RELIABLE_FROM:
            tried = policies.best, policies.behaviour
            best, behaviour = select(model, tried, candidates[::-1], self.gamma, rng)
        exploring = Improvement(model, NOVELTY, policies.exploration, EXPLORATION_GAMMA, rng)
        exploration = exploring.improved(_EXPLORATION_ROUNDS)
        return self._replace(learning=candidates[-1]), Policies(best, behaviour, exploration)
