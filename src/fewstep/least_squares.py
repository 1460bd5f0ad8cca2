"""Regression. Every fit of a model, a forecast or a critic to a batch of rows goes through this.

Notation: a row of Φ holds the features of one sample, y its targets and W its weight. Features may
be in single precision, which halves the work. Every solve is in double precision.
"""

import numpy as np
lazy from scipy.linalg.lapack import dposv

from fewstep.core.arrays import Flags, Floats, Ints, Reals

_PENALTIES = np.geomspace(1e-5, 1e4, 19)[:, None]
_BLOCK = 2048  # rows widened to double precision at a time
_ROUNDING = 17  # in units of the features' precision
_ACTIVE_SET_ROUNDS, _WORTHWHILE = 30, 1e-7
_NEWTON_STEPS, _RIDGE_STEPS = 22, 6  # The first few are under a plain ridge, to get started.
_SOFTMAX_PENALTIES, _SOFTMAX_STEPS = (100.0, 1.0, 0.01), 60


class Ridge:
    """Solves (Φ'WΦ + diag(penalty)) w = Φ'Wy for any targets y (Hoerl and Kennard, 1970).

    >>> Ridge(np.array([[1.0], [2.0]]), penalty=5.0).fit(np.array([2.0, 4.0])).round(9)
    array([1.])
    """

    def __init__(
        self, features: Reals, penalty: Reals | float, weights: Reals | None = None
    ) -> None:
        self._weighted = features if weights is None else features * weights[:, None]
        gram = (self._weighted.T @ features).astype(float)
        rounding = _ROUNDING * np.finfo(features.dtype).eps * gram.diagonal()
        gram[np.diag_indices(len(gram))] += penalty + rounding
        self._inverse = np.linalg.inv(gram)

    def fit(self, targets: Reals) -> Floats:
        return np.asarray(self._inverse @ (self._weighted.T @ targets))

    def leverages(self, features: Reals) -> Floats:
        """h = φ'(Φ'WΦ + penalty)⁻¹φ. Left out, a row of weight 1 has its residual over 1 - h."""
        return np.asarray((features @ self._inverse * features).sum(axis=1))


def cross_validated_ridge(
    features: Reals, targets: Reals, scales: Reals, weights: Reals | None = None
) -> Floats:
    """Coefficients for each column of ``targets``, under the penalty that predicts it best.

    ``scales`` is the size to expect of each coefficient. The penalty is chosen by generalised
    cross-validation (Golub, Heath and Wahba, 1979). Each degree of freedom counts 1.4 times,
    which curbs its tendency to undersmooth (Kim and Gu, 2004).
    """
    weights = np.ones(len(features)) if weights is None else weights
    gram, moments = np.zeros((len(scales),) * 2), np.zeros((len(scales), targets.shape[1]))
    for first in range(0, len(features), _BLOCK):
        rows = slice(first, first + _BLOCK)
        root = np.sqrt(weights[rows, None], dtype=float)
        block = features[rows] * root
        gram += block.T @ block
        moments += block.T @ (targets[rows] * root)
    spectrum, axes = np.linalg.eigh(gram * np.outer(scales, scales))
    spectrum, along = np.maximum(spectrum, 0.0), axes.T @ (moments * scales[:, None])

    kept = spectrum / (spectrum + _PENALTIES)
    total = weights @ np.square(targets, dtype=float)
    unexplained = np.maximum(total - (2 - kept) / (spectrum + _PENALTIES) @ along**2, 1e-12)
    spare = np.maximum(len(features) - 1.4 * kept.sum(axis=1, keepdims=True), 1e-3)
    penalties = _PENALTIES[np.argmin(unexplained / spare**2, axis=0), 0]
    return np.asarray(scales[:, None] * (axes @ (along / (spectrum[:, None] + penalties))))


def nonnegative(matrix: Floats, vector: Floats, guess: Flags) -> Floats:
    """Minimise w'Aw / 2 - b'w over w >= 0, from a ``guess`` of which weights are above zero.

    A must be positive definite, as a ridge makes it.

    This is an active-set method, like Lawson and Hanson's (1974) but moving many weights at once.
    Each round frees those that would gain by rising, refits, and drops those that turn negative.

    >>> nonnegative(np.eye(2), np.array([3.0, -1.0]), np.array([False, True]))
    array([3., 0.])
    """

    def best(free: Flags) -> Floats:
        """The fit with only these weights, less any that would be negative."""
        fit = np.zeros(len(vector))
        while free.any():
            chosen = matrix.compress(free, axis=0).compress(free, axis=1)
            fit[free] = dposv(chosen.T, vector[free], overwrite_a=True)[1]
            if fit.min() >= 0:
                break
            free, fit = fit > 0, 0 * fit
        return fit

    fit = best(guess)
    for _ in range(_ACTIVE_SET_ROUNDS):
        gains = (vector - matrix @ fit) / np.sqrt(matrix.diagonal()) * (fit == 0)
        # At such a fit the loss is -b'w / 2, and one more weight alone saves half its gain squared.
        if gains.max() ** 2 <= _WORTHWHILE * (vector @ fit):
            break
        # Where freeing many overshoots, free only the best.
        for share in (0.0, 0.5, 0.999):
            trial = best((fit > 0) | (gains > share * gains.max()))
            if vector @ trial > vector @ fit * (1 + _WORTHWHILE):
                break
        else:
            break
        fit = trial
    return fit


def sigmoid(logits: Reals) -> Reals:
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * logits))


def sparse_logistic(features: Reals, labels: Reals, cost: Reals, weights: Reals) -> Floats:
    """Logistic regression with the penalty ``cost`` x |coefficient|.

    It is solved by iteratively reweighted least squares, in which the penalty too is replaced by
    the ridge that touches it (Fan and Li, 2001).
    """
    features, fitted, penalty = features.astype(float), np.zeros(len(cost)), cost / 10

    def loss(trial: Reals) -> float:
        logits = features @ trial
        return float(weights @ (np.logaddexp(0, logits) - labels * logits) + penalty @ trial**2 / 2)

    for step in range(_NEWTON_STEPS):
        if step >= _RIDGE_STEPS:
            penalty = cost / (np.abs(fitted) + 0.1)
        chance = sigmoid(features @ fitted)
        curvature = weights * chance * (1 - chance)
        close = features[curvature > 1e-6] * np.sqrt(curvature[curvature > 1e-6, None])
        slope = features.T @ (weights * (labels - chance)) - penalty * fitted
        move, before = np.linalg.solve(close.T @ close + np.diag(penalty), slope), loss(fitted)
        while loss(fitted + move) > before + 1e-9:
            move /= 2
        fitted += move
    return fitted


def multinomial_logistic(features: Reals, labels: Ints, classes: int, penalty: Reals) -> Floats:
    """Logistic regression on many classes under a ridge, with a column of coefficients for each.

    Newton's method would cost the cube of features x classes, so this takes L-BFGS steps instead,
    in coordinates where the curvature is about even.
    """
    from scipy.optimize import minimize

    curvatures, axes = np.linalg.eigh(0.1 * features.T @ features + np.diag(penalty))
    change = axes / np.sqrt(np.maximum(curvatures, 1e-9))
    even = features @ change

    def loss(flat: Floats) -> tuple[float, Floats]:
        own = flat.reshape(-1, classes)
        (deviance, gradient), fitted = _log_loss(even @ own, labels), change @ own
        pull = penalty[:, None] * fitted
        return deviance + (pull * fitted).sum() / 2, (even.T @ gradient + change.T @ pull).ravel()

    start, options = np.zeros(len(penalty) * classes), {"maxiter": _SOFTMAX_STEPS, "ftol": 1e-6}
    found = minimize(loss, start, jac=True, method="L-BFGS-B", options=options)  # type: ignore[call-overload]
    return np.asarray(change @ found.x.reshape(-1, classes))


def validated_logistic(features: Reals, labels: Ints, classes: int, penalty: Reals) -> Floats:
    """The same, under the multiple of ``penalty`` that best predicts the last quarter of rows."""
    split, least, best = len(labels) * 3 // 4, np.inf, _SOFTMAX_PENALTIES[0]
    for multiple in _SOFTMAX_PENALTIES if split else ():
        fitted = multinomial_logistic(features[:split], labels[:split], classes, multiple * penalty)
        loss = _log_loss(features[split:] @ fitted, labels[split:])[0]
        if loss >= least:
            break
        least, best = loss, multiple
    return multinomial_logistic(features, labels, classes, best * penalty)


def _log_loss(logits: Floats, labels: Ints) -> tuple[float, Floats]:
    """The negative log-likelihood, and its gradient in the logits."""
    from scipy.special import log_softmax

    logs, taken = log_softmax(logits, axis=1), (np.arange(len(labels)), labels)
    gradient = np.exp(logs)
    gradient[taken] -= 1
    return float(-logs[taken].sum()), gradient
