"""The refit of ``lspi``: least-squares policy iteration (Lagoudakis and Parr, 2003).

With x = φ(s, a) and x' = φ(s', π(s')), which is zero after termination, LSTD-Q solves

    (Σ x (x - γ x')' + ridge) w = Σ x r

and π becomes greedy for w. That can cycle instead of converging, so it stops at the first policy
that comes round again, or at a cap, and then keeps the iterate with the smallest Bellman error.
"""

from typing import NamedTuple

import numpy as np

from fewstep.agents.batch.basis import place_features
from fewstep.agents.batch.bulk import Reals
from fewstep.agents.batch.experience import Experience
from fewstep.agents.batch.policy import SCOUT_GAMMA, LinearPolicy, Policies, linear_policy
from fewstep.core.arrays import Flags, Floats, Ints
from fewstep.core.jit import part

_WEIGHTS, _MOST_CENTRES = 600, 128  # centres x actions, and centres
_OVERLAP, _RIDGE = 2.0, 1e-2


class Samples(NamedTuple):
    features: Floats
    actions: Ints
    next_features: Floats  # zero after termination
    forbidden: Flags  # in the successor


def lstd_q(samples: Samples, rewards: Reals, chosen: Ints, gamma: float, ridge: Floats) -> Floats:
    """The weights (feature, action) of Q for the policy that takes ``chosen`` in each successor."""
    size, actions = len(ridge), samples.forbidden.shape[1]
    matrix, vector = np.zeros((actions, size, actions, size)), np.zeros((actions, size))
    for action in range(actions):
        taken = samples.actions == action
        x, x_next, follows = samples.features[taken], samples.next_features[taken], chosen[taken]
        matrix[action, :, action] = x.T @ x + np.diag(ridge)
        vector[action] = x.T @ rewards[taken]
        for then in np.unique(follows):
            matrix[action, :, then] -= gamma * x[follows == then].T @ x_next[follows == then]
    weights = np.linalg.solve(matrix.reshape(vector.size, -1), vector.ravel())
    return np.asarray(weights.reshape(actions, size).T)


def iterate(
    samples: Samples, rewards: Reals, next_values: Reals, gamma: float, ridge: Floats, cap: int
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
    actions: int
    gamma: float
    iterations: int

    def refit(
        self, data: Experience, policies: Policies, rng: np.random.Generator
    ) -> tuple["PolicyIteration", Policies]:
        """Python only. The scout solves the same problem, paid for seldom-visited states."""
        count = max(
            1, min(_MOST_CENTRES, _WEIGHTS // self.actions, len(data) // (4 * self.actions))
        )
        features = place_features(data.frame, data.points, data.relevance, count, _OVERLAP, rng)
        forbidden = data.forbidden & ~data.terminated[:, None]
        next_features = features(data.successors).astype(float) * ~data.terminated[:, None]
        samples = Samples(
            features(data.points).astype(float), data.actions, next_features, forbidden
        )
        ridge = _RIDGE / features.prior**2
        ridge[0] *= 1e-4  # Values are shrunk toward their mean, not toward zero.

        def improved(
            earlier: LinearPolicy, rewards: Reals, gamma: float, unit: float
        ) -> LinearPolicy:
            next_values = earlier.outputs_at(data.frame.states(data.successors))[:, 1:]
            weights = iterate(samples, rewards, next_values, gamma, ridge, self.iterations)
            return linear_policy(
                features.basis, np.pad(unit * weights, ((0, 0), (1, 0))), data.relevance
            )

        champion = improved(policies.champion, data.rewards, self.gamma, data.reward_unit)
        scout = improved(policies.scout, data.visits.novelty(data.successors), SCOUT_GAMMA, 1.0)
        return self, Policies(champion, champion, scout)
