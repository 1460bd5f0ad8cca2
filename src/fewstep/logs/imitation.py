"""Fitting preferences among actions to examples, one action dimension at a time."""

import numpy as np
from scipy import optimize, special

from fewstep.core.arrays import Floats, Ints, Reals
from fewstep.least_squares import cross_validated_ridge

_RIDGES = (100.0, 1.0, 0.01)
_LINEAR_EASE, _ITERATIONS = 1e-3, 60


def mean_level(features: Reals, levels: Reals, scales: Reals) -> Floats:
    """Weights that predict the level of a continuous dimension."""
    middle, unit = levels.mean(), levels.std() or 1.0
    targets = (levels[:, None] - middle) / unit
    weights = unit * cross_validated_ridge(features, targets, 10 * scales)[:, 0]
    weights[0] += middle
    return weights


def log_odds(features: Reals, levels: Ints, count: int, linear: int) -> Floats:
    """Weights of a multinomial logistic regression, under the ridge that predicts best.

    The first ``linear`` features are the constant and the observation. They come cheaply, since
    many controllers are thresholds.
    """
    split, best, start = len(levels) * 3 // 4, (np.inf, _RIDGES[0]), None
    ease = np.where(np.arange(features.shape[1]) < linear, _LINEAR_EASE, 1.0)
    for ridge in _RIDGES if split else ():
        start = _logistic(features[:split], levels[:split], count, ridge * ease)
        loss = _log_loss(features[split:] @ start, levels[split:])[0]
        if loss >= best[0]:
            break
        best = loss, ridge
    return _logistic(features, levels, count, best[1] * ease)


def _log_loss(logits: Floats, levels: Ints) -> tuple[float, Floats]:
    """The negative log-likelihood, and its gradient in the logits."""
    logs, taken = special.log_softmax(logits, axis=1), (np.arange(len(levels)), levels)
    gradient = np.exp(logs)
    gradient[taken] -= 1
    return float(-logs[taken].sum()), gradient


def _logistic(features: Reals, levels: Ints, count: int, ridge: Floats) -> Floats:
    # The features overlap heavily, so search in coordinates where the curvature is about even.
    curvatures, axes = np.linalg.eigh(0.1 * features.T @ features + np.diag(ridge))
    change = axes / np.sqrt(np.maximum(curvatures, 1e-9))
    even = features @ change

    def loss(flat: Floats) -> tuple[float, Floats]:
        own = flat.reshape(-1, count)
        (deviance, gradient), weights = _log_loss(even @ own, levels), change @ own
        pull = ridge[:, None] * weights
        return deviance + (pull * weights).sum() / 2, (even.T @ gradient + change.T @ pull).ravel()

    start, options = np.zeros(len(ridge) * count), {"maxiter": _ITERATIONS, "ftol": 1e-6}
    found = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options=options)  # type: ignore[call-overload]
    return np.asarray(change @ found.x.reshape(-1, count))
