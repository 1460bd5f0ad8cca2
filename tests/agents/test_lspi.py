import itertools

import numpy as np
import pytest

from fewstep.agents import lspi
from fewstep.critics import LSTD, estimate
from fewstep.critics.batch import lambda_returns


@pytest.fixture
def rng():
    return np.random.default_rng(0)


class TestLeastSquaresPolicyIteration:
    """On 5 states and 2 actions with one-hot features. Each pair has 4 equally likely outcomes."""

    @pytest.fixture
    def mdp(self, rng):
        states, actions = np.divmod(np.arange(10).repeat(4), 2)
        next_features = np.eye(6)[rng.integers(6, size=40), :5]  # The sixth state is the end.
        samples = lspi.FeatureSteps(
            np.eye(5)[states], actions, next_features, np.zeros((40, 2), bool)
        )
        rewards = rng.normal(size=40)

        def exact_q(policy):
            moves = np.zeros((10, 10))
            moves[:, 2 * np.arange(5) + policy] = next_features.reshape(10, 4, 5).mean(axis=1)
            q = np.linalg.solve(np.eye(10) - 0.9 * moves, rewards.reshape(10, 4).mean(axis=1))
            return q.reshape(5, 2)

        return samples, rewards, exact_q

    def test_lstd_q_is_the_exact_q_of_the_policy(self, mdp):
        (samples, rewards, exact_q), policy = mdp, np.array([0, 1, 1, 0, 1])
        chosen = policy[samples.next_features.argmax(axis=1)]
        weights = lspi.lstd_q(samples, rewards, chosen, 0.9, np.zeros(5))
        np.testing.assert_allclose(weights, exact_q(policy))

    def test_lstd_q_is_the_lstd_critic_on_the_features_of_pairs(self, mdp, rng):
        (samples, rewards, _), chosen = mdp, rng.integers(2, size=40)

        def paired(features, actions):
            return (features[:, :, None] * np.eye(2)[actions][:, None]).reshape(40, -1)

        steps = paired(samples.features, samples.actions), rewards
        expected = estimate(LSTD(rho=4), *steps, paired(samples.next_features, chosen), gamma=0.9)
        weights = lspi.lstd_q(samples, rewards, chosen, 0.9, np.full(5, 1 / 4))
        np.testing.assert_allclose(weights.ravel(), expected)

    def test_iteration_reaches_the_best_of_all_policies(self, mdp):
        samples, rewards, exact_q = mdp
        best = np.max([exact_q(np.array(p)) for p in itertools.product((0, 1), repeat=5)], axis=0)
        weights = lspi.iterate(samples, rewards, np.zeros((40, 2)), 0.9, np.zeros(5), cap=20)
        np.testing.assert_allclose(weights, best)

    @pytest.mark.parametrize(("cap", "solves"), [(1, 1), (1000, 2)])
    def test_it_stops_at_the_cap_or_a_cycle_with_the_least_error(self, monkeypatch, cap, solves):
        # Each policy's weights make the other one greedy. The first have the smaller error.
        answers, asked = np.array([[[0.0, 1.0]], [[5.0, 0.0]]]), []

        def contrary(samples, rewards, chosen, gamma, ridge):
            asked.append(chosen[0])
            return answers[chosen[0]]

        monkeypatch.setattr(lspi, "lstd_q", contrary)
        one = np.ones((1, 1))
        samples = lspi.FeatureSteps(one, np.array([1]), one, np.zeros((1, 2), bool))
        weights = lspi.iterate(samples, np.zeros(1), np.zeros((1, 2)), 0.9, np.zeros(1), cap)
        assert len(asked) == solves
        assert weights.tolist() == [[0.0, 1.0]]


@pytest.mark.parametrize(
    ("lam", "expected"), [(0, [11, 2, 23]), (0.5, [6.5, 2, 23]), (1, [2, 2, 23])]
)
def test_lambda_returns_mix_the_n_step_returns_and_stop_at_termination(lam, expected):
    rewards, discounts = np.array([[1.0], [2], [3]]), np.array([[0.5], [0], [0.5]])
    values = np.array([[10.0], [20], [30], [40]])
    assert lambda_returns(rewards, discounts, values[1:], lam).ravel().tolist() == expected
