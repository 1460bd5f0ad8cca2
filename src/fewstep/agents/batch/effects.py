"""A least-squares fit of something that depends on the state and the action."""

from typing import TypeAlias

import numpy as np

from fewstep.agents.batch.basis import SINGLE, Features
from fewstep.agents.batch.regression import Reals, ridge_by_validation

_CROSSED = 112  # products of a feature and an action's code

Expansion: TypeAlias = tuple[Reals, Reals]
"""For some points, the part of the outputs that actions share, and the part for each code."""


class Effects:
    """y ≈ φ(x) W + Σ_j code_j(a) φ(x) W_j, where the sum uses only the coarsest features.

    Actions share the costly part, so asking about all of them costs little more than about one.
    """

    def __init__(self, features: Features, points: Reals, codes: Reals, targets: Reals) -> None:
        self.features, count = features, codes.shape[1]
        self._coarse = min(len(features), max(1 + points.shape[1], _CROSSED // max(count, 1)))
        plain, prior = features(points), 3 * features.prior
        prior[: 1 + points.shape[1]] = 10
        crossed = codes[:, :, None] * plain[:, None, : self._coarse]
        self._design = np.hstack([plain, crossed.reshape(len(points), -1)])
        self._prior = np.concatenate([prior, np.tile(0.3 * prior[: self._coarse], count)])
        self._targets = targets

    def fit(self, trust: Reals) -> Reals:
        """Fit with each row weighed by its ``trust``, and return the residuals."""
        mean, unit = self._targets.mean(axis=0), self._targets.std(axis=0) + 1e-7
        weights = ridge_by_validation(
            self._design, (self._targets - mean) / unit, self._prior, trust
        )
        self.standardised, size = weights[: len(self.features)], len(self.features)
        weights = weights * unit
        weights[0] += mean
        weights = weights.astype(SINGLE)
        by_code = weights[size:].reshape(-1, self._coarse, len(unit)).transpose(1, 0, 2)
        self._shared, self._by_code = weights[:size], by_code.reshape(self._coarse, -1)
        return np.asarray(self._targets - self._design @ weights)

    def expand(self, features: Reals) -> Expansion:
        shared = features @ self._shared
        by_code = features[:, : self._coarse] @ self._by_code
        return shared, by_code.reshape(len(features), -1, shared.shape[1])


def under(expansion: Expansion, codes: Reals) -> Reals:
    """The outputs under the actions that have these codes."""
    shared, by_code = expansion
    return np.asarray(shared + np.einsum("nc,nco->no", codes, by_code))
