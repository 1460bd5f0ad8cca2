"""What a fit leaves unexplained, be it chance or the fit's own error, and how that varies."""

import numpy as np

from fewstep.core.arrays import Reals
from fewstep.core.bulk import SINGLE, product
from fewstep.least_squares import Ridge

_CENTRES = 48
_WIDEST = 4.0  # in medians; a rare jolt is not replayed all over the state space
_MOST_WEIGHT, _EVENING = 10.0, 0.75  # An evening of 1 would weigh rows by inverse variance.
_OUTLIER = 9.0  # in mean squares


class Noise:
    """The logarithm of each error's size is linear in the coarsest features and in the action's
    codes (Harvey, 1976).
    """

    def __init__(self, features: Reals, scales: Reals, codes: Reals, errors: Reals) -> None:
        self._coarse = min(1 + errors.shape[1] + _CENTRES, len(scales))
        design, sizes = np.hstack([features[:, : self._coarse], codes]), np.abs(errors)
        logs = np.log(sizes + 0.1 * np.median(sizes, axis=0) + 1e-7)
        ridge = Ridge(design, 0.1 / np.append(scales[: self._coarse], np.ones(codes.shape[1])) ** 2)
        self._weights = ridge.fit(logs - logs.mean(axis=0)).astype(SINGLE)
        self._weights[0] += logs.mean(axis=0)
        self._most = product(design, self._weights).max(axis=0)
        scaled = errors / self.sizes(features, codes)
        bound = _WIDEST * np.median(np.abs(scaled), axis=0)
        self.disturbances: Reals = np.asfortranarray(np.clip(scaled, -bound, bound))

    def sizes(self, features: Reals, codes: Reals) -> Reals:
        logs = product(features[:, : self._coarse], self._weights[: self._coarse])
        logs += product(codes, self._weights[self._coarse :])
        return np.asarray(np.exp(np.minimum(logs, self._most)))


def robust_weights(errors: Reals, sizes: Reals) -> Reals:
    """A weight for each row, so that neither wild regions nor rare jolts spoil the calm ones."""
    wildness = np.square(sizes / np.median(sizes, axis=0)).mean(axis=1)
    weights = np.minimum(1 / wildness, _MOST_WEIGHT) ** _EVENING
    misses = np.square(errors) * weights[:, None]
    misses = (misses / (misses.mean(axis=0) + 1e-14)).max(axis=1)
    return np.asarray(weights / np.maximum(1, misses / _OUTLIER) ** 2)
