"""Behavioural cloning (Bain and Sammut, 1995): a regression for each dimension of the action."""

import numpy as np
from scipy.special import softmax

from fewstep.core.actions import Actions
from fewstep.core.arrays import Flags, Floats, Ints, Reals
from fewstep.least_squares import cross_validated_ridge, validated_logistic

_LINEAR_PENALTY = 1e-3  # Linear terms come cheaply, since many controllers are thresholds.
_RARE = 0.04  # of an even share: a choice that is less likely than this counts as untried
_TAIL = 0.002  # the share of a setting's residuals, at either end, that count as untried


def regressed(features: Reals, targets: Reals, scales: Reals) -> Floats:
    """Weights that predict ``targets`` of any mean and size. The first feature is the constant."""
    middle, unit = targets.mean(), targets.std() or 1.0
    standard = (targets[:, None] - middle) / unit
    weights = unit * cross_validated_ridge(features, standard, 10 * scales)[:, 0]
    weights[0] += middle
    return weights


def preferring(predicting: Floats, levels: Ints) -> Floats:
    """Weights for -(level - predicted)², less the part that all levels share."""
    weights = 2 * np.outer(predicting, levels)
    weights[0] -= levels**2
    return np.asarray(weights / (1 + levels.max()))


class Setting:
    """A continuous dimension: a predicted level, plus one of the logged residuals."""

    def __init__(self, features: Floats, levels: Ints, count: int, scales: Reals) -> None:
        self._weights, self._count = regressed(features, levels, scales), count
        usual = features @ self._weights
        self._residuals = levels - usual
        self._band = np.quantile(self._residuals, [_TAIL, 1 - _TAIL])
        self.unusual = np.abs(levels - np.clip(usual, levels.min(), levels.max())) > 1

    def draw(self, features: Floats, rng: np.random.Generator) -> Ints:
        residuals = rng.choice(self._residuals, len(features))
        return np.asarray(np.rint(features @ self._weights + residuals), int)

    def tried(self, features: Floats, slack: float) -> Flags:
        usual = np.clip(features @ self._weights, 0, self._count - 1)
        offsets, (low, high) = np.arange(self._count) - usual[:, None], self._band
        return np.asarray((offsets >= min(low, 0) - slack) & (offsets <= max(high, 0) + slack))

    def preferences(self, levels: Ints) -> Floats:
        return preferring(self._weights, levels)


class Choice:
    """A whole-numbered dimension: a softmax over its levels."""

    def __init__(self, features: Floats, levels: Ints, count: int, readings: int) -> None:
        penalty = np.where(np.arange(features.shape[1]) <= readings, _LINEAR_PENALTY, 1.0)
        self._weights, self._count = validated_logistic(features, levels, count, penalty), count
        self.unusual = levels != (features @ self._weights).argmax(axis=1)

    def draw(self, features: Floats, rng: np.random.Generator) -> Ints:
        logits = features @ self._weights  # With Gumbel noise, the largest is a softmax's draw.
        return np.asarray((logits + rng.gumbel(size=logits.shape)).argmax(axis=1))

    def tried(self, features: Floats, slack: float) -> Flags:
        return np.asarray(softmax(features @ self._weights, axis=1) >= _RARE / self._count)

    def preferences(self, levels: Ints) -> Floats:
        return self._weights[:, levels]


def cloned(
    features: Floats, actions: Ints, space: Actions, scales: Reals, readings: int
) -> list[Setting | Choice]:
    """The first ``features`` are the constant and so many ``readings``."""
    dimensions = zip(np.unravel_index(actions, space.shape), space.shape, space.whole, strict=True)
    return [
        Choice(features, levels, count, readings)
        if whole
        else Setting(features, levels, count, scales)
        for levels, count, whole in dimensions
    ]
