import numpy as np
import pytest
from scipy.optimize import minimize

from fewstep.least_squares import (
    Ridge,
    cross_validated_ridge,
    multinomial_logistic,
    sigmoid,
    sparse_logistic,
)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_a_ridge_is_least_squares_with_a_row_added_for_each_penalty(rng):
    features, targets = rng.normal(size=(30, 4)), rng.normal(size=(30, 2))
    weights, penalty = rng.uniform(size=30), rng.uniform(size=4)
    root = np.sqrt(weights)[:, None]
    stacked = np.vstack([root * features, np.diag(np.sqrt(penalty))])
    expected = np.linalg.lstsq(stacked, np.vstack([root * targets, np.zeros((4, 2))]))[0]
    np.testing.assert_allclose(Ridge(features, penalty, weights).fit(targets), expected)


def test_leverage_gives_the_residual_of_a_row_left_out(rng):
    features, targets = rng.normal(size=(12, 3)), rng.normal(size=12)
    ridge = Ridge(features, 2.0)
    quick = (targets - features @ ridge.fit(targets)) / (1 - ridge.leverages(features))
    refitted = Ridge(features[1:], 2.0).fit(targets[1:])
    assert quick[0] == pytest.approx(targets[0] - features[0] @ refitted)


def test_validation_keeps_a_signal_and_shrinks_noise(rng):
    features, truth = rng.normal(size=(200, 20)), rng.normal(size=20)
    targets = np.column_stack([features @ truth, rng.normal(size=200)])
    weights = cross_validated_ridge(features, targets, np.ones(20))
    np.testing.assert_allclose(weights[:, 0], truth, atol=1e-5)
    unshrunk = np.linalg.lstsq(features, targets[:, 1])[0]
    assert np.linalg.norm(weights[:, 1]) < 0.3 * np.linalg.norm(unshrunk)


def test_a_logistic_regression_with_little_penalty_maximises_the_likelihood(rng):
    features = rng.normal(size=(400, 3))
    labels = rng.random(400) < sigmoid(features @ [1.0, -2.0, 0.0])
    best = minimize(lambda w: np.logaddexp(0, (1 - 2 * labels) * (features @ w)).sum(), np.zeros(3))
    fitted = sparse_logistic(features, labels, np.full(3, 1e-6), np.ones(400))
    np.testing.assert_allclose(fitted, best.x, atol=1e-4)


def test_a_softmax_over_two_classes_is_a_logistic_regression(rng):
    features = rng.normal(size=(400, 3))
    labels = rng.random(400) < sigmoid(features @ [1.0, -2.0, 0.0])
    binary = sparse_logistic(features, labels, np.full(3, 1e-6), np.ones(400))
    fitted = multinomial_logistic(features, labels.astype(int), 2, np.full(3, 1e-6))
    np.testing.assert_allclose(fitted[:, 1] - fitted[:, 0], binary, atol=1e-2)
