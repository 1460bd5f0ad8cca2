"""A least-squares fit of something that depends on the state and the action."""

from typing import NamedTuple

import numpy as np

from fewstep.core.arrays import Reals
from fewstep.core.bulk import SINGLE, product
from fewstep.features.placed import PlacedFeatures
from fewstep.least_squares import cross_validated_ridge

_DOUBT = 3.0  # times what so many weights would explain of pure noise
_CROSSED = 112  # products of a feature and an action's code
# The sizes to expect of weights: a plant is mostly linear, and actions matter less than states.
_LINEAR_SCALE, _CURVED_SCALE, _ACTION_SHARE = 10.0, 3.0, 0.3


class Expansion(NamedTuple):
    """The outputs at some points, for any action."""

    shared: Reals  # point, output
    by_code: Reals  # point, output, code

    def under(self, codes: Reals) -> Reals:
        """The outputs under the actions that have these codes."""
        outputs: Reals = self.shared + (self.by_code * codes[:, None, :]).sum(axis=2)
        return outputs


class Regression:
    """y ≈ φ(x) W + Σ_j code_j(a) φ(x) W_j, where the sum uses only the coarsest features.

    Actions share the costly part, so asking about all of them costs little more than about one.
    """

    def __init__(
        self,
        features: PlacedFeatures,
        points: Reals,
        codes: Reals,
        targets: Reals,
        weights: Reals | None,
        sceptical: bool = False,
    ) -> None:
        """Fit the ``targets``, with each row weighed by its entry in ``weights``.

        If ``sceptical``, the action has no effect on an output unless it explains more than chance.
        """
        self.features, count, linear = features, codes.shape[1], 1 + points.shape[1]
        self._coarse = min(len(features), max(linear, _CROSSED // max(count, 1)))
        plain, scales = features(points), _CURVED_SCALE * features.scales
        design = np.hstack([plain, *(code[:, None] * plain[:, : self._coarse] for code in codes.T)])
        scales[:linear] = _LINEAR_SCALE
        scales = np.concatenate([scales, np.tile(_ACTION_SHARE * scales[: self._coarse], count)])

        self.variances: Reals = targets.var(axis=0)
        mean, unit = targets.mean(axis=0), targets.std(axis=0) + 1e-7
        scaled = (targets - mean) / unit
        fitted = cross_validated_ridge(design, scaled, scales, weights)
        if sceptical:
            blind = cross_validated_ridge(plain, scaled, scales[: len(features)], weights)
            blind = np.pad(blind, ((0, len(fitted) - len(blind)), (0, 0)))
            with_it, without = (
                np.average(np.square(scaled - design @ it), 0, weights) for it in (fitted, blind)
            )
            by_chance = _DOUBT * (len(fitted) - len(features)) / len(design)
            fitted = np.where(without < with_it * (1 + by_chance), blind, fitted)
        self.standardised = fitted[: len(features)]
        """W for targets of unit variance."""
        fitted = (fitted * unit).astype(SINGLE)
        fitted[0] += mean
        self.residuals: Reals = targets - design @ fitted
        self._shared, by_code = np.split(fitted, [len(features)])
        by_code = by_code.reshape(count, self._coarse, len(unit)).transpose(1, 0, 2)
        self._by_code = by_code.reshape(self._coarse, -1)

    def expand(self, features: Reals) -> Expansion:
        shared = product(features, self._shared)
        by_code = product(features[:, : self._coarse], self._by_code)
        return Expansion(shared, by_code.reshape((*shared.shape, -1), order="F"))

    def __call__(self, points: Reals, codes: Reals) -> Reals:
        return self.expand(self.features(points)).under(codes)
