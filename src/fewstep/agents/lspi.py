"""Least-squares policy iteration (Lagoudakis and Parr, 2003).

LSTD-Q finds the action values of a policy, which then moves toward being greedy for them. Moving
all the way cycles among poor policies, so it moves part of the way (Kakade and Langford, 2002).
"""

import dataclasses
import math
from typing import ClassVar, NamedTuple, Self

import numpy as np

from fewstep.agents.batch.learner import EXPLORATION_GAMMA, BatchLearner, Policies, batch_learner
from fewstep.agents.batch.tabular import table_learner, without_learned_opposition
from fewstep.core import limits
from fewstep.core.arrays import Flags, Floats, Reals
from fewstep.core.jit import part
from fewstep.core.learner import Learner
from fewstep.core.settings import fraction, settings, whole
from fewstep.core.task import Countable, Task
from fewstep.critics.lstd_q import LSTDQ, FeatureSteps
from fewstep.features.actions import ActionFeatures
from fewstep.features.placed import place_features
from fewstep.models.dataset import Dataset
from fewstep.opposition import Opposition, as_opposition
from fewstep.planning.linear_policy import LinearPolicy, linear_policy

_WEIGHTS, _MOST_CENTRES, _MOST_BLOCKS = 600, 128, 125  # centres x actions, centres, and actions
_OVERLAP = 3.0
# Actions differ by far less than the error in their common value, so differences are shrunk more,
# by a ridge for each step.
_SHARED_RIDGE, _APART_RIDGE, _CARRYING_RIDGE = 1e-4, 4e-4, 1e-2
_STEP, _CARRIED, _EXPLORATION_ITERATIONS = 0.6, 0.5, 3
# A policy that never fails has flat values, which say nothing of how to stay safe. One that often
# acts at random has values that fall smoothly toward danger.
_NOISE_NEAR_FAILURE = 0.7


@settings
class LSPI:
    """Least-squares policy iteration on all the steps so far, with no model.

    ``iterations`` is the number of policies evaluated in one refit. With discrete observations it
    is the same as ``auto``, and ``epsilon`` is 0.05 by default, where it is otherwise 0.3.
    """

    gamma: float = 0.98
    iterations: int = 6
    epsilon: float | None = None
    opposition: Opposition | str | None = None

    name: ClassVar[str] = "lspi"
    learns_state_values: ClassVar[bool] = False
    interpolates_actions: ClassVar[bool] = False
    remedy: ClassVar[str] = "Lower gamma."

    def __post_init__(self) -> None:
        fraction("gamma", self.gamma)
        fraction("epsilon", 0 if self.epsilon is None else self.epsilon)
        as_opposition(self.opposition)
        whole("iterations", self.iterations, most=1000)

    def settled(self, task: Task) -> Self:
        is_table = isinstance(task.observations, Countable)
        epsilon = (0.05 if is_table else 0.3) if self.epsilon is None else self.epsilon
        agent = dataclasses.replace(self, epsilon=epsilon)
        return without_learned_opposition(agent, task) if is_table else agent

    def build(self, task: Task) -> Learner:
        epsilon = self.epsilon or 0.0
        if isinstance(task.observations, Countable):
            return table_learner(task, self.gamma, epsilon)
        remedy = "The agent auto takes each action dimension by itself."
        limits.refuse_past(_MOST_BLOCKS, task.actions, "actions", remedy)
        weights = task.actions * (1 + task.observations.size)
        limits.refuse_past(limits.MATRIX_SIDE, weights, "weights (features x actions)", remedy)
        method = PolicyIteration(float(self.gamma), int(self.iterations))
        return batch_learner(task, method, np.eye(task.actions), epsilon, scores_are_values=True)


def iterate(
    critic: LSTDQ, rewards: Reals, terminated: Flags, gamma: float, noise: float, count: int
) -> Floats:
    """From the uniform policy toward the best of those that act at random with chance ``noise``.

    A successor whose value is more than any policy could earn counts as that ceiling.
    """
    samples, sums = critic.samples, critic.uniform_sums
    lasting = rewards[~terminated].max(initial=rewards.min()) / max(1 - gamma, 1e-4)
    ceiling = rewards[terminated].max(initial=lasting)
    greedy, greedy_sums, paid = np.zeros(samples.forbidden.shape), np.zeros(sums.shape), rewards
    for _ in range(count - 1):
        values = samples.next_features @ critic.weights(sums, paid, gamma)
        values[samples.forbidden] = -np.inf
        capped = (values.max(axis=1) > ceiling) & ~terminated
        chosen = (values.argmax(axis=1)[:, None] == np.arange(values.shape[1])) & ~capped[:, None]
        greedy_sums += critic.sums(chosen - greedy)
        greedy = chosen.astype(float)
        sums = sums + _STEP * (noise * critic.uniform_sums + (1 - noise) * greedy_sums - sums)
        paid = paid + _STEP * (rewards + (1 - noise) * gamma * ceiling * capped - paid)
    return critic.weights(sums, paid, gamma)


def _ends_in_failure(data: Dataset, gamma: float) -> bool:
    """Whether terminating has paid less, on average, than going on for ever would."""
    ending, going = data.rewards[data.terminated], data.rewards[~data.terminated]
    return bool(len(ending) and len(going) and (1 - gamma) * ending.mean() < going.mean())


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
        ridge = 1 / features.scales**2
        shared = _SHARED_RIDGE * ridge
        shared[0] *= 1e-4  # Values are shrunk toward their mean, not toward zero.
        noise = _NOISE_NEAR_FAILURE if _ends_in_failure(data, self.gamma) else 0.0
        # The same centres fit more readings worse, unless noise keeps the values smooth.
        roughness = 1 if noise else (data.points.shape[1] / 2) ** 2
        apart = _APART_RIDGE * roughness * len(data) * ridge
        critic = LSTDQ(samples, shared, apart)

        def policy(weights: Floats) -> LinearPolicy:
            return linear_policy(features.basis, np.pad(weights, ((0, 0), (1, 0))), data.relevance)

        ends, novelty = data.terminated, data.density.novelty(data.successors)
        weights = iterate(critic, data.rewards, ends, self.gamma, noise, self.iterations)
        weights *= data.reward_unit
        weights[0] += data.value_offset(self.gamma)
        if policies.best.fitted():  # Averaging with the last advantages cancels the basis's luck.
            x, states = samples.features[::3], data.frame.states(data.points[::3])
            gaps = policies.best.outputs_at(states)[:, 1:] - x @ weights
            gaps -= gaps.mean(axis=1, keepdims=True)
            gram = x.T @ x + np.diag(_CARRYING_RIDGE * ridge)
            weights += _CARRIED * np.linalg.solve(gram, x.T @ gaps)
        seeking = iterate(critic, novelty, ends, EXPLORATION_GAMMA, noise, _EXPLORATION_ITERATIONS)
        best = policy(weights)
        return self, Policies(best, best, policy(seeking))
