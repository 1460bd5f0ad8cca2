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
    """The logarithm of each error's size is linear in the coarsest features (Harvey, 1976)."""

    def __init__(self, features: Reals, scales: Reals, errors: Reals) -> None:
        coarse, sizes = features[:, : 1 + errors.shape[1] + _CENTRES], np.abs(errors)
        logs = np.log(sizes + 0.1 * np.median(sizes, axis=0) + 1e-7)
        ridge = Ridge(coarse, 0.1 / scales[: coarse.shape[1]] ** 2)
        self._weights = ridge.fit(logs - logs.mean(axis=0)).astype(SINGLE)
        self._weights[0] += logs.mean(axis=0)
        self._most = product(coarse, self._weights).max(axis=0)
        scaled = errors / self.sizes(features)
        bound = _WIDEST * np.median(np.abs(scaled), axis=0)
        self.disturbances: Reals = np.asfortranarray(np.clip(scaled, -bound, bound))

    def sizes(self, features: Reals) -> Reals:
        logs = product(features[:, : len(self._weights)], self._weights)
        return np.asarray(np.exp(np.minimum(logs, self._most)))


def robust_weights(errors: Reals, sizes: Reals) -> Reals:
    """A weight for each row, so that neither wild regions nor rare jolts spoil the calm ones."""
    wildness = np.square(sizes / np.median(sizes, axis=0)).mean(axis=1)
    weights = np.minimum(1 / wildness, _MOST_WEIGHT) ** _EVENING
    misses = np.square(errors) * weights[:, None]
    misses = (misses / (misses.mean(axis=0) + 1e-14)).max(axis=1)
    return np.asarray(weights / np.maximum(1, misses / _OUTLIER) ** 2)
