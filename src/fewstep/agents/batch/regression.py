"""Regressions that choose their own amount of smoothing."""

import numpy as np

from fewstep.agents.batch.bulk import Reals

_RIDGES = np.geomspace(1e-5, 1e4, 19)[:, None]
_BLOCK = 2048  # rows widened to double precision at a time
_NEWTON_STEPS, _RIDGE_STEPS = 22, 6  # The first few are under a plain ridge, to get started.


def ridge_by_validation(features: Reals, targets: Reals, prior: Reals, trust: Reals) -> Reals:
    """Weights for each column of ``targets``, under the ridge that cross-validates best for it.

    ``prior`` is the size to expect of each feature's weight, and ``trust`` weighs each row.
    """
    gram, moments = np.zeros((len(prior),) * 2), np.zeros((len(prior), targets.shape[1]))
    for first in range(0, len(features), _BLOCK):
        rows = slice(first, first + _BLOCK)
        root = np.sqrt(trust[rows, None], dtype=float)
        block = features[rows] * root
        gram += block.T @ block
        moments += block.T @ (targets[rows] * root)
    spectrum, axes = np.linalg.eigh(gram * np.outer(prior, prior))
    spectrum, along = np.maximum(spectrum, 0.0), axes.T @ (moments * prior[:, None])

    # Generalised cross-validation. Counting each degree of freedom 1.4 times curbs its known
    # tendency to undersmooth.
    kept = spectrum / (spectrum + _RIDGES)
    total = trust @ np.square(targets, dtype=float)
    unexplained = np.maximum(total - (2 - kept) / (spectrum + _RIDGES) @ along**2, 1e-12)
    spare = np.maximum(len(features) - 1.4 * kept.sum(axis=1, keepdims=True), 1e-3)
    ridges = _RIDGES[np.argmin(unexplained / spare**2, axis=0), 0]
    return np.asarray(prior[:, None] * (axes @ (along / (spectrum[:, None] + ridges))))


def ridged_gram(features: Reals, prior: Reals, ridge: float) -> Reals:
    """Φ'Φ + n ridge / prior², with enough more on its diagonal to drown the rounding."""
    gram: Reals = (features.T @ features).astype(float)
    gram[np.diag_indices(len(gram))] += len(features) * ridge / prior**2 + 2e-6 * gram.diagonal()
    return gram


def sigmoid(logits: Reals) -> Reals:
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * logits))


def sparse_logistic(features: Reals, labels: Reals, cost: Reals, trust: Reals) -> Reals:
    """Logistic regression with the penalty ``cost`` x |weight|, by reweighted least squares."""
    features, weights, penalty = features.astype(float), np.zeros(len(cost)), cost / 10

    def loss(trial: Reals) -> float:
        logits = features @ trial
        return float(trust @ (np.logaddexp(0, logits) - labels * logits) + penalty @ trial**2 / 2)

    for step in range(_NEWTON_STEPS):
        if step >= _RIDGE_STEPS:
            penalty = cost / (np.abs(weights) + 0.1)
        chance = sigmoid(features @ weights)
        curvature = trust * chance * (1 - chance)
        close = features[curvature > 1e-6] * np.sqrt(curvature[curvature > 1e-6, None])
        slope = features.T @ (trust * (labels - chance)) - penalty * weights
        move, before = np.linalg.solve(close.T @ close + np.diag(penalty), slope), loss(weights)
        while loss(weights + move) > before + 1e-9:
            move /= 2
        weights += move
    return weights
