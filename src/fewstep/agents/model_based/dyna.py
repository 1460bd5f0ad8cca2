"""The refit of ``auto``: fit a model, improve the policies in it, and choose among them."""

import math
from typing import NamedTuple

import numpy as np

from fewstep.agents.batch.learner import EXPLORATION_GAMMA, BatchLearner, Policies
from fewstep.core.arrays import Flags
from fewstep.core.jit import part
from fewstep.core.learner import Learner
from fewstep.features.actions import ActionFeatures
from fewstep.models.dataset import Dataset
from fewstep.models.ensemble.settings import Settings
from fewstep.models.ridge.dynamics import RidgeModel
from fewstep.planning.improvement import (
    FLAT_REWARD,
    GRADED_REWARD,
    NOISY_REWARD,
    NOVELTY,
    Improvement,
)
from fewstep.planning.linear_policy import LinearPolicy
from fewstep.planning.selection import select
lazy from fewstep.agents.model_based.network_learner import NetworkLearner, network_learner

_CANDIDATES, _ROUNDS = 2, 5  # the new policies to choose from, and the rounds between them
_EXPLORATION_ROUNDS = 3
_FAILING_FROM, _OUTGROWN_FROM, _CONTINUOUS_FROM = 200, 500, 1000  # when networks may start
_FEW = 6  # readings
_TOLERATED_MISFIT = 0.35, 0.02  # of the motion and of the reward
_RELIABLE_FROM = 1000  # rows; a model of fewer is too poor to choose by, or to stay long in


@part(saved=["networks_tried"], saved_as={"learning": "policies.learning"})
class Dyna(NamedTuple):
    """Learning from a model's steps as if they were real (Sutton, 1991)."""

    gamma: float
    effort: float
    lengthens: bool
    may_hand_over: bool
    outgrown: bool  # whether the latest model explained too little
    networks_tried: Flags
    learning: LinearPolicy  # the policy that goes on improving, even while an older one is better

    def refit(
        self, data: Dataset, actions: ActionFeatures, policies: Policies, rng: np.random.Generator
    ) -> tuple[Dyna, Policies]:
        """Python only."""
        model = RidgeModel(data, actions, rng)
        rounds = math.ceil(self.effort * _ROUNDS * min(1, 0.2 + len(data) / _RELIABLE_FROM))
        objective = GRADED_REWARD if model.graded else FLAT_REWARD
        if is_noisy := model.graded and model.chancy:
            objective, rounds = NOISY_REWARD, 2 * rounds
        learning = Improvement(model, objective, self.learning, self.gamma, rng)
        candidates = [learning.improved(rounds) for _ in range(_CANDIDATES)]
        best = behaviour = candidates[-1]
        # Whole episodes could not tell averaged policies apart, and the latest has the most data.
        if policies.best.fitted() and len(data) >= _RELIABLE_FROM and not is_noisy:
            tried = policies.best, policies.behaviour
            best, behaviour = select(model, tried, candidates[::-1], self.gamma, rng)
        exploring = Improvement(model, NOVELTY, policies.exploration, EXPLORATION_GAMMA, rng)
        exploration = exploring.improved(_EXPLORATION_ROUNDS)
        outgrown = bool(np.greater(model.misfit(), _TOLERATED_MISFIT).any())
        method = self._replace(learning=candidates[-1], outgrown=outgrown)
        return method, Policies(best, behaviour, exploration)

    def successor(self, learner: BatchLearner, t: int) -> Learner:
        """Networks start where levels are too coarse for an action, or the model for the data."""
        if not self.may_hand_over or self.networks_tried[0]:
            return learner
        steps, continuous = learner.buffer.filled()[0], learner.actions.is_vector
        wide = steps.states.shape[1] > _FEW
        if wide and not len(steps.rewards):
            # Ridge regression would spend the first steps badly, and seldom suits so many readings.
            return self.with_networks(learner, alone=continuous)
        if not (wide or continuous):
            return learner
        # Where failures end episodes, only a precise policy lasts long enough to learn more.
        start = _FAILING_FROM if steps.terminated.any() else _CONTINUOUS_FROM
        if (continuous and t >= start) or (self.outgrown and t >= _OUTGROWN_FROM):
            return self.with_networks(learner, alone=False).serviced(t)
        return learner

    def with_networks(self, learner: BatchLearner, *, alone: bool) -> NetworkLearner:
        settings = Settings(None if self.lengthens else self.gamma, self.effort)
        tried = self._replace(networks_tried=np.ones(1, bool))
        return network_learner(learner._replace(method=tried), settings, alone=alone)
