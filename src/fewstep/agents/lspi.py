"""Least-squares policy iteration (Lagoudakis and Parr, 2003).

With x = φ(s, a) and x' = φ(s', π(s')), which is zero after termination, LSTD-Q solves

    (Σ x (x - γ x')' + ridge) w = Σ x r

and π becomes greedy for w. That can cycle instead of converging, so it stops at the first policy
that comes round again, or at a cap, and then keeps the iterate with the smallest Bellman error.
"""

import math
from typing import ClassVar, NamedTuple, Self

import numpy as np

from fewstep.agents.batch.learner import EXPLORATION_GAMMA, BatchLearner, Policies, batch_learner
from fewstep.agents.batch.tabular import table_learner, without_learned_opposition
from fewstep.core import limits
from fewstep.core.arrays import Floats, Reals
from fewstep.core.jit import part
from fewstep.core.learner import Learner
from fewstep.core.settings import fraction, settings, whole
from fewstep.core.task import Countable, Task
from fewstep.critics.batch import FeatureSteps, lstd_q
from fewstep.features.actions import ActionFeatures
from fewstep.features.placed import place_features
from fewstep.models.dataset import Dataset
from fewstep.opposition import Opposition, as_opposition
from fewstep.planning.linear_policy import LinearPolicy, linear_policy

_WEIGHTS, _MOST_CENTRES, _MOST_BLOCKS = 600, 128, 125  # centres x actions, centres, and actions
_OVERLAP, _RIDGE = 2.0, 1e-2


@settings
class LSPI:
    """Least-squares policy iteration on all the steps so far, with no model.

    ``iterations`` caps the policy improvements in one refit. With discrete observations it is the
    same as ``auto``.
    """

    gamma: float = 0.98
    iterations: int = 12
    epsilon: float = 0.05
    opposition: Opposition | str | None = None

    name: ClassVar[str] = "lspi"
    learns_state_values: ClassVar[bool] = False
    interpolates_actions: ClassVar[bool] = False
    remedy: ClassVar[str] = "Lower gamma."

    def __post_init__(self) -> None:
        fraction("gamma", self.gamma)
        fraction("epsilon", self.epsilon)
        as_opposition(self.opposition)
        whole("iterations", self.iterations, most=1000)

    def settled(self, task: Task) -> Self:
        is_table = isinstance(task.observations, Countable)
        return without_learned_opposition(self, task) if is_table else self

    def build(self, task: Task) -> Learner:
        if isinstance(task.observations, Countable):
            return table_learner(task, self.gamma, self.epsilon)
        remedy = "The agent auto takes each action dimension by itself."
        limits.refuse_past(_MOST_BLOCKS, task.actions, "actions", remedy)
        weights = task.actions * (1 + task.observations.size)
        limits.refuse_past(limits.MATRIX_SIDE, weights, "weights (features x actions)", remedy)
        method = PolicyIteration(float(self.gamma), int(self.iterations))
        return batch_learner(
            task, method, np.eye(task.actions), self.epsilon, scores_are_values=True
        )


def iterate(
    samples: FeatureSteps, rewards: Reals, next_values: Reals, gamma: float, ridge: Floats, cap: int
) -> Floats:
    """Policy iteration from the policy that is greedy for ``next_values``."""
    seen: set[bytes] = set()
    iterates: list[tuple[float, Floats]] = []
    chosen = np.where(samples.forbidden, -np.inf, next_values).argmax(axis=1)
    while len(iterates) < cap and chosen.tobytes() not in seen:
        seen.add(chosen.tobytes())
        weights = lstd_q(samples, rewards, chosen, gamma, ridge)
        next_values = np.where(samples.forbidden, -np.inf, samples.next_features @ weights)
        values = (samples.features @ weights)[np.arange(len(rewards)), samples.actions]
        errors = rewards + gamma * next_values.max(axis=1) - values
        iterates.append((np.abs(errors).mean(), weights))
        evaluated, chosen = chosen, next_values.argmax(axis=1)
        if np.array_equal(evaluated, chosen):
            return weights
    return min(iterates, key=lambda iterate: iterate[0])[1]


@part
class PolicyIteration(NamedTuple):
    gamma: float
    iterations: int

    def successor(self, learner: BatchLearner, t: int) -> Learner:
        return learner

    def refit(
        self, data: Dataset, actions: ActionFeatures, policies: Policies, rng: np.random.Generator
    ) -> tuple[PolicyIteration, Policies]:
        """Python only. Exploration solves the same problem, paid for seldom-visited states."""
        levels, taken = math.prod(actions.space.shape), actions.space.nearest(data.actions)
        count = max(1, min(_MOST_CENTRES, _WEIGHTS // levels, len(data) // (4 * levels)))
        features = place_features(data.frame, data.points, data.relevance, count, _OVERLAP, rng)
        forbidden = data.forbidden & ~data.terminated[:, None]
        next_features = features(data.successors).astype(float) * ~data.terminated[:, None]
        samples = FeatureSteps(features(data.points).astype(float), taken, next_features, forbidden)
        ridge = _RIDGE / features.scales**2
        ridge[0] *= 1e-4  # Values are shrunk toward their mean, not toward zero.

        def improved(
            earlier: LinearPolicy, rewards: Reals, gamma: float, unit: float
        ) -> LinearPolicy:
            next_values = earlier.outputs_at(data.frame.states(data.successors))[:, 1:]
            weights = iterate(samples, rewards, next_values, gamma, ridge, self.iterations)
            return linear_policy(
                features.basis, np.pad(unit * weights, ((0, 0), (1, 0))), data.relevance
            )

        best = improved(policies.best, data.rewards, self.gamma, data.reward_unit)
        best.weights[0, 1:] += data.value_offset(self.gamma)
        exploration = improved(
            policies.exploration, data.density.novelty(data.successors), EXPLORATION_GAMMA, 1.0
        )
        return self, Policies(best, best, exploration)
