"""LSTD-Q (Lagoudakis and Parr, 2003): :class:`LSTD` on the features of pairs, block by block.

With x = φ(s, a) and x' = Σ π(a' | s') φ(s', a'), it solves (Σ x (x - γ x')' + ridge) w = Σ x r.
"""

from typing import NamedTuple

import numpy as np

from fewstep.core.arrays import Flags, Floats, Ints, Reals


class FeatureSteps(NamedTuple):
    features: Floats
    actions: Ints
    next_features: Floats  # zero after termination
    forbidden: Flags  # in the successor


class LSTDQ:
    """``shared`` is the ridge on the actions' mean weights, and ``apart`` on their differences."""

    def __init__(self, samples: FeatureSteps, shared: Floats, apart: Floats) -> None:
        self.samples, actions = samples, samples.forbidden.shape[1]
        self._rows = [np.flatnonzero(samples.actions == action) for action in range(actions)]
        self._taken = [samples.features[rows] for rows in self._rows]
        mean, size = np.full((actions, actions), 1 / actions), len(shared)
        self._own = np.kron(mean, np.diag(shared)) + np.kron(np.eye(actions) - mean, np.diag(apart))
        for action, x in enumerate(self._taken):
            block = slice(action * size, (action + 1) * size)
            self._own[block, block] += x.T @ x
        self.uniform = ~samples.forbidden / (~samples.forbidden).sum(axis=1, keepdims=True)
        self.uniform_sums = self.sums(self.uniform)

    def sums(self, policy: Floats) -> Floats:
        """Σ x x'' for π in each successor. It is linear in π, and rows of zeros cost nothing."""
        blocks, live = [], policy.any(axis=1)
        for rows, x in zip(self._rows, self._taken, strict=True):
            kept = rows[live[rows]]
            x_next = policy[kept, :, None] * self.samples.next_features[kept, None, :]
            blocks.append(x[live[rows]].T @ x_next.reshape(len(kept), len(self._own)))
        return np.vstack(blocks)

    def weights(self, sums: Floats, rewards: Reals, gamma: float) -> Floats:
        """Those of Q, by feature and action, for the policy that has these ``sums``."""
        paid = [rewards[rows] @ x for rows, x in zip(self._rows, self._taken, strict=True)]
        weights = np.linalg.solve(self._own - gamma * sums, np.concatenate(paid))
        return np.asarray(weights.reshape(len(paid), -1).T)
