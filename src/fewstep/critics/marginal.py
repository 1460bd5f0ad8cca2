"""A least-squares critic of *marginal* value: the worth of one more unit in each store.

The value of what is stored is a sum of concave curves, each over one store or over the total of
several. A curve's slope is a sum of falling ramps, blended between a few levels of an *outlook*.
No weight is negative, so every slope falls, and choosing what to store stays a convex problem.
"""

from dataclasses import dataclass

import numpy as np

from fewstep.core.arrays import Flags, Floats
from fewstep.least_squares import nonnegative

_SMOOTHING, _RIDGE = 0.03, 0.01


def _hats(nodes: Floats, points: Floats) -> Floats:
    return np.stack([np.interp(points, nodes, unit) for unit in np.eye(len(nodes))], axis=-1)


@dataclass(frozen=True, eq=False)
class MarginalValues:
    """Storages come as ``fills``, each curve's as a share of its most, with a row for each case."""

    members: Flags
    """Which stores each curve (rows) covers."""
    knots: Floats
    levels: Floats
    """The fills and the outlooks between which a slope is straight."""
    weights: Floats
    """By curve, level and ramp. The last ramp is flat."""

    def ramps(self, fills: Floats) -> Floats:
        falling = np.clip((self.knots[1:] - fills[..., None]) / np.diff(self.knots), 0, 1)
        return np.concatenate([falling, np.ones((*fills.shape, 1))], axis=-1)

    def features(self, fills: Floats, outlooks: Floats) -> Floats:
        """Return them by case, curve, level and ramp."""
        return _hats(self.levels, outlooks)[..., None] * self.ramps(fills)[:, :, None]

    def slopes(self, fills: Floats, outlooks: Floats) -> Floats:
        """Return each curve's slope at one list of ``fills``, by case, curve and fill."""
        by_level = self.weights @ self.ramps(fills).T
        return np.asarray((_hats(self.levels, outlooks).swapaxes(0, 1) @ by_level).swapaxes(0, 1))

    def of_stores(self, features: Floats) -> Floats:
        """A store's marginal value is the sum of the slopes of the curves that cover it."""
        return np.asarray(np.einsum("nclr,clr->nc", features, self.weights) @ self.members)


class MarginalCritic:
    """Fits ``values.weights`` in place. Like LSTD, it keeps the sums A = Φ'WΦ and b = Φ'Wy."""

    def __init__(self, values: MarginalValues) -> None:
        self.values = values
        self._vector = np.zeros((len(values.members), values.weights[0].size))
        self._matrix = np.zeros(self._vector.shape * 2)
        # Neighbouring levels are drawn together, which fills in the outlooks that are seldom seen.
        steps, ramps = np.diff(np.eye(len(values.levels)), axis=0), values.ramps(values.knots)
        roughness = np.kron(steps.T @ steps, ramps.T @ ramps / len(ramps))
        self._penalty = _SMOOTHING * roughness + _RIDGE * np.eye(len(roughness))
        self._add_penalty(1.0)

    def update(self, features: Floats, targets: Floats, weights: Floats, memory: float) -> None:
        """Keep the share ``memory`` of the past, and add each case's target for each store."""
        values = self.values
        self._matrix *= memory
        self._vector *= memory
        self._add_penalty(1 - memory)
        for store, covers in enumerate(values.members.T):
            curves, root = np.flatnonzero(covers), np.sqrt(weights[:, store])
            rows = features[:, curves].reshape(len(features), -1) * root[:, None]
            blocks = (rows.T @ rows).reshape(self._vector[curves].shape * 2).swapaxes(1, 2)
            self._matrix[curves[:, None], :, curves] += blocks
            self._vector[curves] += (rows.T @ (root * targets[:, store])).reshape(len(curves), -1)
        matrix, vector = self._matrix.reshape(self._vector.size, -1), self._vector.ravel()
        values.weights.flat = nonnegative(matrix, vector, values.weights.ravel() > 0)

    def _add_penalty(self, share: float) -> None:
        curves = np.arange(len(self._vector))
        self._matrix[curves, :, curves] += share * self._penalty
