"""Where episodes terminate, and what terminating pays, learned from a handful of examples."""

import numpy as np

from fewstep.agents.batch.basis import SINGLE, place_features
from fewstep.agents.batch.memory import Experience
from fewstep.agents.batch.regression import Reals, ridge_by_validation, sigmoid, sparse_logistic

_BUMPS, _EXAMPLES, _PAIRED_UP_TO = 48, 800, 10
_COST = 0.01


class Endings:
    """A sparse logistic regression on the successor.

    Most tasks end at a limit or in a round goal, so products and ramps at the edge of the live
    states come cheaply, and generalise from one or two endings. Bumps mend what those cannot.
    """

    def __init__(
        self, data: Experience, codes: Reals, surplus: Reals, rng: np.random.Generator
    ) -> None:
        """``surplus`` is each row's reward less that of a step that does not terminate."""
        ended, size = data.terminated, data.points.shape[1]
        live = data.successors if ended.all() else data.successors[~ended]
        margin = 0.05 * np.ptp(live, axis=0)
        self._low, self._high = live.min(axis=0) + margin, live.max(axis=0) - margin
        self._pairs = np.triu_indices(size) if size <= _PAIRED_UP_TO else np.diag_indices(size)

        rarity = data.visits.rarity
        chances = np.minimum(1, _EXAMPLES * (rarity / rarity.sum() + 0.5 / len(data)))
        chances[ended] = min(1, _EXAMPLES / ended.sum())
        rows = np.flatnonzero(rng.random(len(data)) < chances)
        points, labels = data.successors[rows], ended[rows]
        appeal = np.where(labels, max(1, 0.5 / labels.mean()), 1)
        self._bumps = place_features(data.frame, points, data.relevance, _BUMPS, 1.5, rng, appeal)

        features = self._features(points, codes[rows])
        counts = [
            1,
            size,
            len(self._bumps) - 1 - size,
            len(self._pairs[0]),
            2 * size,
            codes.shape[1],
        ]
        cost = np.repeat([0.01, 1, 3, 1, 0.5, 1], counts)
        odds = sparse_logistic(features, labels, _COST * cost, 1 / chances[rows])

        paid = surplus[rows][labels, None]
        prior = np.concatenate([[0], np.ones(len(cost) - 1)])
        centred = features[labels] - (mean := features[labels].mean(axis=0))
        pay = ridge_by_validation(centred, paid - paid.mean(), prior, np.ones(len(paid)))[:, 0]
        pay[0] = paid.mean() - mean @ pay
        self._weights = np.column_stack([odds, pay]).astype(SINGLE)
        self._least, self._most = paid.min(), paid.max()

    def _features(self, points: Reals, codes: Reals) -> Reals:
        products = points[:, self._pairs[0]] * points[:, self._pairs[1]]
        ramps = np.maximum(points - self._high, 0), np.maximum(self._low - points, 0)
        return np.concatenate([self._bumps(points), products, *ramps, codes], axis=1)

    def __call__(self, successors: Reals, codes: Reals) -> tuple[Reals, Reals]:
        """The chance that each step has terminated, and the surplus that it pays if so."""
        odds, pay = (self._features(successors, codes) @ self._weights).T
        return sigmoid(odds), np.minimum(np.maximum(pay, self._least), self._most)
