"""Where episodes terminate, and what terminating pays, learned from a handful of examples."""

import numpy as np

from fewstep.core.arrays import Reals
from fewstep.core.bulk import SINGLE, product
from fewstep.features.placed import place_features
from fewstep.least_squares import cross_validated_ridge, sigmoid, sparse_logistic
from fewstep.models.dataset import Dataset

_BUMPS, _OVERLAP = 48, 1.5
_EXAMPLES = 800  # about this many rows of each kind are fitted
_PAIRED_UP_TO = 10  # dimensions; with more, the only products are squares
_COSTS = {
    "constant": 1e-4,
    "line": 0.01,
    "bump": 0.03,
    "product": 0.01,
    "ramp": 0.005,
    "code": 0.01,
}
"""The penalty on each kind of feature's weight."""


class Termination:
    """A sparse logistic regression on the successor.

    Most tasks end at a limit or in a round goal, so products and ramps at the edge of the live
    states come cheaply, and generalise from one or two examples. Bumps mend what those cannot.
    """

    def __init__(
        self, data: Dataset, codes: Reals, surplus: Reals, rng: np.random.Generator
    ) -> None:
        """``surplus`` is each row's reward less that of a step that does not terminate."""
        ended, size = data.terminated, data.points.shape[1]
        live = data.successors if ended.all() else data.successors[~ended]
        margin = 0.05 * np.ptp(live, axis=0)
        self._low, self._high = live.min(axis=0) + margin, live.max(axis=0) - margin
        self._pairs = np.triu_indices(size) if size <= _PAIRED_UP_TO else np.diag_indices(size)

        rarity = data.density.rarity
        chances = np.minimum(1, _EXAMPLES * (rarity / rarity.sum() + 0.5 / len(data)))
        chances[ended] = min(1, _EXAMPLES / ended.sum())
        rows = np.flatnonzero(rng.random(len(data)) < chances)
        points, labels = data.successors[rows], ended[rows]
        appeal = np.where(labels, max(1, 0.5 / labels.mean()), 1)
        self._bumps = place_features(
            data.frame, points, data.relevance, _BUMPS, _OVERLAP, rng, appeal
        )

        features = self._features(points, codes[rows])
        bumps, products = len(self._bumps.basis.centres), len(self._pairs[0])
        cost = np.repeat([*_COSTS.values()], [1, size, bumps, products, 2 * size, codes.shape[1]])
        odds = sparse_logistic(features, labels, cost, 1 / chances[rows])

        paid = surplus[rows][labels, None]
        scales = np.concatenate([[0], np.ones(len(cost) - 1)])
        centred = features[labels] - (mean := features[labels].mean(axis=0))
        pay = cross_validated_ridge(centred, paid - paid.mean(), scales)[:, 0]
        pay[0] = paid.mean() - mean @ pay
        self._weights = np.column_stack([odds, pay]).astype(SINGLE)
        self._least, self._most = paid.min(), paid.max()

    def _features(self, points: Reals, codes: Reals) -> Reals:
        products = (points.T[self._pairs[0]] * points.T[self._pairs[1]]).T
        ramps = np.maximum(points - self._high, 0), np.maximum(self._low - points, 0)
        return np.concatenate([self._bumps(points), products, *ramps, codes], axis=1)

    def __call__(self, successors: Reals, codes: Reals) -> tuple[Reals, Reals]:
        """The chance that each step has terminated, and the surplus that it pays if so."""
        odds, pay = product(self._features(successors, codes), self._weights).T
        return sigmoid(odds), np.minimum(np.maximum(pay, self._least), self._most)
