import itertools

import numpy as np
import pytest

from fewstep.agents import lspi
from fewstep.critics import LSTD, estimate
from fewstep.critics.batch import lambda_returns
from fewstep.critics.lstd_q import LSTDQ, FeatureSteps


@pytest.fixture
def rng():
    return np.random.default_rng(0)


class TestLeastSquaresPolicyIteration:
    """On 5 states and 2 actions with one-hot features. Each pair has 4 equally likely outcomes."""

    @pytest.fixture
    def mdp(self, rng):
        states, actions = np.divmod(np.arange(10).repeat(4), 2)
        next_features = np.eye(6)[rng.integers(6, size=40), :5]  # The sixth state is the end.
        samples = FeatureSteps(np.eye(5)[states], actions, next_features, np.zeros((40, 2), bool))
        rewards = rng.normal(size=40)

        def exact_q(policy, noise=0.0):
            chances = noise / 2 + (1 - noise) * np.eye(2)[policy]
            moves = (next_features.reshape(10, 4, 5, 1).mean(axis=1) * chances).reshape(10, 10)
            q = np.linalg.solve(np.eye(10) - 0.9 * moves, rewards.reshape(10, 4).mean(axis=1))
            return q.reshape(5, 2)

        return samples, rewards, exact_q

    def test_lstd_q_is_the_exact_q_of_the_policy(self, mdp):
        (samples, rewards, exact_q), policy = mdp, np.array([0, 1, 1, 0, 1])
        chosen = policy[samples.next_features.argmax(axis=1)]
        critic = LSTDQ(samples, np.zeros(5), np.zeros(5))
        weights = critic.weights(critic.sums(np.eye(2)[chosen]), rewards, 0.9)
        np.testing.assert_allclose(weights, exact_q(policy))

    def test_lstd_q_is_the_lstd_critic_on_the_features_of_pairs(self, mdp, rng):
        (samples, rewards, _), chosen = mdp, rng.integers(2, size=40)

        def paired(features, actions):
            return (features[:, :, None] * np.eye(2)[actions][:, None]).reshape(40, -1)

        steps = paired(samples.features, samples.actions), rewards
        expected = estimate(LSTD(rho=4), *steps, paired(samples.next_features, chosen), gamma=0.9)
        critic = LSTDQ(samples, np.full(5, 1 / 4), np.full(5, 1 / 4))
        weights = critic.weights(critic.sums(np.eye(2)[chosen]), rewards, 0.9)
        np.testing.assert_allclose(weights.ravel(), expected)

    @pytest.mark.parametrize("noise", [0.0, 0.7])
    def test_iteration_reaches_the_best_of_all_policies_with_that_noise(self, mdp, noise):
        (samples, rewards, exact_q), policies = mdp, itertools.product((0, 1), repeat=5)
        best = np.max([exact_q(np.array(policy), noise) for policy in policies], axis=0)
        critic, ended = LSTDQ(samples, np.zeros(5), np.zeros(5)), ~samples.next_features.any(axis=1)
        np.testing.assert_allclose(lspi.iterate(critic, rewards, ended, 0.9, noise, 40), best)

    def test_a_successor_counts_for_no_more_than_can_be_earned(self):
        # The successor's feature is a little larger, so plain LSTD would give 1 / 0.055.
        one = np.ones((1, 1))
        samples = FeatureSteps(one, np.array([0]), 1.05 * one, np.zeros((1, 1), bool))
        critic = LSTDQ(samples, np.zeros(1), np.zeros(1))
        weights = lspi.iterate(critic, np.ones(1), np.zeros(1, bool), 0.9, 0.0, 40)
        assert weights.item() == pytest.approx(10)


@pytest.mark.parametrize(
    ("lam", "expected"), [(0, [11, 2, 23]), (0.5, [6.5, 2, 23]), (1, [2, 2, 23])]
)
def test_lambda_returns_mix_the_n_step_returns_and_stop_at_termination(lam, expected):
    rewards, discounts = np.array([[1.0], [2], [3]]), np.array([[0.5], [0], [0.5]])
    values = np.array([[10.0], [20], [30], [40]])
    assert lambda_returns(rewards, discounts, values[1:], lam).ravel().tolist() == expected
