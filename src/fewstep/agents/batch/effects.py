"""A least-squares fit of something that depends on the state and the action."""

from typing import NamedTuple

import numpy as np

from fewstep.agents.batch.basis import Features
from fewstep.agents.batch.bulk import SINGLE, Reals, product
from fewstep.least_squares import cross_validated_ridge

_CROSSED = 112  # products of a feature and an action's code
# The sizes to expect of weights: a plant is mostly linear, and actions matter less than states.
_LINEAR_PRIOR, _CURVED_PRIOR, _ACTION_SHARE = 10.0, 3.0, 0.3


class Expansion(NamedTuple):
    """The outputs at some points, for any action."""

    shared: Reals  # point, output
    by_code: Reals  # point, output, code

    def under(self, codes: Reals) -> Reals:
        """The outputs under the actions that have these codes."""
        outputs: Reals = self.shared + (self.by_code * codes[:, None, :]).sum(axis=2)
        return outputs


class Effects:
    """y ≈ φ(x) W + Σ_j code_j(a) φ(x) W_j, where the sum uses only the coarsest features.

    Actions share the costly part, so asking about all of them costs little more than about one.
    """

    def __init__(
        self, features: Features, points: Reals, codes: Reals, targets: Reals, trust: Reals
    ) -> None:
        """Fit the ``targets``, with each row weighed by its ``trust``."""
        self.features, count, linear = features, codes.shape[1], 1 + points.shape[1]
        self._coarse = min(len(features), max(linear, _CROSSED // max(count, 1)))
        plain, prior = features(points), _CURVED_PRIOR * features.prior
        design = np.hstack([plain, *(code[:, None] * plain[:, : self._coarse] for code in codes.T)])
        prior[:linear] = _LINEAR_PRIOR
        prior = np.concatenate([prior, np.tile(_ACTION_SHARE * prior[: self._coarse], count)])

        mean, unit = targets.mean(axis=0), targets.std(axis=0) + 1e-7
        weights = cross_validated_ridge(design, (targets - mean) / unit, prior, trust)
        self.standardised = weights[: len(features)]
        """W for targets of unit variance."""
        weights = (weights * unit).astype(SINGLE)
        weights[0] += mean
        self.residuals: Reals = targets - design @ weights
        self._shared, by_code = np.split(weights, [len(features)])
        by_code = by_code.reshape(count, self._coarse, len(unit)).transpose(1, 0, 2)
        self._by_code = by_code.reshape(self._coarse, -1)

    def expand(self, features: Reals) -> Expansion:
        shared = product(features, self._shared)
        by_code = product(features[:, : self._coarse], self._by_code)
        return Expansion(shared, by_code.reshape((*shared.shape, -1), order="F"))

    def __call__(self, points: Reals, codes: Reals) -> Reals:
        return self.expand(self.features(points)).under(codes)
